/* The round-trip time, and the timers that follow from it (RFC 9002 sections 5 and 6). */
#ifndef OOB_PROTO_RTT_H
#define OOB_PROTO_RTT_H

#include "oob/proto/time.h"

/* All zero until the first sample. */
struct rtt {
    uint32_t smoothed_ns, variation_ns;
};

/* Returns the round trip without the peer's delay, in nanoseconds, or 0 if that is not known. */
uint32_t rtt_sample(struct rtt *rtt, uint64_t elapsed, uint64_t ack_delay);

/* How long an acknowledgement may wait for a packet to ride on. */
uint64_t rtt_ack_delay(const struct rtt *rtt);

/* How long after a packet's sending it counts as lost, once a later one is acknowledged. */
uint64_t rtt_loss_delay(const struct rtt *rtt);

/* How long to wait for an acknowledgement before asking for one, without back-off. */
uint64_t rtt_probe_delay(const struct rtt *rtt);

#endif
