/* Round-trip times, in fixed memory however long the run. Percentiles are within 0.4%. */
#ifndef OOB_TOOLS_PING_LATENCY_H
#define OOB_TOOLS_PING_LATENCY_H

#include <stdint.h>

#define LATENCY_OCTAVES 48 /* from one nanosecond to three days */
#define LATENCY_STEPS_PER_OCTAVE 128

/* Starts zeroed. */
struct latency {
    uint64_t count;
    double min_seconds;
    double max_seconds;
    uint64_t buckets[LATENCY_OCTAVES * LATENCY_STEPS_PER_OCTAVE];
};

void latency_add(struct latency *latency, double seconds);
void latency_merge(struct latency *total, const struct latency *part);

/* The time that `percent` of the samples did not exceed; 0 without samples. */
double latency_percentile(const struct latency *latency, unsigned percent);

#endif
