#include "runtime/manager/resources.h"

#include <stdlib.h>
#include <sys/param.h>

#include "runtime/plan/binding.h"
#include "runtime/util/memory.h"

/* Goes through a set's hosts in their order. */
struct cursor {
    const struct host_set *set;
    size_t span;
    int offset;
};

/* One try at fitting a job. */
struct fitting {
    struct resources *resources;
    const struct job_wish *wish;
    enum occupancy occupancy;
    bool avoiding;
    struct allocation *allocation;
    uint32_t gpus_per_rank;
};

static int next_host(struct cursor *cursor)
{
    if (cursor->span == cursor->set->count)
        return -1;

    struct span span = cursor->set->spans[cursor->span];
    int host = span.first + cursor->offset++;

    if (cursor->offset == span.count)
        *cursor = (struct cursor){cursor->set, cursor->span + 1, 0};
    return host;
}

static uint32_t slots_of(const struct resources *resources, int host)
{
    return resources->list.hosts[host].slots;
}

void resources_init(struct resources *resources, const struct hostlist *list)
{
    *resources = (struct resources){.hosts = memory_new(list->count, sizeof *resources->hosts),
                                    .reservation = 1};
    for (uint32_t i = 0; i < list->count; i++) {
        hostlist_append(&resources->list, &list->hosts[i]);
        resources->hosts[i] = (struct resource){
            .daemon = DAEMON_NONE, .free = list->hosts[i].slots, .ranks_max = RANKS_ASSUMED};
        resources->free += list->hosts[i].slots;
    }
}

void resources_clear(struct resources *resources)
{
    for (uint32_t i = 0; i < resources->list.count; i++)
        free(resources->hosts[i].taken);
    free(resources->hosts);
    hostlist_clear(&resources->list);
}

void resources_lose(struct resources *resources, int host)
{
    if (!resources->hosts[host].lost)
        resources->free -= resources->hosts[host].free;
    resources->hosts[host].lost = true;
}

uint64_t resources_capacity(const struct resources *resources, const struct host_set *hosts)
{
    struct cursor cursor = {.set = hosts};
    uint64_t slots = 0;

    for (int host; (host = next_host(&cursor)) >= 0;)
        slots += resources->hosts[host].lost ? 0 : slots_of(resources, host);
    return slots;
}

void resources_reserve(struct resources *resources, const struct host_set *hosts)
{
    struct cursor cursor = {.set = hosts};

    for (int host; (host = next_host(&cursor)) >= 0;)
        resources->hosts[host].reserved = resources->reservation;
}

void resources_end_reservations(struct resources *resources)
{
    resources->reservation++;
}

/* ---- Choosing ---- */

static bool is_open(const struct fitting *fitting, int host)
{
    const struct resource *resource = &fitting->resources->hosts[host];

    return !resource->lost && resource->position == 0 &&
           (fitting->occupancy == AS_IF_IDLE ||
            (!resource->starting && resource->reserved != fitting->resources->reservation)) &&
           !(fitting->avoiding && host_set_holds(&fitting->wish->avoided, host));
}

static uint32_t room_on(const struct fitting *fitting, int host)
{
    return fitting->occupancy == AS_IF_IDLE ? slots_of(fitting->resources, host)
                                            : fitting->resources->hosts[host].free;
}

/* They are known once a client has had the hosts surveyed. */
static uint32_t gpus_of(const struct resources *resources, int host)
{
    return MIN(resources->list.hosts[host].shape.gpus, SHARED_GPUS_MAX);
}

/* The ranks that the host has free GPUs for. */
static uint32_t gpu_room_on(const struct fitting *fitting, int host)
{
    uint64_t taken =
        fitting->occupancy == AS_IF_IDLE ? 0 : fitting->resources->hosts[host].gpus_taken;
    uint32_t gpus = gpus_of(fitting->resources, host);

    if (fitting->gpus_per_rank == 0)
        return UINT32_MAX;
    return (uint32_t)__builtin_popcountll(~taken & ((1ULL << gpus) - 1)) / fitting->gpus_per_rank;
}

/* A job that has the host to itself is judged by its shell, which can say what limit it needs. */
static uint32_t descriptor_room_on(const struct fitting *fitting, int host)
{
    const struct resource *resource = &fitting->resources->hosts[host];

    if (fitting->occupancy == AS_IF_IDLE || resource->ranks == 0 ||
        fitting->wish->slots_per_rank == 0)
        return UINT32_MAX;
    return resource->ranks_max - MIN(resource->ranks, resource->ranks_max);
}

