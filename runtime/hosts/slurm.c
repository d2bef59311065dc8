#include "runtime/hosts/slurm.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "runtime/util/memory.h"
#include "runtime/util/number.h"
#include "runtime/util/strv.h"

#define COMPONENTS_MAX 128 /* Slurm's own limit */

/* Slurm numbers the steps that it makes itself, such as salloc's shell, from here up. */
#define FIRST_SPECIAL_STEP 0xfffffff0U

/* One component, while it is read into reader.list. */
struct component {
    struct host_reader reader;
    char *const *environment;
    uint32_t number;
};

static const char *get(char *const *environment, const char *name)
{
    const char *value = environment_get(environment, name);

    return value && *value ? value : NULL;
}

static uint32_t number_or(const char *text, uint32_t otherwise)
{
    uint32_t number;

    return text && number_parse(text, &number) ? number : otherwise;
}

uint32_t slurm_het_size(char *const *environment)
{
    uint32_t size = number_or(get(environment, "SLURM_HET_SIZE"), 0);

    return get(environment, "SLURM_JOB_NODELIST_HET_GROUP_0") ? MIN(size, COMPONENTS_MAX) : 0;
}

const char *slurm_get(char *const *environment, uint32_t component, const char *name)
{
    if (slurm_het_size(environment) == 0)
        return get(environment, name);

    char *full_name = memory_format("%s_HET_GROUP_%u", name, component);
    const char *value = get(environment, full_name);

    free(full_name);
    return value;
}

bool slurm_in_allocation(char *const *environment)
{
    return slurm_get(environment, 0, "SLURM_JOB_NODELIST") != NULL;
}

bool slurm_in_step(char *const *environment)
{
    return number_or(get(environment, "SLURM_STEP_ID"), UINT32_MAX) < FIRST_SPECIAL_STEP;
}

/* ---- Tasks for each node ---- */

/* The variable's value, if it has one; the variable is then the source in reports. */
static const char *take(struct component *component, const char *name)
{
    const char *value = slurm_get(component->environment, component->number, name);

    if (value)
        component->reader.source = name;
    return value;
}

/* Reads "2" or "2(x3)". */
static bool read_count(char *word, uint32_t *count, uint32_t *nodes)
{
    char *repeat = strstr(word, "(x");

    *nodes = 1;
    if (repeat) {
        char *last = repeat + strlen(repeat) - 1;
        bool closed = *last == ')';

        *repeat = *last = '\0';
        if (!closed || !number_parse(repeat + 2, nodes))
            return false;
    }
    return number_parse(word, count);
}

/* Gives each node its count as slots. Returns what is wrong with the counts, or NULL. */
static const char *read_counts(struct hostlist *list, const char *value)
{
    static const char mismatch[] = "It must give one count for each host of SLURM_JOB_NODELIST.";
    char *copy = memory_copy(value);
    const char *problem = NULL;
    uint32_t next = 0;

    for (char *rest = copy; rest && !problem;) {
        uint32_t count;
        uint32_t nodes;

        if (!read_count(strsep(&rest, ","), &count, &nodes))
            problem = "Counts are written as 2(x3),1.";
        else if (nodes > list->count - next)
            problem = mismatch;

        while (!problem && nodes-- > 0)
            list->hosts[next++].slots = count;
    }
    free(copy);
    return !problem && next < list->count ? mismatch : problem;
}

/* Lowers the slots to `tasks` in all, taking from the nodes that have the most. */
static void limit_slots(struct hostlist *list, uint32_t tasks)
{
    uint32_t level = 1; /* the lowest at which the nodes, cut off there, hold the tasks */
    uint64_t held = 0;

    for (uint32_t high = RANKS_MAX; level < high;) {
        uint32_t middle = level + (high - level) / 2;

        held = 0;
        for (uint32_t i = 0; i < list->count; i++)
            held += MIN(list->hosts[i].slots, middle);
        if (held >= tasks)
            high = middle;
        else
            level = middle + 1;
    }

    held = 0;
    for (uint32_t i = 0; i < list->count; i++)
        held += list->hosts[i].slots = MIN(list->hosts[i].slots, level);
    for (uint32_t i = list->count; i-- > 0 && held > tasks && level > 1;) {
        if (list->hosts[i].slots == level) {
            list->hosts[i].slots--;
            held--;
        }
    }
}

