#include <math.h>

#include "oob/tools/ping/latency.h"
#include "tests/support/unit.h"

TEST(percentiles_are_within_the_stated_error)
{
    struct latency halves[2] = {0};
    struct latency whole = {0};

    for (int microseconds = 1; microseconds <= 10000; microseconds++)
        latency_add(&halves[microseconds % 2], microseconds / 1e6);
    latency_merge(&whole, &halves[0]);
    latency_merge(&whole, &halves[1]);

    CU_ASSERT(whole.min_seconds == 1 / 1e6 && whole.max_seconds == 10000 / 1e6);
    for (unsigned percent = 1; percent <= 100; percent++)
        CU_ASSERT(fabs(latency_percentile(&whole, percent) / (percent * 100 / 1e6) - 1) < 0.004);
}

TEST(one_sample_is_every_percentile)
{
    const double samples[] = {0, 37e-6, 1e9};

    for (size_t i = 0; i < sizeof samples / sizeof *samples; i++) {
        struct latency latency = {0};

        CU_ASSERT(latency_percentile(&latency, 50) == 0);
        latency_add(&latency, samples[i]);
        CU_ASSERT(latency_percentile(&latency, 50) == samples[i]);
        CU_ASSERT(latency_percentile(&latency, 99) == samples[i]);
    }
}
