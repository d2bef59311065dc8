/* Whole endpoints on the fake verbs, reached through oob.h alone.
 *
 * An endpoint is called only while its descriptor is readable, so a lost wake-up shows as a test
 * that times out. Every message that arrives is checked for its order, size and bytes. */
#ifndef TESTS_UNIT_UD_PARTIES_H
#define TESTS_UNIT_UD_PARTIES_H

#include "tests/unit/ud/station.h"

#include <oob.h>

#define PARTIES_MAX 12

/* The messages between a party and one peer. */
struct dialogue {
    oob_peer peer;
    unsigned sent;
    unsigned acknowledged;
    unsigned received;
};

struct party {
    oob_endpoint *endpoint;
    struct fake_device *device;
    struct dialogue dialogues[PARTIES_MAX];
    unsigned received; /* from all peers */
    char notice[64];   /* the last one's topic, or that of a failed open */
};

/* Closes all parties, then does as stations_clear(). Tests start and end with this. */
void parties_clear(void);

/* Opens an endpoint with link=ud on one device, with further options as from HELP_ARGS, or NULL.
 * If that fails, the party has no endpoint. */
struct party *party_try_open(struct fake_device *device, const char *const *options);
struct party *party_open(struct fake_device *device);

struct dialogue *party_connect(struct party *party, const char *address);

/* Lends the next `count` messages. Sizes and layouts come round after MESSAGE_KINDS. */
void party_send(struct party *party, struct dialogue *dialogue, unsigned count);
#define MESSAGE_KINDS 6

/* Registers the memory that all messages come from. */
int party_register(struct party *party);

uint64_t party_counter(const struct party *party, const char *name);

/* Serves every party that has work, waiting a moment if none has. */
void parties_step(void);

#define TALK_UNTIL(condition)                                             \
    for (uint64_t deadline = deadline_ms(); !(condition); parties_step()) \
    REQUIRE(ud_now_ms() < deadline)

#endif
