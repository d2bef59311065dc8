#include "runtime/plan/binding.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "runtime/hosts/fold.h"
#include "runtime/hosts/gpus.h"
#include "runtime/plan/cpulist.h"
#include "runtime/plan/environment.h"
#include "runtime/plan/layout.h"
#include "runtime/plan/plan.h"
#include "runtime/util/memory.h"

struct binding {
    struct binding_policy policy;
    char host[HOST_NAME_SIZE];
    struct topology topology;
    struct cpus *cpus; /* by local rank; NULL if the ranks are not bound */
    struct gpus gpus;
    uint32_t *gpus_dealt; /* gpus_per_rank positions for each local rank */
};

/* What binding_make() works from. */
struct order {
    const struct plan *plan;
    const struct host_share *share;
    char *const *environment;
    const char *user_list;
    uint32_t *ranks;
    uint32_t count;
    struct help_report **error;
};

/* ---- Narrowing the topology ---- */

static void keep_processors(struct topology *topology, const struct cpus *cpus)
{
    uint32_t kept = 0;

    for (uint32_t i = 0; i < topology->processor_count; i++) {
        if (CPU_ISSET_S(topology->processors[i].cpu, sizeof *cpus, cpus->sets))
            topology->processors[kept++] = topology->processors[i];
    }
    topology->processor_count = kept;
}

static void keep_share(struct topology *topology, const struct host_share *share)
{
    /* Slots that outnumber the cores are taken to be hardware threads. */
    bool threads = share->host_slots > topology_count(topology, LEVEL_CORE);
    enum level level = threads ? LEVEL_HWTHREAD : LEVEL_CORE;
    uint64_t units = topology_count(topology, level);
    bool *is_ours = memory_new(units, sizeof *is_ours);
    struct cpus cpus = {0};

    for (uint32_t i = 0; i < share->slot_count; i++) {
        uint64_t unit = share->slots[i] * units / share->host_slots;

        do
            is_ours[unit++] = true;
        while (unit < (share->slots[i] + 1ULL) * units / share->host_slots);
    }

    for (uint32_t i = 0, started = 0; i < topology->processor_count; i++) {
        started += topology_starts(topology, i, level);
        if (is_ours[started - 1])
            CPU_SET_S(topology->processors[i].cpu, sizeof cpus, cpus.sets);
    }
    keep_processors(topology, &cpus);
    free(is_ours);
}

/* ---- Processors ---- */

static bool refuse_list(const struct binding *binding, const struct order *order, const char *list,
                        const char *problem)
{
    *order->error = help_report("processors-absent",
                                HELP_ARGS("host", binding->host, "list", list, "problem", problem));
    return false;
}

/* The processor at `position` in the kernel's order, counting round. */
static void add_in_kernel_order(const struct topology *topology, uint32_t position,
                                struct cpus *cpus)
{
    for (uint32_t i = 0; i < topology->processor_count; i++) {
        uint32_t below = 0;

        for (uint32_t j = 0; j < topology->processor_count; j++)
            below += topology->processors[j].cpu < topology->processors[i].cpu;
        if (below == position % topology->processor_count)
            CPU_SET_S(topology->processors[i].cpu, sizeof *cpus, cpus->sets);
    }
}

static bool bind_one_by_list(struct binding *binding, const struct order *order,
                             uint32_t local_rank)
{
    const struct topology *topology = &binding->topology;
    enum level unit = binding->policy.threads ? LEVEL_HWTHREAD : LEVEL_CORE;
    struct cpus *cpus = &binding->cpus[local_rank];
    const char *list = order->plan->cpu_set ? order->plan->cpu_set : "*";
    const char *problem = NULL;

    if (order->ranks[local_rank] < order->plan->rank_cpus.count) {
        list = order->plan->rank_cpus.items[order->ranks[local_rank]];
        problem = cpulist_logical(list, topology, unit, cpus);
    } else if (binding->policy.listing == LISTING_USER) {
        list = order->user_list ? order->user_list : "";
        problem = cpulist_user(list, local_rank, topology, cpus);
    } else if (binding->policy.listing == LISTING_ORDERED) {
        problem = cpulist_ordered(list, local_rank, topology, unit, cpus);
    } else if (binding->policy.listing == LISTING_SET) {
        problem = cpulist_logical(list, topology, unit, cpus);
    } else {
        add_in_kernel_order(topology, local_rank, cpus);
    }
    return !problem || refuse_list(binding, order, list, problem);
}

