#include "runtime/plan/policy.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "runtime/plan/cpulist.h"
#include "runtime/util/memory.h"
#include "runtime/util/number.h"

static const struct {
    const char *plural;
    const char *words[4];
} levels[LEVELS] = {
    [LEVEL_NONE] = {"hosts", {"none", "board", "machine"}},
    [LEVEL_HWTHREAD] = {"hardware threads", {"hwthread", "hwt", "thread"}},
    [LEVEL_CORE] = {"cores", {"core"}},
    [LEVEL_L1] = {"L1 caches", {"l1cache", "l1dcache", "l1ucache", "l1"}},
    [LEVEL_L2] = {"L2 caches", {"l2cache", "l2dcache", "l2ucache", "l2"}},
    [LEVEL_L3] = {"L3 caches", {"l3cache", "l3dcache", "l3ucache", "l3"}},
    [LEVEL_NUMA] = {"NUMA nodes", {"numa"}},
    [LEVEL_PACKAGE] = {"packages", {"package", "socket", "skt"}},
};

bool policy_read_level(const char *word, enum level *level)
{
    for (enum level i = LEVEL_NONE; word && i < LEVELS; i++) {
        for (size_t j = 0; j < sizeof levels->words / sizeof(char *) && levels[i].words[j]; j++) {
            if (strcasecmp(word, levels[i].words[j]) == 0) {
                *level = i;
                return true;
            }
        }
    }
    return false;
}

const char *policy_level_name(enum level level)
{
    return levels[level].plural;
}

static const char *read_qualifier(struct binding_policy *policy, const char *word)
{
    /* oobrun does so anyway. */
    if (strcasecmp(word, "overload-allowed") == 0 || strcasecmp(word, "overload") == 0 ||
        strcasecmp(word, "if-supported") == 0)
        return NULL;

    if (strcasecmp(word, "report") == 0)
        policy->report = true;
    else if (strcasecmp(word, "ordered") == 0 && policy->listing == LISTING_SET)
        policy->listing = LISTING_ORDERED;
    else if (strcasecmp(word, "auto") == 0 && policy->bind_to)
        policy->bind_count = BIND_COUNT_AUTO;
    else if (!policy->bind_to || !number_parse(word, &policy->bind_count) ||
             policy->bind_count == 0 || policy->bind_count >= BIND_COUNT_AUTO)
        return "After a colon it takes a number, as in core:4, or auto, overload-allowed, "
               "if-supported "
               "or report.";
    return NULL;
}

static const char *read_words(struct binding_policy *policy, char *text)
{
    const char *object = strsep(&text, ":");
    const char *problem = NULL;

    if (strcasecmp(object, "rr") == 0)
        policy->listing = LISTING_KERNEL;
    else if (strcasecmp(object, "cpu-list") == 0)
        policy->listing = LISTING_SET;
    else if (!policy_read_level(object, &policy->bind_to))
        return "It takes none, hwthread, core, l1cache, l2cache, l3cache, numa, package, rr or "
               "user:LIST.";

    while (text && !problem)
        problem = read_qualifier(policy, strsep(&text, ":,"));
    return problem;
}

const char *policy_read_binding(struct binding_policy *policy, const char *text,
                                const char **user_list)
{
    policy->bind_to = LEVEL_NONE;
    policy->bind_count = 0;
    policy->listing = LISTING_NONE;
    policy->implied = false;

    if (strncasecmp(text, "user:", strlen("user:")) == 0) {
        policy->listing = LISTING_USER;
        *user_list = text + strlen("user:");
        return cpulist_user(*user_list, 0, NULL, NULL);
    }

    char *copy = memory_copy(text);
    const char *problem = read_words(policy, copy);

    free(copy);
    return problem;
}

enum level policy_unit(const struct binding_policy *policy)
{
    bool threads =
        policy->threads || policy->bind_to == LEVEL_HWTHREAD || policy->map_by == LEVEL_HWTHREAD;

    return threads ? LEVEL_HWTHREAD : LEVEL_CORE;
}
