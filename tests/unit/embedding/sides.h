/* Endpoints with default options: on loopback, unless OOB_LINK names a link. */
#ifndef TESTS_UNIT_EMBEDDING_SIDES_H
#define TESTS_UNIT_EMBEDDING_SIDES_H

#include <stdbool.h>

#include "oob/oob.h"
#include "tests/support/unit.h"

#define WAIT_LIMIT_MS 120000
#define OPTIONS(...) ((const char *const[]){__VA_ARGS__, NULL})

struct sides {
    oob_endpoint *near, *far;
    oob_peer peer; /* the far side, to the near one */
};

/* `options` is from OPTIONS(), or NULL. */
oob_endpoint *side_open(const char *const *options);
oob_peer side_connect(oob_endpoint *endpoint, const oob_endpoint *other);

struct sides sides_open(const char *const *options);
void sides_close(const struct sides *sides);

/* Waits on this endpoint alone, and drops its other events. */
oob_event *await(oob_endpoint *endpoint, int type);

/* Lends a message, and waits until the peer's library has it. */
void deliver(oob_endpoint *endpoint, oob_peer peer, const void *data, size_t size);

uint64_t counter(const oob_endpoint *endpoint, const char *name);

#endif
