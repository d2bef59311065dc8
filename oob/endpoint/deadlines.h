/* The peers' deadlines, earliest first. One only ever moves earlier until it comes: a peer that is
 * woken for nothing then sets its real one, which is cheaper than sorting at every packet. */
#ifndef OOB_ENDPOINT_DEADLINES_H
#define OOB_ENDPOINT_DEADLINES_H

#include "oob/endpoint/peer.h"

struct deadlines {
    struct peer **heap; /* its owner keeps room in it for every peer */
    uint32_t count;
};

void deadlines_set(struct deadlines *deadlines, struct peer *peer, uint64_t deadline);
void deadlines_cancel(struct deadlines *deadlines, struct peer *peer);

/* NEVER if there is none. */
static inline uint64_t deadlines_first(const struct deadlines *deadlines)
{
    return deadlines->count ? deadlines->heap[0]->deadline : NEVER;
}

/* Cancels a deadline that has come and returns its peer, or returns NULL. */
struct peer *deadlines_take(struct deadlines *deadlines, uint64_t now);

#endif