static uint32_t rank_room_on(const struct fitting *fitting, int host)
{
    return MIN(gpu_room_on(fitting, host), descriptor_room_on(fitting, host));
}

static struct allotment *add_allotment(struct allocation *allocation, int host, uint32_t ranks)
{
    allocation->hosts =
        memory_grow(allocation->hosts, allocation->count, sizeof *allocation->hosts);
    allocation->hosts[allocation->count] = (struct allotment){.host = host, .ranks = ranks};
    return &allocation->hosts[allocation->count++];
}

static void settle(struct resources *resources, const struct allocation *allocation,
                   struct allotment *allotment, int host, uint32_t slot_count)
{
    allotment->host = host;
    allotment->slot_count = slot_count;
    resources->hosts[host].position = (uint32_t)(allotment - allocation->hosts) + 1;
}

static void forget_positions(struct resources *resources, const struct allocation *allocation)
{
    for (uint32_t i = 0; i < allocation->count; i++) {
        if (allocation->hosts[i].host >= 0)
            resources->hosts[allocation->hosts[i].host].position = 0;
    }
}

static bool fit_slots(const struct fitting *fitting, uint32_t ranks)
{
    struct cursor cursor = {.set = &fitting->wish->candidates};
    uint32_t each = (uint32_t)fitting->wish->slots_per_rank;

    for (int host; ranks > 0 && (host = next_host(&cursor)) >= 0;) {
        uint32_t here = MIN(MIN(ranks, rank_room_on(fitting, host)), room_on(fitting, host) / each);

        if (here > 0 && is_open(fitting, host)) {
            settle(fitting->resources, fitting->allocation,
                   add_allotment(fitting->allocation, host, here), host, here * each);
            ranks -= here;
        }
    }
    fitting->allocation->dealt = true;
    return ranks == 0;
}

/* A job that oversubscribes takes all of a host, but leaves its own only for one as large. */
static bool try_host(const struct fitting *fitting, struct allotment *allotment, int own, int host)
{
    const struct resources *resources = fitting->resources;
    uint64_t needed = (uint64_t)allotment->ranks * (uint64_t)fitting->wish->slots_per_rank;

    if (fitting->wish->oversubscribe)
        needed = MIN(needed, slots_of(resources, resources->hosts[own].lost ? host : own));
    if (!is_open(fitting, host) || needed > room_on(fitting, host) ||
        allotment->ranks > rank_room_on(fitting, host))
        return false;

    settle(fitting->resources, fitting->allocation, allotment, host, (uint32_t)needed);
    return true;
}

static bool find_host(const struct fitting *fitting, struct allotment *allotment, int own,
                      struct cursor *cursor)
{
    for (int host; (host = next_host(cursor)) >= 0;) {
        if (try_host(fitting, allotment, own, host))
            return true;
    }
    return false;
}

/* Equal demands go on from where the last one found its host, so that the search stays linear. */
static bool move_hosts(const struct fitting *fitting, const int *own)
{
    const struct job_wish *wish = fitting->wish;
    struct cursor spares = {.set = &wish->spares};
    struct cursor others = {.set = &wish->candidates};
    uint32_t last_ranks = 0;

    for (uint32_t i = 0; i < fitting->allocation->count; i++) {
        struct allotment *allotment = &fitting->allocation->hosts[i];
        bool lost = fitting->resources->hosts[own[i]].lost;

        if (allotment->host >= 0)
            continue;
        if (wish->freedom == FREEDOM_NONE && !(lost && wish->spares.count > 0))
            return false;

        if (allotment->ranks != last_ranks) {
            spares = (struct cursor){.set = &wish->spares};
            others = (struct cursor){.set = &wish->candidates};
        }
        last_ranks = allotment->ranks;
        if (!(lost && find_host(fitting, allotment, own[i], &spares)) &&
            !(wish->freedom != FREEDOM_NONE && find_host(fitting, allotment, own[i], &others)))
            return false;
    }
    return true;
}

/* Each of the plan's hosts stays if it can. */
static bool fit_hosts(const struct fitting *fitting, const struct plan *plan)
{
    int *own = memory_new(plan->names.count, sizeof *own);
    char name[HOST_NAME_SIZE];
    bool known = true;

    for (uint32_t i = 0; known && i < plan->names.count; i++) {
        uint32_t host =
            hostlist_find(&fitting->resources->list, hostnames_get(&plan->names, i, name));

        known = host != HOST_NONE;
        own[i] = (int)host;
        if (known)
            try_host(fitting,
                     add_allotment(fitting->allocation, -1, rankmap_local_size(&plan->map, i)),
                     own[i], own[i]);
    }

    bool fits = known && move_hosts(fitting, own);

    free(own);
    return fits;
}