static bool narrow(struct binding *binding, const struct order *order)
{
    const struct binding_policy *policy = &binding->policy;
    const char *cpu_set = order->plan->cpu_set;

    if (cpu_set) {
        enum level unit = policy->threads ? LEVEL_HWTHREAD : LEVEL_CORE;
        struct cpus cpus = {0};
        const char *problem = cpulist_logical(cpu_set, &binding->topology, unit, &cpus);

        if (problem)
            return refuse_list(binding, order, cpu_set, problem);
        keep_processors(&binding->topology, &cpus);
    } else if (order->share && order->share->slot_count > 0 && !policy->ranks_per_object &&
               policy->listing != LISTING_USER && order->plan->rank_cpus.count == 0) {
        /* Patterns and lists speak of the whole host. */
        keep_share(&binding->topology, order->share);
    }
    return true;
}

static bool binds(const struct binding_policy *policy, const struct plan *plan)
{
    return policy->bind_to || policy->listing || plan->rank_cpus.count > 0;
}

static bool deal_processors(struct binding *binding, const struct order *order)
{
    struct binding_policy *policy = &binding->policy;

    if (!binds(policy, order->plan))
        return true;
    if (!narrow(binding, order))
        return false;

    if (policy->bind_count == BIND_COUNT_AUTO)
        policy->bind_count =
            MAX(1, topology_count(&binding->topology, policy->bind_to) / order->count);
    if (policy->implied && order->count > topology_count(&binding->topology, policy_unit(policy))) {
        if (!order->plan->cpu_set)
            return true;
        policy->listing = LISTING_SET;
    }

    if (!policy->listing && order->plan->rank_cpus.count == 0) {
        binding->cpus =
            layout_ranks(&binding->topology, policy, order->count, binding->host, order->error);
        return binding->cpus != NULL;
    }

    binding->cpus = memory_new(order->count, sizeof *binding->cpus);
    for (uint32_t i = 0; i < order->count; i++) {
        if (!bind_one_by_list(binding, order, i))
            return false;
    }
    return true;
}

/* ---- GPUs ---- */

static int nearness(const struct binding *binding, uint32_t local_rank, uint32_t gpu)
{
    struct cpus both;

    if (!binding->cpus || !binding->gpus.local[gpu])
        return 0;
    CPU_AND_S(sizeof both, both.sets, binding->cpus[local_rank].sets,
              binding->gpus.local[gpu]->sets);
    return CPU_COUNT_S(sizeof both, both.sets);
}

/* Near GPUs go first, so that a rank with none nearby does not take another rank's. */
static void deal_free_gpus(struct binding *binding, uint32_t ranks, bool *is_free)
{
    uint32_t each = binding->policy.gpus_per_rank;
    uint32_t *taken = memory_new(ranks, sizeof *taken);

    for (int least = 1; least >= 0; least--) {
        for (uint32_t rank = 0; rank < ranks; rank++) {
            while (taken[rank] < each) {
                uint32_t best = 0;
                int best_nearness = -1;

                for (uint32_t gpu = 0; gpu < binding->gpus.count; gpu++) {
                    if (is_free[gpu] && nearness(binding, rank, gpu) > best_nearness) {
                        best = gpu;
                        best_nearness = nearness(binding, rank, gpu);
                    }
                }
                if (best_nearness < least)
                    break;
                is_free[best] = false;
                binding->gpus_dealt[rank * each + taken[rank]++] = best;
            }
        }
    }
    free(taken);
}

static bool deal_gpus(struct binding *binding, const struct order *order)
{
    uint64_t wanted = (uint64_t)order->count * binding->policy.gpus_per_rank;
    uint64_t own = order->share ? order->share->gpus : 0;

    if (wanted == 0)
        return true;

    struct strv environment =
        environment_for_rank(order->plan, order->ranks[0], order->environment, NULL, NULL);

    gpus_find(&binding->gpus, &binding->topology, environment.items);
    strv_clear(&environment);

    bool *is_free = memory_new(binding->gpus.count, sizeof *is_free);
    uint32_t count = 0;

    for (uint32_t gpu = 0; gpu < binding->gpus.count; gpu++) {
        is_free[gpu] = !own || (gpu < SHARED_GPUS_MAX && (own >> gpu & 1));
        count += is_free[gpu];
    }

    if (count >= wanted) {
        binding->gpus_dealt = memory_new(wanted, sizeof *binding->gpus_dealt);
        deal_free_gpus(binding, order->count, is_free);
    } else {
        *order->error = help_report(
            "too-few-gpus", HELP_ARGS("host", binding->host, "wanted", HELP_NUMBER(wanted), "count",
                                      HELP_NUMBER(count), "source",
                                      binding->gpus.source ? binding->gpus.source : "hwloc"));
    }
    free(is_free);
    return count >= wanted;
}

