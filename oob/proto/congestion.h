/* How fast a connection may send: a window, and pacing. Both count packets, since a UD receiver
 * runs out of buffers, not bytes.
 *
 * The round-trip time tells two kinds of loss apart. With a queue on the path, a loss is
 * congestion, and the window is cut as TCP's is, so that the two share a link. Without one, the
 * same cut would hold a link that drops 1% at random to a dozen packets. There the window shrinks
 * in proportion to the loss: stray losses cost little, and an overrun receiver still halves its
 * senders.
 *
 * A sender that has overrun a queue also keeps it short from then on, as far as that is up to it.
 * Otherwise TCP on the same host, which queues only a few packets there, would starve. */
#ifndef OOB_PROTO_CONGESTION_H
#define OOB_PROTO_CONGESTION_H

#include <stdbool.h>

#include "oob/proto/time.h"

struct congestion {
    double window;       /* below 1 where there are more senders than the queue holds packets */
    double threshold;    /* below it the window doubles each round trip */
    double floor;        /* what this round's losses may cut the window to */
    uint64_t next_round; /* the first packet number sent since the round began */

    uint32_t least_ns;     /* of all round trips, or 0 */
    uint32_t standing_ns;  /* the round trip of late, without its spikes */
    uint32_t calm_samples; /* round trips in a row that showed no queue */

    /* A drain is a cut on trial. It stays if the round trip shrinks with it. */
    uint64_t drain_at;       /* when the next may start, or the present one shows; or NEVER */
    double undrained_window; /* 0 if none is under way */
    uint32_t undrained_rtt_ns;
    double drain_window; /* past which the next starts early */

    /* Losses that go on after a queue was drained did not come from it. */
    uint32_t full_rtt_ns;  /* the longest round trip at a loss from a wide window */
    uint32_t helpful_cuts; /* since then */
    double uncut_window;   /* from before the first cut, to go back to */
    uint64_t stray_at;     /* the latest such loss */
    uint64_t lossy_until;  /* till then, no loss counts as congestion */

    /* From a loss in a queue until that queue is gone. Only then are packets paced. */
    bool is_congested;
    double tokens; /* packets that pacing allows, as of `filled_at` */
    uint64_t filled_at;
};

void congestion_start(struct congestion *congestion);

/* Takes the round trip of a packet that left at `sent_at`. */
void congestion_sample(struct congestion *congestion, uint32_t latest_ns, uint32_t smoothed_ns,
                       uint64_t sent_at);

/* `size` is the largest packet's. `in_flight` is from before the acknowledgement: a window that is
 * not used does not grow. */
void congestion_acknowledged(struct congestion *congestion, uint32_t packets, uint16_t size,
                             uint32_t in_flight);

void congestion_lost(struct congestion *congestion, uint64_t number, uint64_t next_number,
                     uint64_t now);

/* After a long silence: start again from the least. */
void congestion_collapse(struct congestion *congestion);

/* Whether the round trip is long enough to hide a full queue, even one that was always there. */
bool congestion_is_possible(const struct congestion *congestion);

/* While it is congested: brings pacing up to date, and takes `sent` packets off what it allows. */
void congestion_pace(struct congestion *congestion, uint32_t sent, uint64_t now);

static inline bool congestion_is_paused(const struct congestion *congestion)
{
    return congestion->is_congested && congestion->tokens < 1;
}

/* When pacing next allows a packet, while it is paused. */
uint64_t congestion_resume_at(const struct congestion *congestion);

/* How many more packets may leave now. */
static inline uint32_t congestion_room(const struct congestion *congestion, uint32_t in_flight)
{
    uint32_t most = (uint32_t)congestion->window;

    /* Pacing sees to the fraction of a packet. */
    if (congestion->is_congested)
        most = MIN(most + 1, in_flight + (uint32_t)congestion->tokens);
    return most - MIN(most, in_flight);
}

#endif