static bool try_fitting(const struct fitting *fitting, const struct plan *plan)
{
    bool fits = fitting->wish->freedom == FREEDOM_SLOTS ? fit_slots(fitting, plan->map.size)
                                                        : fit_hosts(fitting, plan);

    forget_positions(fitting->resources, fitting->allocation);
    if (!fits)
        resources_release(fitting->resources, fitting->allocation);
    return fits;
}

bool resources_fit(struct resources *resources, struct plan *plan, const struct job_wish *wish,
                   enum occupancy occupancy, struct allocation *allocation)
{
    struct fitting fitting = {resources,  wish,
                              AS_IF_IDLE, wish->avoided.count > 0,
                              allocation, resources->shares_gpus ? plan->binding.gpus_per_rank : 0};

    if (fitting.avoiding) {
        fitting.avoiding = try_fitting(&fitting, plan);
        resources_release(resources, allocation);
    }
    fitting.occupancy = occupancy;
    return try_fitting(&fitting, plan);
}

/* ---- Taking ---- */

static void take_slots(struct resources *resources, struct allotment *allotment)
{
    struct resource *resource = &resources->hosts[allotment->host];

    if (!resource->taken)
        resource->taken = memory_new(slots_of(resources, allotment->host) + 1, sizeof(bool));
    allotment->slots = memory_new(allotment->slot_count + 1, sizeof *allotment->slots);

    for (uint32_t slot = 0, found = 0; found < allotment->slot_count; slot++) {
        if (!resource->taken[slot])
            allotment->slots[found++] = slot;
        resource->taken[slot] = true;
    }
    resource->ranks += MIN(allotment->ranks, allotment->slot_count);
    resource->free -= allotment->slot_count;
    resources->free -= allotment->slot_count;
}

static void take_gpus(struct resources *resources, struct allotment *allotment, uint64_t count)
{
    struct resource *resource = &resources->hosts[allotment->host];

    for (uint32_t gpu = 0; count > 0 && gpu < gpus_of(resources, allotment->host); gpu++) {
        if (!(resource->gpus_taken >> gpu & 1)) {
            allotment->gpus |= 1ULL << gpu;
            count--;
        }
    }
    resource->gpus_taken |= allotment->gpus;
}

/* Adds a program's ranks to the map: `ranks[i]` of them, in a row, on the job's host i. */
static void add_stage(struct plan *plan, uint32_t app, const uint32_t *ranks, uint32_t host_count)
{
    struct rank_run *runs = memory_new(host_count, sizeof *runs);
    uint32_t count = 0;

    for (uint32_t host = 0; host < host_count; host++) {
        struct rank_run *last = count ? &runs[count - 1] : NULL;

        if (last && last->each == ranks[host] && last->first_host + last->hosts == host)
            last->hosts++;
        else if (ranks[host] > 0)
            runs[count++] = (struct rank_run){host, 1, ranks[host]};
    }
    plan->apps[app].first_rank = plan->map.size;
    rankmap_add(&plan->map, app, plan->apps[app].ranks, runs, count);
    free(runs);
}

static void deal_programs(struct plan *plan, const struct allocation *allocation)
{
    uint32_t host = 0;
    uint32_t used = 0;

    rankmap_clear(&plan->map);
    for (uint32_t app = 0; app < plan->app_count; app++) {
        uint32_t *ranks = memory_new(allocation->count, sizeof *ranks);

        for (uint32_t left = plan->apps[app].ranks; left > 0;) {
            ranks[host] = MIN(left, allocation->hosts[host].ranks - used);
            left -= ranks[host];
            used += ranks[host];
            if (used == allocation->hosts[host].ranks) {
                host++;
                used = 0;
            }
        }
        add_stage(plan, app, ranks, allocation->count);
        free(ranks);
    }
}

void resources_take(struct resources *resources, struct plan *plan, struct allocation *allocation)
{
    if (allocation->dealt)
        deal_programs(plan, allocation);

    hostnames_clear(&plan->names);
    for (uint32_t i = 0; i < allocation->count; i++) {
        take_slots(resources, &allocation->hosts[i]);
        take_gpus(resources, &allocation->hosts[i],
                  (uint64_t)allocation->hosts[i].ranks * plan->binding.gpus_per_rank);
        hostnames_add(&plan->names, resources->list.hosts[allocation->hosts[i].host].name, 1);
    }
}