/* Under `-m arbitrary` the list names a node once for each task, except where Slurm has folded it.
 */
static bool take_arbitrary(struct component *component, uint32_t tasks)
{
    const char *value = take(component, "SLURM_ARBITRARY_NODELIST");
    struct hostlist *list = component->reader.list;
    struct hostlist named = {0};
    struct help_report *error = NULL;
    struct host_reader reader = {.list = &named, .error = &error, .source = ""};
    bool whole = value && hostline_read(&reader, value) && reader.slots == tasks;

    for (uint32_t i = 0; whole && i < list->count; i++) {
        uint32_t number = hostlist_find(&named, list->hosts[i].name);

        list->hosts[i].slots = number == HOST_NONE ? 0 : named.hosts[number].slots;
    }
    help_report_free(error);
    hostlist_clear(&named);
    return whole;
}

/* Works the tasks out from what was asked for and from the processors that were given. */
static bool derive_tasks(struct component *component, bool of_step)
{
    struct hostlist *list = component->reader.list;
    uint32_t tasks = of_step ? 0 : number_or(take(component, "SLURM_NTASKS"), 0);
    uint32_t per_node = number_or(take(component, "SLURM_NTASKS_PER_NODE"), 0);
    uint32_t per_task = MAX(1, number_or(take(component, "SLURM_CPUS_PER_TASK"), 1));

    if (tasks && take_arbitrary(component, tasks))
        return true;

    const char *processors = take(component, "SLURM_JOB_CPUS_PER_NODE");
    const char *problem = processors ? read_counts(list, processors) : NULL;

    if (problem)
        return hostline_refuse(&component->reader, processors, problem);
    for (uint32_t i = 0; i < list->count; i++)
        list->hosts[i].slots = per_node ? per_node : MAX(1, list->hosts[i].slots / per_task);
    if (tasks)
        limit_slots(list, tasks);
    return true;
}

/* srun puts its own step's counts in place of the job's, and `-m arbitrary` sets none. */
static bool read_tasks(struct component *component)
{
    const char *counts = take(component, "SLURM_TASKS_PER_NODE");
    const char *step_counts = get(component->environment, "SLURM_STEP_TASKS_PER_NODE");
    bool in_step =
        slurm_in_step(component->environment) && slurm_het_size(component->environment) == 0;

    if (!counts || (in_step && step_counts && strcmp(counts, step_counts) == 0))
        return derive_tasks(component, in_step);

    const char *problem = read_counts(component->reader.list, counts);

    if (problem && in_step)
        return derive_tasks(component, true);
    return !problem || hostline_refuse(&component->reader, counts, problem);
}

/* ---- The whole ---- */

/* Two components may share a node. */
static bool add_nodes(struct host_reader *reader, const struct hostlist *nodes)
{
    for (uint32_t i = 0; i < nodes->count; i++) {
        const struct host *node = &nodes->hosts[i];
        uint32_t number = hostlist_find(reader->list, node->name);

        reader->slots += node->slots;
        if (reader->slots > RANKS_MAX || (number == HOST_NONE && reader->list->count == HOSTS_MAX))
            return hostline_refuse(reader, node->name,
                                   "A job may have 262144 hosts and 16777216 slots at most.");
        if (number == HOST_NONE)
            hostlist_append(reader->list, node);
        else
            reader->list->hosts[number].slots += node->slots;
    }
    return true;
}

bool slurm_read(struct host_reader *reader, char *const *environment)
{
    bool valid = true;

    reader->source = "SLURM_JOB_NODELIST";
    for (uint32_t number = 0; valid && number < MAX(1, slurm_het_size(environment)); number++) {
        struct hostlist nodes = {0};
        struct component component = {
            {.list = &nodes, .error = reader->error}, environment, number};
        const char *names = take(&component, "SLURM_JOB_NODELIST");

        valid = !names || (hostline_read(&component.reader, names) && read_tasks(&component) &&
                           add_nodes(reader, &nodes));
        hostlist_clear(&nodes);
    }
    return valid;
}

bool slurm_holds(char *const *environment, const char *node)
{
    struct hostlist nodes = {0};
    struct help_report *error = NULL;
    bool holds = slurm_read(&(struct host_reader){.list = &nodes, .error = &error}, environment) &&
                 hostlist_find(&nodes, node) != HOST_NONE;

    help_report_free(error);
    hostlist_clear(&nodes);
    return holds;
}
