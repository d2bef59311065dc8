/* The options that say how many ranks run where, and on which processors. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "runtime/cmd/options/values.h"
#include "runtime/util/memory.h"

static const char *take_ranks(const struct option_use *use)
{
    return value_count(use->values[0], &use->app->ranks);
}

static const char *take_ranks_per_host(const struct option_use *use)
{
    return value_count(use->values[0], &use->shared->ranks_per_host);
}

static bool read_level(const char *word, enum level *level)
{
    int choice = CHOOSE(word, "none", "hwthread", "core", "numa", "package", "socket");

    if (choice >= 0)
        *level = choice > LEVEL_PACKAGE ? LEVEL_PACKAGE : (enum level)choice;
    return choice >= 0;
}

static const char *read_map_modifier(struct plan_request *request, const char *word)
{
    int choice = CHOOSE(word, "oversubscribe", "nooversubscribe");

    if (strncasecmp(word, "pe=", strlen("pe=")) == 0)
        return value_count(word + strlen("pe="), &request->binding.cpus_per_rank);
    if (choice < 0)
        return "After a colon it takes PE=N, OVERSUBSCRIBE or NOOVERSUBSCRIBE.";

    request->oversubscribe = choice == 0 ? OVERSUBSCRIBE_ASKED : OVERSUBSCRIBE_REFUSED;
    return NULL;
}

static const char *read_mapping(const struct option_use *use, char *text)
{
    struct plan_request *request = &use->options->request;
    const char *object = strsep(&text, ":");
    const char *problem = NULL;

    request->by_node = strcasecmp(object, "node") == 0;
    request->binding.map_by = LEVEL_NONE;

    if (strcasecmp(object, "ppr") == 0) {
        if (value_count(strsep(&text, ":"), &use->shared->ranks_per_host) ||
            CHOOSE(strsep(&text, ":"), "node") < 0)
            return "Of the ppr patterns it takes ppr:N:node.";
    } else if (CHOOSE(object, "", "slot", "node") < 0 &&
               !read_level(object, &request->binding.map_by)) {
        return "It takes slot, node, hwthread, core, numa, package or ppr:N:node.";
    }

    while (text && !problem)
        problem = read_map_modifier(request, strsep(&text, ":,"));
    return problem;
}

static const char *read_binding(struct binding_request *binding, char *text)
{
    if (!read_level(strsep(&text, ":"), &binding->bind_to))
        return "It takes none, hwthread, core, numa or package.";

    while (text) {
        const char *word = strsep(&text, ":,");
        bool countable = binding->bind_to == LEVEL_HWTHREAD || binding->bind_to == LEVEL_CORE;

        if (CHOOSE(word, "overload-allowed", "if-supported") < 0 &&
            (!countable || value_count(word, &binding->cpus_per_rank)))
            return "Only core and hwthread take a number, as in core:4.";
    }
    return NULL;
}

static const char *take_map_by(const struct option_use *use)
{
    char *text = memory_copy(use->values[0]);
    const char *problem = *text ? read_mapping(use, text) : "It must not be empty.";

    free(text);
    return problem;
}

static const char *take_bind_to(const struct option_use *use)
{
    char *text = memory_copy(use->values[0]);
    const char *problem = read_binding(&use->options->request.binding, text);

    use->options->request.binding.given = true;
    free(text);
    return problem;
}

static const char *take_oversubscribe(const struct option_use *use)
{
    use->options->request.oversubscribe = OVERSUBSCRIBE_ASKED;
    return NULL;
}

static const char *take_no_oversubscribe(const struct option_use *use)
{
    use->options->request.oversubscribe = OVERSUBSCRIBE_REFUSED;
    return NULL;
}

static bool finish(struct options *options, char *const *environment, struct help_report **error)
{
    struct binding_request *binding = &options->request.binding;

    (void)environment, (void)error;
    if (!binding->given && binding->cpus_per_rank > 0)
        binding->bind_to = binding->map_by == LEVEL_HWTHREAD ? LEVEL_HWTHREAD : LEVEL_CORE;
    return true;
}

static const struct option_entry entries[] = {
    {"-n -np", "N", take_ranks, 0, "ranks of this program (default: every slot)", NULL},
    {"-N -ppn --npernode", "N", take_ranks_per_host, 0, "ranks a host, in place of its slots",
     NULL},
    {"--map-by", "OBJECT", take_map_by, 0, "slot (default), node, core, numa or package", NULL},
    {"--oversubscribe", NULL, take_oversubscribe, 0, "allow more ranks than slots (default)", NULL},
    {"--nooversubscribe", NULL, take_no_oversubscribe, 0, "refuse more ranks than slots", NULL},
    {"--bind-to", "OBJECT", take_bind_to, 0, "none (default), hwthread, core, numa or package",
     NULL},
    {"--cpus-per-rank", "N", take_count, FIELD(request.binding.cpus_per_rank),
     "bind each rank to N cores", NULL},
    {"--report-bindings", NULL, take_flag, FIELD(request.binding.report),
     "show each rank's processors", NULL},
    SAME_AS("-c", "N", "-n N"),
    SAME_AS("--pernode", NULL, "-N 1"),
    SAME_AS("--bynode", NULL, "--map-by node"),
    SAME_AS("--byslot", NULL, "--map-by slot"),
    SAME_AS("--cpus-per-proc", "N", "--cpus-per-rank N"),
    {0},
};

const struct option_group placement_options = {
    .title = "Ranks and processors", .entries = entries, .finish = finish};
