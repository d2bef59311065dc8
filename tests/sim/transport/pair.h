/* The setting of the scripted tests: two programs, and a count of their packets. */
#ifndef TESTS_SIM_TRANSPORT_PAIR_H
#define TESTS_SIM_TRANSPORT_PAIR_H

#include "tests/sim/transport/ledger.h"
#include "tests/support/unit.h"

struct pair {
    struct program *near, *far; /* on hosts 0 and 1 */
};

/* Begins a world of `hosts`, and starts the first two. */
static inline struct pair pair_begin(size_t hosts, const char *const *options)
{
    ledger_begin(unit_seed(), hosts);
    struct program *near = ledger_start(&world.hosts[0], options);

    return (struct pair){near, ledger_start(&world.hosts[1], options)};
}

static inline uint64_t counter(const struct program *program, const char *name)
{
    uint64_t value = 0;

    CHECK(oob_counter(program->host->endpoint, name, &value) == OOB_OK);
    return value;
}

static inline void cut_off(struct host *host, bool is_cut)
{
    for (size_t net = 0; net < NETS; net++)
        host->ports[net].is_deaf = host->ports[net].is_mute = is_cut;
}

#endif
