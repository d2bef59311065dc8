#include "runtime/plan/placement.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/plan/deal.h"
#include "runtime/util/memory.h"
#include "runtime/util/table.h"

struct deal_key {
    const struct hostlist *hosts;
    uint32_t ranks_per_host;
    uint32_t in_turns;
};

struct kept_deal {
    struct deal_key key;
    struct deal deal;
    uint64_t slots;
    UT_hash_handle hh;
};

static uint32_t least(uint64_t a, uint64_t b)
{
    return (uint32_t)(a < b ? a : b);
}

/* ---- What a host takes ---- */

/* The ranks that the host has processors for, each inside one object of the map_by level. */
static uint32_t count_fitting(const struct binding_policy *policy, const struct host_shape *shape)
{
    enum level unit = policy_unit(policy);
    uint32_t domains = policy->map_by > unit ? shape->objects[policy->map_by] : 1;
    uint32_t count =
        domains ? domains * (shape->objects[unit] / domains / policy->cpus_per_rank) : 0;

    /* With too few for one rank, it is the host that says what it lacks. */
    return count ? count : 1;
}

static uint32_t limit_slots(const struct plan_request *request, const struct host *host,
                            uint32_t slots, uint32_t ranks_per_host)
{
    const struct binding_policy *policy = &request->binding;
    const struct host_shape *shape = &host->shape;
    uint32_t objects = shape->objects[policy->map_by];

    if (policy->ranks_per_object)
        return least((uint64_t)policy->ranks_per_object * (objects ? objects : 1), RANKS_MAX);
    if (ranks_per_host)
        return ranks_per_host;
    if (shape->objects[LEVEL_NONE] == 0)
        return slots;

    if (policy->threads && host->slots_open)
        slots = shape->objects[LEVEL_HWTHREAD];
    return policy->cpus_per_rank > 1 ? least(slots, count_fitting(policy, shape)) : slots;
}

/* The ranks that a host takes in a round when they are spread. */
static uint32_t spread_share(const struct host *host, enum spread spread, enum level level)
{
    return spread == SPREAD_BY_OBJECT && host->shape.objects[level] ? host->shape.objects[level]
                                                                    : 1;
}

static void add_seat(struct kept_deal *kept, const struct plan_request *request,
                     const struct host *host, uint32_t slots, uint32_t rounds)
{
    uint32_t per_host = kept->key.ranks_per_host;
    uint32_t limit = host->max_slots && !kept->deal.own_counts ? host->max_slots : RANKS_MAX;
    struct seat seat = {.host = host, .share = slots};

    if (host->slots == 0 || slots == 0)
        return;
    if (!request->sequential && !request->rank_file)
        seat.share = limit_slots(request, host, slots, per_host);

    /* Nobody chose the one slot of a host that stands in for a list, so it is never a limit. */
    if (request->oversubscribe == OVERSUBSCRIBE_REFUSED && !host->stands_in)
        limit =
            least(limit, (uint64_t)rounds *
                             (per_host || request->binding.ranks_per_object ? slots : seat.share));
    if (request->sequential || request->rank_file || request->binding.ranks_per_object)
        limit = least(limit, (uint64_t)rounds * seat.share);

    kept->slots += (uint64_t)rounds * seat.share;
    seat.limits[0] = seat.limits[1] = limit;
    if (request->map_spread) {
        seat.limits[0] = least(limit, seat.share);
        seat.share = spread_share(host, request->map_spread, request->binding.map_by);
    }
    deal_add_seat(&kept->deal, &seat);
}

/* How often the turns go through the hosts in just the same way; 1 if they do not. */
static uint32_t count_rounds(const struct hostlist *hosts)
{
    const struct host_turn *turns = hosts->turns;
    size_t later = (hosts->turn_count - hosts->count) * sizeof *turns;

    if (hosts->turn_count % hosts->count || memcmp(turns, turns + hosts->count, later) != 0)
        return 1;
    return hosts->turn_count / hosts->count;
}

static void seat_turns(struct kept_deal *kept, const struct plan_request *request)
{
    const struct hostlist *hosts = kept->key.hosts;
    uint32_t rounds = count_rounds(hosts);

    for (uint32_t i = 0; i < hosts->turn_count / rounds; i++) {
        const struct host_turn *turn = &hosts->turns[i];
        const struct host *host = &hosts->hosts[turn->host];
        uint32_t slots = host->slots_given ? turn->slots : host->slots;

        add_seat(kept, request, host,
                 request->sequential || request->rank_file ? turn->mentions : slots, rounds);
    }
}

