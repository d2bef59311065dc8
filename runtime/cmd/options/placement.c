/* The options that say how many ranks run where, and on which processors. */
#include <string.h>

#include "runtime/cmd/options/mapping.h"
#include "runtime/cmd/options/values.h"
#include "runtime/plan/cpulist.h"
#include "runtime/util/memory.h"

/* A count may be repeated, but not changed: one of the two would be ignored. */
static const char *take_once(const struct option_use *use, uint32_t *field)
{
    uint32_t count;
    const char *problem = value_count(use->values[0], &count);

    if (problem || (*field && use->is_setting))
        return problem;
    if (*field && *field != count)
        return options_keep(
            use->options,
            memory_format("This count was given as %u before. Give one of the two.", *field));
    *field = count;
    return NULL;
}

static const char *take_job_count(const struct option_use *use)
{
    return take_once(use, use->field);
}

static const char *take_ranks(const struct option_use *use)
{
    return take_once(use, &use->app->ranks);
}

static const char *take_ranks_per_host(const struct option_use *use)
{
    return take_once(use, &use->shared->ranks_per_host);
}

static const char *take_ranks_per_turn(const struct option_use *use)
{
    use->shared->per_turn = true;
    return take_ranks_per_host(use);
}

static const char *set_oversubscription(const struct option_use *use, enum oversubscription value)
{
    if (!use->is_setting || !use->options->request.oversubscribe)
        use->options->request.oversubscribe = value;
    return NULL;
}

static const char *take_oversubscribe(const struct option_use *use)
{
    return set_oversubscription(use, OVERSUBSCRIBE_ASKED);
}

static const char *take_no_oversubscribe(const struct option_use *use)
{
    return set_oversubscription(use, OVERSUBSCRIBE_REFUSED);
}

static const char *take_bind_to(const struct option_use *use)
{
    struct options *options = use->options;
    const char *before = options->said.bind_to;

    if (before && use->shared != &options->request.all && strcmp(before, use->values[0]) != 0)
        return "All programs of a job are bound alike, and an earlier one asked for another way.";

    options->said.bind_to = use->values[0];
    return policy_read_binding(&options->request.binding, use->values[0],
                               &options->request.user_list);
}

static const char *take_cpu_set(const struct option_use *use)
{
    use->options->request.cpu_set = use->values[0];
    return cpulist_logical(use->values[0], NULL, LEVEL_CORE, NULL);
}

static const char *take_gpus_per_process(const struct option_use *use)
{
    return CHOOSE(use->values[0], "auto") == 0
               ? NULL
               : option_apply(use, "--gpus-per-rank", use->values[0]);
}

/* ---- What follows from the options together ---- */

static void imply_binding(struct options *options)
{
    struct binding_policy *policy = &options->request.binding;

    if (options->said.ordered) {
        policy->listing = LISTING_ORDERED;
    } else if (!options->said.bind_to && policy->cpus_per_rank) {
        policy->bind_to = policy_unit(policy);
    } else if (!options->said.bind_to && policy->map_by) {
        policy->bind_to = policy->map_by;
        policy->bind_count = policy->map_count;
        policy->implied = true;
    } else if (options->request.cpu_set && !policy->bind_to && !policy->listing) {
        policy->listing = LISTING_SET;
    }
}

static void imply_ranking(struct options *options)
{
    struct plan_request *request = &options->request;
    struct binding_policy *policy = &request->binding;
    enum level mapped = policy->map_by ? policy->map_by : policy->bind_to;

    if (!options->said.rank_by)
        request->rank_spread = request->map_spread;
    if (!policy->rank_by && (policy->rank_fill || request->rank_spread == SPREAD_BY_OBJECT))
        policy->rank_by = mapped;
}

