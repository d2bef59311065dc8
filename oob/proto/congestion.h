/* The congestion window. It counts packets, since a UD receiver runs out of buffers, not bytes.
 *
 * Halving on any loss, as Reno does, would hold a link that drops 1% at random to a dozen packets.
 * Here the window shrinks in proportion to the loss, by at most half a round trip: stray losses
 * cost little, and an overrun receiver, which drops much, still halves its senders. */
#ifndef OOB_PROTO_CONGESTION_H
#define OOB_PROTO_CONGESTION_H

#include <stdint.h>

struct congestion {
    uint32_t window;
    uint32_t threshold;  /* below it the window doubles each round trip */
    uint32_t earned;     /* acknowledgements towards the next step up */
    uint32_t floor;      /* what this round's losses may cut the window to */
    uint64_t next_round; /* the first packet number sent since the round began */
};

void congestion_start(struct congestion *congestion);

/* `in_flight` is from before the acknowledgement: a window that is not used does not grow. */
void congestion_acknowledged(struct congestion *congestion, uint32_t packets, uint32_t in_flight);

void congestion_lost(struct congestion *congestion, uint64_t number, uint64_t next_number);

/* After a long silence: start again from the least. */
void congestion_collapse(struct congestion *congestion);

#endif
