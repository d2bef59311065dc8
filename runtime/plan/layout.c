#include "runtime/plan/layout.h"

#include <assert.h>
#include <stdlib.h>

#include "runtime/util/memory.h"

/* Consecutive units that lie in one object of the map_by level. */
struct domain {
    uint32_t first;
    uint32_t count;
    uint32_t taken;
};

/* One rank's processors, and what decides its place among the local ranks. */
struct portion {
    struct cpus cpus;
    uint32_t first_processor;
    uint32_t keys[3];
};

struct layout {
    const struct topology *topology;
    const struct binding_policy *policy;
    uint32_t width; /* units a rank */
    enum level unit_level;
    enum level domain_level; /* LEVEL_NONE: the whole host is one domain */
    uint32_t *units;         /* each as the position of its first processor */
    uint32_t unit_count;
    struct domain *domains;
    uint32_t domain_count;
    uint32_t turn; /* the domain to try next */
};

static bool has_counts(const struct binding_policy *policy)
{
    return (policy->bind_count || policy->map_count) && !policy->cpus_per_rank &&
           !policy->ranks_per_object;
}

static void choose_levels(struct layout *layout)
{
    const struct binding_policy *policy = layout->policy;
    enum level map_by = policy->map_by ? policy->map_by : policy->bind_to;
    uint32_t width = policy->cpus_per_rank;

    layout->unit_level = policy_unit(policy);
    if (has_counts(policy))
        layout->unit_level = policy->bind_to < map_by ? policy->bind_to : map_by;
    else if (!width && policy->bind_to > layout->unit_level && policy->bind_to < map_by)
        layout->unit_level = policy->bind_to;
    if (!width && policy->bind_to <= layout->unit_level)
        width = policy->bind_count;

    layout->width = width ? width : 1;
    if (map_by > layout->unit_level || policy->ranks_per_object || has_counts(policy))
        layout->domain_level = map_by;
}

/* Returns the number of units in the largest domain. */
static uint32_t find_domains(struct layout *layout)
{
    const struct topology *topology = layout->topology;
    uint32_t largest = 0;

    layout->units = memory_new(topology->processor_count, sizeof *layout->units);
    layout->domains = memory_new(topology->processor_count, sizeof *layout->domains);

    for (uint32_t i = 0; i < topology->processor_count; i++) {
        if (topology_starts(topology, i, layout->domain_level))
            layout->domains[layout->domain_count++].first = layout->unit_count;
        else if (!topology_starts(topology, i, layout->unit_level))
            continue;

        uint32_t count = ++layout->domains[layout->domain_count - 1].count;

        largest = count > largest ? count : largest;
        layout->units[layout->unit_count++] = i;
    }
    return largest;
}

static uint32_t object_of(const struct layout *layout, uint32_t unit, enum level level)
{
    return layout->topology->processors[layout->units[unit]].within[level];
}

/* Adds every processor that shares an object of the bind level with the unit. */
static void add_unit(const struct layout *layout, uint32_t unit, struct portion *portion)
{
    const struct processor *processors = layout->topology->processors;
    enum level level = layout->policy->bind_to;

    if (CPU_COUNT_S(sizeof portion->cpus, portion->cpus.sets) == 0)
        portion->first_processor = layout->units[unit];
    for (uint32_t i = 0; i < layout->topology->processor_count; i++) {
        if (processors[i].within[level] == object_of(layout, unit, level))
            CPU_SET_S(processors[i].cpu, sizeof portion->cpus, portion->cpus.sets);
    }
}

/* ---- The three ways to deal ---- */

static struct domain *next_domain_with_room(struct layout *layout)
{
    for (uint32_t tried = 0; tried < layout->domain_count; tried++) {
        struct domain *domain = &layout->domains[layout->turn];

        layout->turn = (layout->turn + 1) % layout->domain_count;
        if (domain->count - domain->taken >= layout->width)
            return domain;
    }
    return NULL;
}

static void place_in_turn(struct layout *layout, struct portion *portion)
{
    struct domain *domain;

    while (!(domain = next_domain_with_room(layout))) {
        for (uint32_t i = 0; i < layout->domain_count; i++)
            layout->domains[i].taken = 0;
        layout->turn = 0;
    }

    for (uint32_t i = 0; i < layout->width; i++)
        add_unit(layout, domain->first + domain->taken++, portion);
}

static void place_by_pattern(struct layout *layout, uint32_t rank, struct portion *portion)
{
    struct domain *domain =
        &layout->domains[rank / layout->policy->ranks_per_object % layout->domain_count];

    for (uint32_t i = 0; i < layout->width; i++)
        add_unit(layout, domain->first + domain->taken++ % domain->count, portion);
}

/* A rank's group is the next map_count domains, going round. Each time that a group comes up, it
 * gives its next bind_count objects. */