static struct kept_deal *find_deal(struct placer *placer, const struct hostlist *hosts,
                                   const struct placement *placement)
{
    const struct plan_request *request = placer->request;
    struct deal_key key;
    struct kept_deal *kept;

    memset(&key, 0, sizeof key); /* its bytes are hashed */
    key.hosts = hosts;
    key.ranks_per_host = placement->ranks_per_host;
    key.in_turns = placement->in_turns;

    HASH_FIND(hh, placer->deals, &key, sizeof key, kept);
    if (kept)
        return kept;

    kept = memory_new(1, sizeof *kept);
    kept->key = key;
    HASH_ADD(hh, placer->deals, key, sizeof key, kept);

    bool in_turns = placement->in_turns && hosts->turn_count > 0;

    kept->deal =
        (struct deal){.placed = &placer->plan->hosts, .own_counts = in_turns, .books = true};
    if (in_turns)
        seat_turns(kept, request);
    for (uint32_t i = 0; !in_turns && i < hosts->count; i++)
        add_seat(kept, request, &hosts->hosts[i], hosts->hosts[i].slots, 1);
    return kept;
}

/* ---- Numbering the ranks in another order than they were dealt in ---- */

static int compare_numbers(const void *left, const void *right)
{
    uint32_t a = *(const uint32_t *)left;
    uint32_t b = *(const uint32_t *)right;

    return (a > b) - (a < b);
}

/* The map's hosts in rising order, with repeats. */
static uint32_t *list_hosts(const struct rankmap *map, size_t *count)
{
    uint32_t *hosts = NULL;

    *count = 0;
    for (const struct rank_stage *stage = map->stages; stage < map->stages + map->stage_count;
         stage++) {
        for (const struct rank_run *run = stage->runs; run < stage->runs + stage->run_count;
             run++) {
            for (uint32_t i = 0; i < run->hosts; i++) {
                hosts = memory_grow(hosts, *count, sizeof *hosts);
                hosts[(*count)++] = run->first_host + i;
            }
        }
    }
    if (hosts)
        qsort(hosts, *count, sizeof *hosts, compare_numbers);
    return hosts;
}

/* Each host keeps as many ranks as `dealt` gave it. */
static void renumber(struct placer *placer, const struct rankmap *dealt, uint32_t app)
{
    const struct plan_request *request = placer->request;
    struct plan *plan = placer->plan;
    struct deal deal = {.placed = &plan->hosts, .own_counts = true};
    size_t count;
    uint32_t *hosts = list_hosts(dealt, &count);

    for (size_t i = 0; i < count; i++) {
        if (i > 0 && hosts[i] == hosts[i - 1])
            continue;

        const struct host *host = &plan->hosts.hosts[hosts[i]];
        uint32_t ranks = rankmap_local_size(dealt, hosts[i]);
        uint32_t share = request->rank_spread
                             ? spread_share(host, request->rank_spread, request->binding.rank_by)
                             : ranks;

        deal_add_seat(&deal,
                      &(struct seat){.host = host, .share = share, .limits = {ranks, ranks}});
    }

    deal_ranks(&deal, &plan->map, app, dealt->size);
    deal_clear(&deal);
    free(hosts);
}

/* ---- One program ---- */

static bool refuse_size(uint64_t count, uint32_t limit, const char *things,
                        struct help_report **error)
{
    *error = help_report("job-too-large", HELP_ARGS("count", HELP_NUMBER(count), "things", things,
                                                    "limit", HELP_NUMBER(limit)));
    return false;
}

bool placer_add(struct placer *placer, const struct hostlist *hosts,
                const struct placement *placement, struct help_report **error)
{
    struct plan *plan = placer->plan;
    const struct plan_request *request = placer->request;
    struct app *app = &plan->apps[placement->app];
    struct kept_deal *kept = find_deal(placer, hosts, placement);
    uint64_t ranks = placement->ranks ? placement->ranks : kept->slots;
    bool renumbered = request->rank_spread != request->map_spread ||
                      (request->rank_spread == SPREAD_BY_OBJECT &&
                       request->binding.rank_by != request->binding.map_by);
    struct rankmap dealt = {0};

    if (plan->map.size + ranks > RANKS_MAX)
        return refuse_size(plan->map.size + ranks, RANKS_MAX, "ranks", error);

    app->first_rank = plan->map.size;
    app->ranks = (uint32_t)ranks;

    uint32_t left =
        deal_ranks(&kept->deal, renumbered ? &dealt : &plan->map, placement->app, app->ranks);

    if (dealt.size > 0)
        renumber(placer, &dealt, placement->app);
    rankmap_clear(&dealt);

    if (left > 0) {
        *error = help_report("too-few-slots",
                             HELP_ARGS("program", app->arguments.items[0], "ranks",
                                       HELP_NUMBER(ranks), "room", HELP_NUMBER(ranks - left)));
        return false;
    }
    return plan->hosts.count <= HOSTS_MAX ||
           refuse_size(plan->hosts.count, HOSTS_MAX, "hosts", error);
}

static void free_deal(struct kept_deal *kept)
{
    deal_clear(&kept->deal);
    free(kept);
}

void placer_clear(struct placer *placer)
{
    TABLE_CLEAR(placer->deals, free_deal);
}
