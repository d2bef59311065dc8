#include "runtime/plan/layout.h"

#include <stdlib.h>

#include "runtime/util/memory.h"

/* Consecutive units that lie in one object of the map_by level. */
struct domain {
    uint32_t first;
    uint32_t count;
    uint32_t taken;
};

struct layout {
    const struct topology *topology;
    uint32_t width; /* units a rank */
    enum level unit_level;
    enum level domain_level; /* LEVEL_NONE: the whole host is one domain */
    enum level bind_level;
    uint32_t *units; /* each as the position of its first processor */
    uint32_t unit_count;
    struct domain *domains;
    uint32_t domain_count;
    uint32_t turn; /* the domain to try next */
};

static void choose_levels(struct layout *layout, const struct binding_request *request)
{
    enum level map_by = request->map_by ? request->map_by : request->bind_to;
    bool threads = request->bind_to == LEVEL_HWTHREAD || map_by == LEVEL_HWTHREAD;

    layout->width = request->cpus_per_rank ? request->cpus_per_rank : 1;
    layout->unit_level = threads ? LEVEL_HWTHREAD : LEVEL_CORE;
    layout->domain_level = map_by > layout->unit_level ? map_by : LEVEL_NONE;
    layout->bind_level = request->bind_to;
}

static bool starts_object(const struct topology *topology, uint32_t position, enum level level)
{
    const struct processor *processor = &topology->processors[position];

    return position == 0 || processor->within[level] != processor[-1].within[level];
}

/* Returns the number of units in the largest domain. */
static uint32_t find_domains(struct layout *layout)
{
    const struct topology *topology = layout->topology;
    uint32_t largest = 0;

    layout->units = memory_new(topology->processor_count, sizeof *layout->units);
    layout->domains = memory_new(topology->processor_count, sizeof *layout->domains);

    for (uint32_t i = 0; i < topology->processor_count; i++) {
        if (!starts_object(topology, i, layout->unit_level))
            continue;
        if (starts_object(topology, i, layout->domain_level))
            layout->domains[layout->domain_count++].first = layout->unit_count;

        uint32_t count = ++layout->domains[layout->domain_count - 1].count;

        largest = count > largest ? count : largest;
        layout->units[layout->unit_count++] = i;
    }
    return largest;
}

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

/* Adds every processor that shares an object of the bind level with the unit. */
static void add_unit(const struct layout *layout, uint32_t unit, struct cpus *cpus)
{
    const struct processor *processors = layout->topology->processors;
    uint32_t object = processors[layout->units[unit]].within[layout->bind_level];

    for (uint32_t i = 0; i < layout->topology->processor_count; i++) {
        if (processors[i].within[layout->bind_level] == object)
            CPU_SET_S(processors[i].cpu, sizeof *cpus, cpus->sets);
    }
}

static void place_rank(struct layout *layout, struct cpus *cpus)
{
    struct domain *domain;

    while (!(domain = next_domain_with_room(layout))) {
        for (uint32_t i = 0; i < layout->domain_count; i++)
            layout->domains[i].taken = 0;
        layout->turn = 0;
    }

    for (uint32_t i = 0; i < layout->width; i++)
        add_unit(layout, domain->first + domain->taken++, cpus);
}

struct cpus *layout_ranks(const struct topology *topology, const struct binding_request *request,
                          uint32_t count, const char *host, struct help_report **error)
{
    static const char *const places[] = {
        [LEVEL_NONE] = "the host",
        [LEVEL_CORE] = "the largest core",
        [LEVEL_NUMA] = "the largest NUMA node",
        [LEVEL_PACKAGE] = "the largest package",
    };
    struct layout layout = {.topology = topology};
    struct cpus *ranks = NULL;

    choose_levels(&layout, request);

    uint32_t largest = find_domains(&layout);

    if (largest >= layout.width) {
        ranks = memory_new(count, sizeof *ranks);
        for (uint32_t i = 0; i < count; i++)
            place_rank(&layout, &ranks[i]);
    } else {
        const char *units = layout.unit_level == LEVEL_CORE ? "cores" : "hardware threads";

        *error = help_report("too-few-processors",
                             HELP_ARGS("host", host, "wanted", HELP_NUMBER(layout.width), "units",
                                       units, "place", places[layout.domain_level], "count",
                                       HELP_NUMBER(largest)));
    }

    free(layout.domains);
    free(layout.units);
    return ranks;
}
