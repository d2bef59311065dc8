/* Which of a peer's latest packet numbers have come: both the guard against replays and the
 * content of a selective acknowledgement. Numbers start at 1. */
#ifndef OOB_PROTO_WINDOW_H
#define OOB_PROTO_WINDOW_H

#include "oob/proto/wire.h"

#define WINDOW_PACKETS ((uint64_t)64 * WIRE_ACK_WORDS)

struct window {
    uint64_t largest;
    uint64_t seen[WIRE_ACK_WORDS]; /* bit i: packet `largest - i` came */
};

/* False for a number that came before, or is too old to tell. */
static inline bool window_is_fresh(const struct window *window, uint64_t number)
{
    if (number > window->largest)
        return true;

    uint64_t age = window->largest - number;
    return number > 0 && age < WINDOW_PACKETS && !(window->seen[age / 64] >> (age % 64) & 1);
}

/* Takes a fresh number. */
void window_add(struct window *window, uint64_t number);

#endif
