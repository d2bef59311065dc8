#include "runtime/plan/binding.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "runtime/hosts/fold.h"
#include "runtime/hosts/topology.h"
#include "runtime/plan/layout.h"
#include "runtime/plan/plan.h"
#include "runtime/util/memory.h"

struct binding {
    struct binding_request request;
    char *host;
    struct topology topology;
    struct cpus *ranks;
};

static bool is_in_share(const struct host_share *share, uint64_t core, uint64_t cores)
{
    for (uint32_t i = 0; i < share->slot_count; i++) {
        uint64_t first = share->slots[i] * cores / share->host_slots;
        uint64_t end = (share->slots[i] + 1ULL) * cores / share->host_slots;

        if (core == first || (core > first && core < end))
            return true;
    }
    return false;
}

static void keep_share(struct topology *topology, const struct host_share *share)
{
    uint32_t *cores = memory_new(topology->processor_count, sizeof *cores);
    uint32_t last = topology->processor_count - 1;
    uint32_t kept = 0;

    for (uint32_t i = 1; i <= last; i++)
        cores[i] = cores[i - 1] + (topology->processors[i].within[LEVEL_CORE] !=
                                   topology->processors[i - 1].within[LEVEL_CORE]);
    for (uint32_t i = 0; i <= last; i++) {
        if (is_in_share(share, cores[i], cores[last] + 1))
            topology->processors[kept++] = topology->processors[i];
    }
    topology->processor_count = kept;
    free(cores);
}

bool binding_make(const struct plan *plan, uint32_t number, const struct host_share *share,
                  struct binding **binding, struct help_report **error)
{
    const struct binding_request *request = &plan->binding;
    uint32_t local_size = rankmap_local_size(&plan->map, number);
    char host[HOST_NAME_SIZE];

    hostnames_get(&plan->names, number, host);
    *binding = NULL;
    if (request->bind_to == LEVEL_NONE && !request->report)
        return true;

    struct binding *made = memory_new(1, sizeof *made);
    const char *problem = topology_load(&made->topology, NULL, false);

    made->host = memory_copy(host);
    made->request = request->bind_to ? *request : (struct binding_request){.report = true};
    if (!problem && share && share->slot_count > 0 && request->bind_to)
        keep_share(&made->topology, share);
    if (problem)
        *error = help_report("topology-unknown", HELP_ARGS("host", host, "cause", problem));
    else
        made->ranks = layout_ranks(&made->topology, &made->request, local_size, host, error);

    if (!made->ranks) {
        binding_free(made);
        return false;
    }
    *binding = made;
    return true;
}

const struct cpus *binding_cpus(const struct binding *binding, uint32_t local_rank)
{
    return binding && binding->request.bind_to ? &binding->ranks[local_rank] : NULL;
}

int binding_apply(const struct binding *binding, uint32_t local_rank)
{
    if (!binding || binding->request.bind_to == LEVEL_NONE || !binding->topology.is_this_host)
        return 0;
    return sched_setaffinity(0, sizeof(struct cpus), binding->ranks[local_rank].sets) ? errno : 0;
}

/* The objects of a level that hold the processors; at LEVEL_HWTHREAD, by the kernel's numbers. */
static char *fold_level(const struct topology *topology, const struct cpus *cpus, enum level level)
{
    uint32_t *numbers = memory_new(topology->processor_count, sizeof *numbers);
    size_t count = 0;

    for (uint32_t i = 0; i < topology->processor_count; i++) {
        const struct processor *processor = &topology->processors[i];

        if (CPU_ISSET_S(processor->cpu, sizeof *cpus, cpus->sets))
            numbers[count++] = level == LEVEL_HWTHREAD ? processor->cpu : processor->within[level];
    }

    char *folded = fold_numbers(numbers, count);

    free(numbers);
    return folded;
}

char *binding_report(const struct binding *binding, uint32_t local_rank, uint32_t rank)
{
    if (!binding || !binding->request.report)
        return NULL;

    char *folded[LEVEL_PACKAGE + 1];

    for (enum level level = LEVEL_HWTHREAD; level <= LEVEL_PACKAGE; level++)
        folded[level] = fold_level(&binding->topology, &binding->ranks[local_rank], level);

    char *line = memory_format(
        "rank %" PRIu32 " on %s: %s cpus %s (package %s, numa %s, core %s)\n", rank, binding->host,
        binding->request.bind_to ? "bound to" : "not bound, may use", folded[LEVEL_HWTHREAD],
        folded[LEVEL_PACKAGE], folded[LEVEL_NUMA], folded[LEVEL_CORE]);

    for (enum level level = LEVEL_HWTHREAD; level <= LEVEL_PACKAGE; level++)
        free(folded[level]);
    return line;
}

void binding_free(struct binding *binding)
{
    if (!binding)
        return;

    topology_clear(&binding->topology);
    free(binding->ranks);
    free(binding->host);
    free(binding);
}