static const char *find_conflict(const struct options *options)
{
    const struct plan_request *request = &options->request;
    const struct binding_policy *policy = &request->binding;
    bool per_host = request->all.ranks_per_host > 0;

    for (uint32_t i = 0; i < request->app_count; i++)
        per_host |= request->apps[i].ranks_per_host > 0;

    if ((request->rank_file || request->sequential) &&
        (per_host || policy->ranks_per_object || request->map_spread || request->rank_spread))
        return "A rank file, or --map-by seq, says where each rank runs. Leave out -N, ppr, and "
               "mapping or ranking by node.";
    if (request->rank_file &&
        (policy->listing || policy->cpus_per_rank || (options->said.bind_to && !policy->bind_to)))
        return "A rank file gives each rank its processors. Leave out the other options for them.";
    if (per_host && policy->ranks_per_object)
        return "-N and a ppr pattern both give the ranks on a host. Give one of the two.";
    if (policy->cpus_per_rank && policy->bind_count && policy->cpus_per_rank != policy->bind_count)
        return "--cpus-per-rank or PE gives a rank one count, and --bind-to another. Give one of "
               "the two.";
    if (policy->listing && policy->cpus_per_rank)
        return "A list gives each rank its processors. Leave out --cpus-per-rank or PE.";
    return NULL;
}

static const char *find_gap(const struct options *options)
{
    if (options->said.rank_file && !options->request.rank_file)
        return "--map-by rankfile needs its file, as in rankfile:FILE=ranks.";
    if (options->request.binding.listing >= LISTING_SET && !options->request.cpu_set)
        return "--bind-to cpu-list needs the list, as in --cpu-list 0-3.";
    return NULL;
}

static bool would_conflict(const struct options *options)
{
    struct options finished = *options;

    imply_binding(&finished);
    imply_ranking(&finished);
    return find_conflict(&finished) != NULL;
}

void options_yield_placement(struct options *options, const struct options *before)
{
    struct plan_request *request = &options->request;

    if (!would_conflict(options) || would_conflict(before))
        return;

    options->said = before->said;
    request->all.ranks_per_host = before->request.all.ranks_per_host;
    request->all.per_turn = before->request.all.per_turn;
    request->map_spread = before->request.map_spread;
    request->rank_spread = before->request.rank_spread;
    request->sequential = before->request.sequential;
    request->rank_file = before->request.rank_file;
    request->binding = before->request.binding;
    request->user_list = before->request.user_list;
    request->cpu_set = before->request.cpu_set;
}

static bool finish(struct options *options, char *const *environment, struct help_report **error)
{
    (void)environment;
    imply_binding(options);
    imply_ranking(options);

    const char *conflict = find_gap(options);

    if (!conflict)
        conflict = find_conflict(options);
    if (conflict)
        *error = help_report("options-conflict", HELP_ARGS("problem", conflict));
    return !conflict;
}

