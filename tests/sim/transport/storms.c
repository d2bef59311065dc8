/* Runs TEST_SEEDS storms, from TEST_SEED on. */
#include <inttypes.h>
#include <stdio.h>

#include "oob/proto/time.h"
#include "tests/sim/transport/storm.h"
#include "tests/support/unit.h"

static uint64_t seeds(uint64_t preset)
{
    const char *text = getenv("TEST_SEEDS");

    return text ? strtoull(text, NULL, 10) : preset;
}

TEST(every_promise_holds_under_any_mix_of_faults)
{
    struct storm total = {0};
    uint64_t count = seeds(2000);

    for (uint64_t i = 0; i < count; i++) {
        struct storm storm = {.seed = unit_seed() + i};

        storm_run(&storm);
        total.messages += storm.messages;
        total.packets += storm.packets;
        if (!storm.had_endings)
            total.recovery = MAX(total.recovery, storm.recovery);
    }
    printf("# %" PRIu64 " seeds, %" PRIu64 " messages, %" PRIu64
           " packets, longest recovery %" PRIu64 " ms\n",
           count, total.messages, total.packets, total.recovery / MILLISECOND);
    CU_ASSERT(count < 10 || total.messages > count);
}

TEST(a_seed_fixes_all_that_happens)
{
    struct storm first = {.seed = unit_seed()};
    struct storm again = first;

    storm_run(&first);
    storm_run(&again);
    CU_ASSERT(first.packets == again.packets && first.recovery == again.recovery &&
              first.allocations == again.allocations);
}

TEST(any_allocation_may_fail)
{
    uint64_t failures = 0;

    for (uint64_t i = 0; i < seeds(2000) / 1000 + 1; i++) {
        struct storm storm = {.seed = unit_seed() + i};

        do {
            storm.failing_allocation++;
            storm_run(&storm);
        } while (storm.failing_allocation <= storm.allocations);
        failures += storm.allocations;
    }
    printf("# %" PRIu64 " allocations failed in turn\n", failures);
    CU_ASSERT(failures > 0);
}
