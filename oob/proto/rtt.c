#include "oob/proto/rtt.h"

#define GRANULARITY (100 * MICROSECOND)
#define SAMPLE_MAX (2 * SECOND)
#define FIRST_PROBE_DELAY (20 * MILLISECOND)

/* Long enough that a run of requests and replies seldom has to move the timer. */
#define ACK_DELAY_MIN (900 * MICROSECOND)
#define ACK_DELAY_MAX (10 * MILLISECOND)

uint32_t rtt_sample(struct rtt *rtt, uint64_t elapsed, uint64_t ack_delay)
{
    uint64_t smoothed = rtt->smoothed_ns;

    /* A peer that has rested no longer knows how long it held the packet. */
    if (ack_delay > elapsed)
        return 0;

    uint64_t sample = MAX(MIN(elapsed - ack_delay, SAMPLE_MAX), MICROSECOND);
    if (smoothed == 0) {
        *rtt = (struct rtt){(uint32_t)sample, (uint32_t)(sample / 2)};
        return (uint32_t)sample;
    }

    uint64_t error = MAX(sample, smoothed) - MIN(sample, smoothed);
    rtt->variation_ns = (uint32_t)((3 * (uint64_t)rtt->variation_ns + error) / 4);
    rtt->smoothed_ns = (uint32_t)((7 * smoothed + sample) / 8);
    return (uint32_t)sample;
}

uint64_t rtt_ack_delay(const struct rtt *rtt)
{
    return MIN(MAX(4 * (uint64_t)rtt->smoothed_ns, ACK_DELAY_MIN), ACK_DELAY_MAX);
}

uint64_t rtt_loss_delay(const struct rtt *rtt)
{
    return MAX((uint64_t)rtt->smoothed_ns * 9 / 8, GRANULARITY);
}

uint64_t rtt_probe_delay(const struct rtt *rtt)
{
    if (rtt->smoothed_ns == 0)
        return FIRST_PROBE_DELAY;
    return rtt->smoothed_ns + MAX(4 * (uint64_t)rtt->variation_ns, GRANULARITY) +
           rtt_ack_delay(rtt);
}
