#include "runtime/cmd/options/mapping.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "runtime/cmd/options/values.h"
#include "runtime/util/memory.h"
#include "runtime/util/number.h"

/* What follows the prefix, or NULL. */
static const char *after(const char *word, const char *prefix)
{
    return strncasecmp(word, prefix, strlen(prefix)) == 0 ? word + strlen(prefix) : NULL;
}

/* The next word between colons or commas. A file's name and a list of cores keep their commas. */
static char *next_word(char **text)
{
    bool has_commas = *text && (after(*text, "file=") || after(*text, "pe-list="));

    return strsep(text, has_commas ? ":" : ":,");
}

static const char *read_modifier(const struct option_use *use, const char *word)
{
    struct plan_request *request = &use->options->request;
    uint32_t count;

    if (after(word, "pe="))
        return option_apply(use, "--cpus-per-rank", after(word, "pe="));
    if (after(word, "pe-list="))
        return option_apply(use, "--cpu-set", after(word, "pe-list="));
    if (after(word, "file="))
        return option_apply(use, request->sequential ? "--hostfile" : "--rankfile",
                            after(word, "file="));

    if (CHOOSE(word, "oversubscribe") == 0)
        return option_apply(use, "--oversubscribe", NULL);
    if (CHOOSE(word, "nooversubscribe") == 0)
        return option_apply(use, "--nooversubscribe", NULL);

    if (CHOOSE(word, "nolocal") == 0)
        request->no_local = true;
    else if (CHOOSE(word, "span") == 0)
        request->map_spread = request->binding.map_by ? SPREAD_BY_OBJECT : SPREAD_BY_NODE;
    else if (CHOOSE(word, "hwtcpus", "corecpus") >= 0)
        request->binding.threads = CHOOSE(word, "hwtcpus") == 0;
    else if (CHOOSE(word, "ordered") == 0 && request->cpu_set)
        use->options->said.ordered = true;
    else if (request->binding.map_by && number_parse(word, &count) && count > 0 &&
             count <= CPUS_MAX)
        request->binding.map_count = count;
    else if (CHOOSE(word, "inherit", "noinherit", "") < 0)
        return "After a colon it takes PE=N, SPAN, OVERSUBSCRIBE, NOOVERSUBSCRIBE, NOLOCAL, "
               "HWTCPUS, CORECPUS, PE-LIST=CORES, ORDERED or FILE=PATH.";
    return NULL;
}

static const char *read_pattern(const struct option_use *use, char **text)
{
    struct binding_policy *policy = &use->options->request.binding;
    const char *count = next_word(text);
    const char *object = next_word(text);

    if (CHOOSE(object, "node", "board", "machine") >= 0)
        return option_apply(use, "-N", count);
    if (value_count(count, &policy->ranks_per_object) ||
        !policy_read_level(object, &policy->map_by) || !policy->map_by)
        return "A pattern is ppr:N:OBJECT, as in ppr:2:package or ppr:8:node.";
    return NULL;
}

static const char *read_object(const struct option_use *use, const char *object, char **text)
{
    struct plan_request *request = &use->options->request;
    enum level level = LEVEL_NONE;

    /* A value that only modifies leaves the rest as it is. */
    if (!*object || after(object, "pe-list=") || after(object, "pe="))
        return read_modifier(use, object);
    if (CHOOSE(object, "ppr") == 0)
        return read_pattern(use, text);
    if (CHOOSE(object, "slot", "node", "seq", "rankfile") < 0 && !policy_read_level(object, &level))
        return "It takes slot, node, hwthread, core, l1cache, l2cache, l3cache, numa, package, "
               "ppr:N:OBJECT, seq or rankfile:FILE=PATH.";
    if (request->binding.ranks_per_object)
        return level == request->binding.map_by || !level
                   ? NULL
                   : "A ppr pattern has named another object.";

    request->binding.map_by = level;
    request->binding.map_count = 0;
    request->map_spread = CHOOSE(object, "node") == 0 ? SPREAD_BY_NODE : SPREAD_BY_SLOT;
    request->sequential = CHOOSE(object, "seq") == 0;
    use->options->said.rank_file |= CHOOSE(object, "rankfile") == 0;
    return NULL;
}

const char *take_map_by(const struct option_use *use)
{
    const struct plan_request *request = &use->options->request;
    const struct binding_policy before = request->binding;
    const enum spread spread = request->map_spread;
    const bool said = use->options->said.map_by;
    char *copy = memory_copy(use->values[0]);
    char *text = copy;
    const char *problem =
        *text ? read_object(use, next_word(&text), &text) : "It must not be empty.";

    while (text && !problem)
        problem = read_modifier(use, next_word(&text));
    free(copy);

    use->options->said.map_by = true;
    if (problem)
        return problem;
    if (before.ranks_per_object && (before.ranks_per_object != request->binding.ranks_per_object ||
                                    before.map_by != request->binding.map_by))
        return "Another ppr pattern was given before.";
    if (said && use->shared != &request->all &&
        (before.map_by != request->binding.map_by || spread != request->map_spread))
        return "All programs of a job are mapped alike, and an earlier one asked for another way.";
    return NULL;
}

const char *take_rank_by(const struct option_use *use)
{
    struct plan_request *request = &use->options->request;
    char *copy = memory_copy(use->values[0]);
    char *text = copy;
    bool valid = true;

    use->options->said.rank_by = true;
    request->rank_spread = SPREAD_BY_SLOT;
    request->binding.rank_by = LEVEL_NONE;
    request->binding.rank_fill = false;

    for (const char *word; valid && (word = next_word(&text));) {
        if (CHOOSE(word, "node") == 0)
            request->rank_spread = SPREAD_BY_NODE;
        else if (CHOOSE(word, "span") == 0)
            request->rank_spread = SPREAD_BY_OBJECT;
        else if (CHOOSE(word, "fill") == 0)
            request->binding.rank_fill = true;
        else
            valid = CHOOSE(word, "slot") == 0 || policy_read_level(word, &request->binding.rank_by);
    }
    free(copy);
    return valid ? NULL : "It takes slot, node, fill, span, or an object such as core or package.";
}