static const struct option_entry entries[] = {
    {"-n -np", "N", take_ranks, 0, "ranks of this program",
     "The default is one for every slot. A task of `oob each` has just one."},
    {"-N --npernode", "N", take_ranks_per_host, 0, "ranks a host, in place of its slots", NULL},
    {"-ppn", "N", take_ranks_per_turn, 0, "likewise, for each turn that -f gives a host",
     "It differs from `-N` only where `-f` or `-hosts` names a host again after another."},
    {"--map-by", "OBJECT", take_map_by, 0, "place by slot (default), node, numa or ppr:N:numa",
     "By `slot`, each host in turn is filled. By `node`, each gets one rank in turn. "
     "By `hwthread`, `core`, `l1cache`, `l2cache`, `l3cache`, `numa` or `package` (also `socket`), "
     "hosts are filled by slot, and a host's ranks go to those objects in turn and are bound to "
     "them, unless there are more ranks than cores. `ppr:N:OBJECT` puts N ranks on each such "
     "object, or on each `node`. `seq` gives one rank to each line of the host file, in order. "
     "These may follow, after colons: `PE=N` is `--cpus-per-rank N`. `SPAN` spreads the ranks over "
     "the objects of all hosts. `FILE=PATH` names the file of `seq` or `rankfile`. `PE-LIST=CORES` "
     "is `--cpu-set`, and with `ORDERED` each rank gets the next of those cores. `HWTCPUS`, "
     "`NOLOCAL`, `OVERSUBSCRIBE` and `NOOVERSUBSCRIBE` are as the options below. A number, as in "
     "Hydra's `core:2`, makes that many objects count as one."},
    {"--rank-by", "ORDER", take_rank_by, 0, "number them by slot, node, fill or span",
     "This changes the ranks' numbers, and not the places that are taken. By `slot`, a host's "
     "ranks "
     "are consecutive. By `node`, they go round the hosts. With `fill`, each object of `--map-by` "
     "has consecutive ranks. With `span`, they go round those objects on all hosts. An object such "
     "as `core` or `package` makes a host's ranks go round its objects of that kind."},
    {"-rf --rankfile", "FILE", take_text, FIELD(request.rank_file), "each rank's host and cores",
     "Each line reads `rank 0=node1 slot=0-3`. The host `+n2` is the third of the job's list. "
     "Cores have hwloc's logical numbers, and `slot=1:0-2` counts them inside package 1. That "
     "may be written `slot=S1:C0-2`, and `slot=S1` is the whole package. Every rank from 0 up "
     "needs a line."},
    {"--oversubscribe", NULL, take_oversubscribe, 0, "allow more ranks than slots",
     "A plain oobrun allows that anyway. A job in an instance, or a task of `oob each`, is refused "
     "without it."},
    {"--nooversubscribe", NULL, take_no_oversubscribe, 0, "refuse more ranks than slots", NULL},
    {"--bind-to", "OBJECT", take_bind_to, 0, "bind to core, numa, package or none (default)",
     "A rank may use all of the object that it was dealt to. The objects are those of `--map-by`. "
     "With a number, as in `core:4`, it gets that many, and with `core:auto` an even share. "
     "`user:0+2,4-6` lists the processors of a "
     "host's ranks in turn, by the kernel's numbers, and `rr` gives each the next by those "
     "numbers. `cpu-list:ordered` gives each the next core of `--cpu-set`. Ranks stay inside the "
     "processors that their daemon was given. Memory is not bound."},
    {"--cpus-per-rank", "N", take_job_count, FIELD(request.binding.cpus_per_rank),
     "bind each rank to N cores",
     "A host then takes no more ranks than it has cores for, until every host is full."},
    {"--use-hwthread-cpus", NULL, take_flag, FIELD(request.binding.threads),
     "count hardware threads as cores",
     "A host whose slots nobody has given, in a host file or for want of a list, gets one for each "
     "thread."},
    {"--cpu-set --cpu-list", "CORES", take_cpu_set, 0, "keep the ranks on these cores: 0-3,8",
     "The numbers are hwloc's logical ones. Unless told how to bind, every rank may use them all."},
    {"--gpus-per-rank", "N", take_job_count, FIELD(request.binding.gpus_per_rank),
     "give each rank N GPUs of its own",
     "They are named in `CUDA_VISIBLE_DEVICES`, `ROCR_VISIBLE_DEVICES` or `ZE_AFFINITY_MASK`. If "
     "you or the scheduler have set such a variable, its GPUs are dealt out, and otherwise those "
     "on the host's PCI bus. A bound rank gets the ones nearest to its cores. If a host has too "
     "few, the job fails before a rank starts there. In an instance, a job waits until its GPUs "
     "are free."},
    {"-gpus-per-proc", "N", take_gpus_per_process, 0, NULL,
     "As `--gpus-per-rank`; `auto` leaves the GPUs alone."},
    {"--report-bindings", NULL, take_flag, FIELD(request.binding.report),
     "show each rank's processors", "A line for each rank goes to standard error."},
    SAME_AS("-c", "N", "-n N"),
    SAME_AS("-perhost -grr", "N", "-ppn N"),
    SAME_AS("--pernode", NULL, "-N 1"),
    SAME_AS("--npersocket", "N", "--map-by ppr:N:package"),
    SAME_AS("--ppr", "PATTERN", "--map-by ppr:PATTERN"),
    SAME_AS("--bynode -rr", NULL, "--map-by node"),
    SAME_AS("--byslot", NULL, "--map-by slot"),
    SAME_AS("--bycore", NULL, "--map-by core"),
    SAME_AS("--bysocket", NULL, "--map-by package"),
    SAME_AS("--bind-to-core", NULL, "--bind-to core"),
    SAME_AS("--bind-to-socket", NULL, "--bind-to package"),
    SAME_AS("--bind-to-none", NULL, "--bind-to none"),
    SAME_AS("-binding", "OBJECT", "--bind-to OBJECT"),
    SAME_AS("--cpus-per-proc", "N", "--cpus-per-rank N"),
    SAME_AS("--slot-list", "CORES", "--cpu-set CORES"),
    {0},
};

const struct option_group placement_options = {
    .title = "Ranks and processors", .entries = entries, .finish = finish};