void resources_release(struct resources *resources, struct allocation *allocation)
{
    for (uint32_t i = 0; i < allocation->count; i++) {
        const struct allotment *allotment = &allocation->hosts[i];

        if (!allotment->slots)
            continue;

        struct resource *resource = &resources->hosts[allotment->host];

        for (uint32_t slot = 0; slot < allotment->slot_count; slot++)
            resource->taken[allotment->slots[slot]] = false;
        resource->gpus_taken &= ~allotment->gpus;
        resource->ranks -= MIN(allotment->ranks, allotment->slot_count);
        resource->free += allotment->slot_count;
        resources->free += resource->lost ? 0 : allotment->slot_count;
        free(allotment->slots);
    }
    free(allocation->hosts);
    *allocation = (struct allocation){0};
}

/* ---- Spawned jobs ---- */

/* Gives a host as many of the ranks as it has free slots for, or with `crowding` one in any case.
 */
static uint32_t add_ranks(struct resources *resources, struct allocation *allocation, int host,
                          uint32_t wanted, bool crowding)
{
    const struct resource *resource = &resources->hosts[host];
    const struct host *limits = &resources->list.hosts[host];
    struct allotment *allotment =
        resource->position ? &allocation->hosts[resource->position - 1] : NULL;
    uint32_t present = limits->slots - resource->free + (allotment ? allotment->ranks : 0);
    uint32_t room = crowding ? !limits->max_slots || present < limits->max_slots
                             : resource->free - (allotment ? allotment->slot_count : 0);
    uint32_t ranks = resource->lost ? 0 : MIN(wanted, room);

    if (ranks == 0)
        return 0;
    if (!allotment)
        allotment = add_allotment(allocation, host, 0);
    allotment->ranks += ranks;
    settle(resources, allocation, allotment, host, allotment->slot_count + (crowding ? 0 : ranks));
    return ranks;
}

/* Gives a host all of the ranks that its limits allow, in free slots as far as it has them. */
static uint32_t impose_ranks(struct resources *resources, struct allocation *allocation, int host,
                             uint32_t wanted, bool may_crowd)
{
    uint32_t ranks = add_ranks(resources, allocation, host, wanted, false);

    while (may_crowd && ranks < wanted && add_ranks(resources, allocation, host, 1, true))
        ranks++;
    return ranks;
}

static bool place_program(struct resources *resources, struct plan *plan, uint32_t app,
                          const struct spawn_hosts *hosts, struct allocation *allocation)
{
    uint32_t *ranks = memory_new(resources->list.count, sizeof *ranks);
    uint32_t left = plan->apps[app].ranks;
    bool may_crowd = !plan->keeps_to_slots;

    for (bool crowding = false, stuck = false; left > 0 && !stuck;) {
        struct cursor cursor = {.set = &hosts->set};
        const uint32_t *count = hosts->counts;
        uint32_t before = left;

        for (int host; left > 0 && (host = next_host(&cursor)) >= 0;) {
            uint32_t wanted = hosts->turn ? hosts->turn : count ? *count++ : left;
            uint32_t added =
                count ? impose_ranks(resources, allocation, host, MIN(wanted, left), may_crowd)
                      : add_ranks(resources, allocation, host, MIN(wanted, left), crowding);

            if (added > 0)
                ranks[resources->hosts[host].position - 1] += added;
            left -= added;
        }
        stuck = left == before && (crowding || !may_crowd);
        crowding |= left == before;
    }
    if (left == 0)
        add_stage(plan, app, ranks, allocation->count);
    free(ranks);
    return left == 0;
}

bool resources_take_now(struct resources *resources, struct plan *plan,
                        const struct spawn_hosts *hosts, struct allocation *allocation)
{
    bool placed = plan->app_count > 0;

    for (uint32_t app = 0; placed && app < plan->app_count; app++) {
        uint32_t ranks = plan->apps[app].ranks;

        placed = ranks > 0 && ranks <= RANKS_MAX - plan->map.size &&
                 place_program(resources, plan, app, &hosts[app], allocation);
    }

    forget_positions(resources, allocation);
    if (placed)
        resources_take(resources, plan, allocation);
    else
        resources_release(resources, allocation);
    return placed;
}