static void place_by_counts(struct layout *layout, uint32_t rank, struct portion *portion)
{
    const struct binding_policy *policy = layout->policy;
    uint32_t objects = policy->bind_count ? policy->bind_count : 1;
    uint32_t domains = policy->map_count ? policy->map_count : policy->map_by ? 1 : objects;
    struct domain *first = &layout->domains[(uint64_t)rank * domains % layout->domain_count];
    uint32_t size = 0;

    for (uint32_t i = 0; i < domains && i < layout->domain_count; i++)
        size += layout->domains[(first - layout->domains + i) % layout->domain_count].count;
    for (uint32_t i = 0; size > 0 && i < objects; i++)
        add_unit(layout, (first->first + first->taken++ % size) % layout->unit_count, portion);
}

/* ---- From the order of the deal to that of the ranks ---- */

static int compare_portions(const void *left, const void *right)
{
    const uint32_t *a = ((const struct portion *)left)->keys;
    const uint32_t *b = ((const struct portion *)right)->keys;
    int i = a[0] != b[0] ? 0 : a[1] != b[1] ? 1 : 2;

    return (a[i] > b[i]) - (a[i] < b[i]);
}

static void rank_portions(const struct layout *layout, struct portion *portions, uint32_t count)
{
    const struct binding_policy *policy = layout->policy;
    uint32_t *seen = memory_new(CPUS_MAX, sizeof *seen);

    for (uint32_t i = 0; i < count; i++) {
        const struct processor *first = &layout->topology->processors[portions[i].first_processor];
        uint32_t object = first->within[policy->rank_by] % CPUS_MAX;

        portions[i].keys[0] = policy->rank_fill ? 0 : seen[object]++;
        portions[i].keys[1] = object;
        portions[i].keys[2] = i;
    }
    qsort(portions, count, sizeof *portions, compare_portions);
    free(seen);
}

static struct cpus *deal(struct layout *layout, uint32_t count)
{
    assert(layout->domain_count > 0); /* a topology has a processor */

    struct portion *portions = memory_new(count, sizeof *portions);
    struct cpus *ranks = memory_new(count, sizeof *ranks);

    for (uint32_t i = 0; i < count; i++) {
        if (layout->policy->ranks_per_object)
            place_by_pattern(layout, i, &portions[i]);
        else if (has_counts(layout->policy))
            place_by_counts(layout, i, &portions[i]);
        else
            place_in_turn(layout, &portions[i]);
    }

    if (layout->policy->rank_by)
        rank_portions(layout, portions, count);
    for (uint32_t i = 0; i < count; i++)
        ranks[i] = portions[i].cpus;
    free(portions);
    return ranks;
}

/* ---- What the host must have ---- */

static bool has_levels(const struct topology *topology, const struct binding_policy *policy,
                       const char *host, struct help_report **error)
{
    const enum level levels[] = {policy->map_by, policy->bind_to, policy->rank_by};

    for (size_t i = 0; i < sizeof levels / sizeof *levels; i++) {
        if (topology_count(topology, levels[i]) == 0) {
            *error = help_report("level-absent",
                                 HELP_ARGS("host", host, "objects", policy_level_name(levels[i])));
            return false;
        }
    }
    return true;
}

static bool has_room(const struct layout *layout, uint32_t largest, const char *host,
                     struct help_report **error)
{
    const struct binding_policy *policy = layout->policy;
    bool whole_host = has_counts(policy) || layout->domain_level == LEVEL_NONE;
    uint32_t room = whole_host ? layout->unit_count : largest;
    uint32_t ranks = policy->ranks_per_object && layout->width > 1 ? policy->ranks_per_object : 1;

    /* A pattern fills every domain alike, so the smallest counts. */
    for (uint32_t i = 0; policy->ranks_per_object && i < layout->domain_count; i++)
        room = layout->domains[i].count < room ? layout->domains[i].count : room;
    if ((uint64_t)ranks * layout->width <= room)
        return true;

    char *who =
        ranks > 1 ? memory_format("each of %s ranks", HELP_NUMBER(ranks)) : memory_copy("a rank");
    char *place = whole_host
                      ? memory_copy("the host")
                      : memory_format("one of the %s", policy_level_name(layout->domain_level));

    *error = help_report("too-few-processors",
                         HELP_ARGS("host", host, "who", who, "wanted", HELP_NUMBER(layout->width),
                                   "units", policy_level_name(layout->unit_level), "place", place,
                                   "count", HELP_NUMBER(room)));
    free(place);
    free(who);
    return false;
}

struct cpus *layout_ranks(const struct topology *topology, const struct binding_policy *policy,
                          uint32_t count, const char *host, struct help_report **error)
{
    struct layout layout = {.topology = topology, .policy = policy};
    struct cpus *ranks = NULL;

    if (!has_levels(topology, policy, host, error))
        return NULL;

    choose_levels(&layout);
    if (has_room(&layout, find_domains(&layout), host, error))
        ranks = deal(&layout, count);

    free(layout.domains);
    free(layout.units);
    return ranks;
}
