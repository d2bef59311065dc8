/* One random life of a small job: traffic under a mix of faults, then a calm in which all must
 * come right. */
#ifndef TESTS_SIM_TRANSPORT_STORM_H
#define TESTS_SIM_TRANSPORT_STORM_H

#include <stdbool.h>
#include <stdint.h>

struct storm {
    uint64_t seed;
    uint64_t failing_allocation; /* counted from 1; or 0 */

    /* What happened. */
    bool had_endings; /* restarts, disconnections and short time-outs */
    uint64_t messages, packets, allocations;
    uint64_t recovery; /* from the end of the faults until all was delivered */
};

void storm_run(struct storm *storm);

#endif
