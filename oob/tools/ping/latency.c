#include "oob/tools/ping/latency.h"

#include <math.h>
#include <stddef.h>

#define BUCKETS (LATENCY_OCTAVES * LATENCY_STEPS_PER_OCTAVE)

void latency_add(struct latency *latency, double seconds)
{
    double bucket = log2(fmax(seconds * 1e9, 1)) * LATENCY_STEPS_PER_OCTAVE;

    latency->buckets[(size_t)fmin(bucket, BUCKETS - 1)]++;
    latency->min_seconds = latency->count ? fmin(latency->min_seconds, seconds) : seconds;
    latency->max_seconds = fmax(latency->max_seconds, seconds);
    latency->count++;
}

void latency_merge(struct latency *total, const struct latency *part)
{
    if (part->count == 0)
        return;

    for (int bucket = 0; bucket < BUCKETS; bucket++)
        total->buckets[bucket] += part->buckets[bucket];
    total->min_seconds = fmin(total->count ? total->min_seconds : INFINITY, part->min_seconds);
    total->max_seconds = fmax(total->max_seconds, part->max_seconds);
    total->count += part->count;
}

double latency_percentile(const struct latency *latency, unsigned percent)
{
    uint64_t wanted = (latency->count * percent + 99) / 100;
    uint64_t seen = latency->buckets[0];
    size_t bucket = 0;

    while (seen < wanted)
        seen += latency->buckets[++bucket];

    double middle = exp2(((double)bucket + 0.5) / LATENCY_STEPS_PER_OCTAVE) / 1e9;
    return fmin(fmax(middle, latency->min_seconds), latency->max_seconds);
}
