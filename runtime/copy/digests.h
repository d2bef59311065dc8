/* Hashes many files, a little in each turn of the loop, so that signals are still heard. */
#ifndef RUNTIME_COPY_DIGESTS_H
#define RUNTIME_COPY_DIGESTS_H

#include <stdint.h>

#include <ev.h>

#define DIGEST_SIZE 32

struct digests;

struct digests_events {
    int (*open)(void *context, uint32_t index); /* a descriptor to take, or -1 to pass it over */
    void (*done)(void *context);                /* the last call: it may free the digests */
};

/* For the files from 0 to `count` - 1. */
struct digests *digests_start(struct ev_loop *loop, uint32_t count,
                              const struct digests_events *events, void *context);

/* NULL for a file that was passed over, or could not be read. */
const unsigned char *digests_get(const struct digests *digests, uint32_t index);

/* Accepts NULL. */
void digests_free(struct digests *digests);

#endif