/* ---- The calls ---- */

bool binding_make(const struct plan *plan, uint32_t host, const struct host_share *share,
                  char *const *environment, struct binding **binding, struct help_report **error)
{
    struct binding_policy policy = plan->binding;
    struct order order = {.plan = plan,
                          .share = share,
                          .environment = environment,
                          .user_list = plan->user_list,
                          .error = error};

    *binding = NULL;
    if (host < plan->host_bindings.count && *plan->host_bindings.items[host])
        policy_read_binding(&policy, plan->host_bindings.items[host], &order.user_list);
    if (!binds(&policy, plan) && !policy.report && !policy.gpus_per_rank)
        return true;

    struct binding *made = memory_new(1, sizeof *made);
    const char *problem = topology_load(&made->topology, NULL, policy.gpus_per_rank > 0);

    made->policy = policy;
    hostnames_get(&plan->names, host, made->host);
    order.ranks = rankmap_ranks(&plan->map, host, &order.count);

    if (problem)
        *error = help_report("topology-unknown", HELP_ARGS("host", made->host, "cause", problem));
    if (!problem && deal_processors(made, &order) && deal_gpus(made, &order))
        *binding = made;
    else
        binding_free(made);

    free(order.ranks);
    return *binding != NULL;
}

const struct cpus *binding_cpus(const struct binding *binding, uint32_t local_rank)
{
    return binding && binding->cpus ? &binding->cpus[local_rank] : NULL;
}

int binding_apply(const struct binding *binding, uint32_t local_rank)
{
    if (!binding || !binding->cpus || !binding->topology.is_this_host)
        return 0;
    return sched_setaffinity(0, sizeof(struct cpus), binding->cpus[local_rank].sets) ? errno : 0;
}

void binding_add_variables(const struct binding *binding, uint32_t local_rank,
                           struct strv *variables)
{
    if (!binding || !binding->gpus_dealt)
        return;

    uint32_t each = binding->policy.gpus_per_rank;

    gpus_select(&binding->gpus, &binding->gpus_dealt[(size_t)local_rank * each], each, variables);
}

/* The objects of a level that hold the processors, or all for NULL; at LEVEL_HWTHREAD, by the
 * kernel's numbers. */
static void write_level(FILE *stream, const char *before, const struct topology *topology,
                        const struct cpus *cpus, enum level level)
{
    uint32_t *numbers = memory_new(topology->processor_count, sizeof *numbers);
    size_t count = 0;

    for (uint32_t i = 0; i < topology->processor_count; i++) {
        const struct processor *processor = &topology->processors[i];

        if (!cpus || CPU_ISSET_S(processor->cpu, sizeof *cpus, cpus->sets))
            numbers[count++] = level == LEVEL_HWTHREAD ? processor->cpu : processor->within[level];
    }

    char *folded = fold_numbers(numbers, count);

    fprintf(stream, "%s%s", before, folded);
    free(folded);
    free(numbers);
}

char *binding_report(const struct binding *binding, uint32_t local_rank, uint32_t rank)
{
    if (!binding || !binding->policy.report)
        return NULL;

    const struct cpus *cpus = binding_cpus(binding, local_rank);
    struct strv variables = {0};
    char *line;
    size_t size;
    FILE *stream = memory_check(open_memstream(&line, &size));

    fprintf(stream, "rank %" PRIu32 " on %s: %s", rank, binding->host,
            cpus ? "bound to" : "not bound, may use");
    write_level(stream, " cpus ", &binding->topology, cpus, LEVEL_HWTHREAD);
    write_level(stream, " (package ", &binding->topology, cpus, LEVEL_PACKAGE);
    write_level(stream, ", numa ", &binding->topology, cpus, LEVEL_NUMA);
    write_level(stream, ", core ", &binding->topology, cpus, LEVEL_CORE);
    fputc(')', stream);

    binding_add_variables(binding, local_rank, &variables);
    if (variables.count > 0)
        fprintf(stream, ", %s", variables.items[0]);
    strv_clear(&variables);

    fputc('\n', stream);
    memory_close(stream);
    return line;
}

void binding_free(struct binding *binding)
{
    if (!binding)
        return;

    gpus_clear(&binding->gpus);
    topology_clear(&binding->topology);
    free(binding->gpus_dealt);
    free(binding->cpus);
    free(binding);
}
