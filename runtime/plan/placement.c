#include "runtime/plan/placement.h"

#include <assert.h>
#include <stdlib.h>

#include "runtime/util/memory.h"

/* A host's place in the deal. */
struct seat {
    const struct host *host;
    uint32_t number; /* in the plan; HOST_NONE until it gets a rank */
    uint32_t placed; /* ranks so far, of all programs */
    uint32_t slots;
    uint32_t share; /* of a whole round */
    uint32_t limit;
    uint32_t each; /* in the stage that is being made */
};

struct deal {
    struct plan *plan;
    const struct placement *placement;
    uint32_t left; /* ranks */
    struct seat *seats;
    uint32_t seat_count;
    struct seat **open; /* those below their limit */
    uint32_t open_count;
};

static uint32_t least(uint64_t a, uint64_t b)
{
    return (uint32_t)(a < b ? a : b);
}

static void append_run(struct rank_run *runs, uint32_t *count, uint32_t host, uint32_t each)
{
    struct rank_run *last = &runs[*count ? *count - 1 : 0];

    if (*count > 0 && last->each == each && last->first_host + last->hosts == host)
        last->hosts++;
    else
        runs[(*count)++] = (struct rank_run){host, 1, each};
}

/* Books a stage's ranks to the first `served` open seats. Its last round may be cut short. */
static void count_placed(struct deal *deal, uint32_t served, uint32_t ranks, uint32_t round)
{
    uint32_t rest = ranks % round;

    for (uint32_t i = 0; i < served; i++) {
        struct seat *seat = deal->open[i];
        uint32_t of_rest = least(seat->each, rest);

        if (seat->each == 0)
            continue;
        rest -= of_rest;
        seat->placed += ranks / round * seat->each + of_rest;
        deal->plan->hosts.hosts[seat->number].placed = seat->placed;
    }
}

/* Gives every open seat its `each`, `rounds` times over or until the ranks run out. */
static void add_stage(struct deal *deal, uint32_t rounds)
{
    struct rank_run *runs = memory_new(least(deal->open_count, deal->left), sizeof *runs);
    uint32_t run_count = 0;
    uint32_t round = 0;
    uint32_t served = 0;

    while (served < deal->open_count && round < deal->left) {
        struct seat *seat = deal->open[served++];

        seat->each = least(seat->each, deal->left - round);
        if (seat->each == 0)
            continue;
        if (seat->number == HOST_NONE)
            seat->number = hostlist_append(&deal->plan->hosts, seat->host);

        append_run(runs, &run_count, seat->number, seat->each);
        round += seat->each;
    }
    assert(round > 0);

    uint32_t ranks = least((uint64_t)round * rounds, deal->left);

    count_placed(deal, served, ranks, round);
    rankmap_add(&deal->plan->map, deal->placement->app, ranks, runs, run_count);
    deal->left -= ranks;
    free(runs);
}

/* Drops the seats that are full, and says whether there is more to deal. */
static bool goes_on(struct deal *deal)
{
    uint32_t kept = 0;

    for (uint32_t i = 0; i < deal->open_count; i++) {
        if (deal->open[i]->placed < deal->open[i]->limit)
            deal->open[kept++] = deal->open[i];
    }
    deal->open_count = kept;
    return kept > 0 && deal->left > 0;
}

/* Serves the seats that have had the fewest whole rounds, which differ only after an earlier
 * program, for as long as each round is like the first. */
static void deal_rounds(struct deal *deal)
{
    uint32_t fewest = UINT32_MAX;
    uint32_t rounds = UINT32_MAX;

    for (uint32_t i = 0; i < deal->open_count; i++)
        fewest = least(fewest, deal->open[i]->placed / deal->open[i]->share);

    for (uint32_t i = 0; i < deal->open_count; i++) {
        struct seat *seat = deal->open[i];
        uint32_t ahead = seat->placed / seat->share - fewest;
        uint32_t room = seat->limit - seat->placed;

        seat->each = ahead ? 0 : least(seat->share - seat->placed % seat->share, room);
        if (ahead)
            rounds = least(rounds, ahead);
        else
            rounds = least(rounds, seat->each < seat->share ? 1 : room / seat->share);
    }
    add_stage(deal, rounds);
}

static void deal_up_to_limits(struct deal *deal, bool within_slots)
{
    deal->open_count = deal->seat_count;
    for (uint32_t i = 0; i < deal->seat_count; i++) {
        struct seat *seat = &deal->seats[i];

        seat->share = deal->placement->by_node ? 1 : seat->slots;
        seat->limit = seat->host->max_slots ? seat->host->max_slots : RANKS_MAX;
        if (within_slots)
            seat->limit = least(seat->limit, seat->slots);
        deal->open[i] = seat;
    }

    while (goes_on(deal))
        deal_rounds(deal);
}

/* Seats the hosts that have slots, and returns the slots in all. */
static uint64_t take_seats(struct deal *deal, const struct hostlist *hosts)
{
    uint32_t per_host = deal->placement->ranks_per_host;
    uint64_t slots = 0;

    for (uint32_t i = 0; i < hosts->count; i++) {
        const struct host *host = &hosts->hosts[i];

        if (host->slots == 0)
            continue;

        uint32_t number = hostlist_find(&deal->plan->hosts, host->name);

        deal->seats[deal->seat_count++] = (struct seat){
            .host = host,
            .number = number,
            .placed = number == HOST_NONE ? 0 : deal->plan->hosts.hosts[number].placed,
            .slots = per_host ? per_host : host->slots,
        };
        slots += per_host ? per_host : host->slots;
    }
    return slots;
}

static bool refuse_size(uint64_t count, uint32_t limit, const char *things,
                        struct help_report **error)
{
    *error = help_report("job-too-large", HELP_ARGS("count", HELP_NUMBER(count), "things", things,
                                                    "limit", HELP_NUMBER(limit)));
    return false;
}

static bool deal_all(struct deal *deal, uint64_t ranks, struct help_report **error)
{
    struct plan *plan = deal->plan;
    struct app *app = &plan->apps[deal->placement->app];

    if (plan->map.size + ranks > RANKS_MAX)
        return refuse_size(plan->map.size + ranks, RANKS_MAX, "ranks", error);

    app->first_rank = plan->map.size;
    app->ranks = deal->left = (uint32_t)ranks;
    if (deal->placement->by_node)
        deal_up_to_limits(deal, true);
    deal_up_to_limits(deal, false);

    if (deal->left > 0) {
        *error = help_report("too-few-slots", HELP_ARGS("program", app->arguments.items[0], "ranks",
                                                        HELP_NUMBER(ranks), "room",
                                                        HELP_NUMBER(ranks - deal->left)));
        return false;
    }
    return plan->hosts.count <= HOSTS_MAX ||
           refuse_size(plan->hosts.count, HOSTS_MAX, "hosts", error);
}

bool placement_add(struct plan *plan, const struct hostlist *hosts,
                   const struct placement *placement, struct help_report **error)
{
    struct deal deal = {
        .plan = plan,
        .placement = placement,
        .seats = memory_new(hosts->count, sizeof *deal.seats),
        .open = memory_new(hosts->count, sizeof(struct seat *)),
    };
    uint64_t slots = take_seats(&deal, hosts);
    bool placed = deal_all(&deal, placement->ranks ? placement->ranks : slots, error);

    free(deal.open);
    free(deal.seats);
    return placed;
}
