#include "runtime/plan/deal.h"

#include <stdlib.h>

#include "runtime/util/memory.h"

static uint32_t least(uint64_t a, uint64_t b)
{
    return (uint32_t)(a < b ? a : b);
}

void deal_add_seat(struct deal *deal, const struct seat *seat)
{
    deal->seats = memory_grow(deal->seats, deal->seat_count, sizeof *deal->seats);
    deal->seats[deal->seat_count] = *seat;
    deal->seats[deal->seat_count++].number = HOST_NONE;
}

/* Another deal may have given the host ranks since this one last looked. */
static struct seat *open_seat(struct deal *deal, uint32_t position)
{
    struct seat *seat = &deal->seats[deal->open[position]];

    if (seat->number == HOST_NONE)
        seat->number = hostlist_find(deal->placed, seat->host->name);
    if (seat->number != HOST_NONE && !deal->own_counts)
        seat->ranks = deal->placed->hosts[seat->number].placed;
    return seat;
}

static uint32_t room_of(const struct deal *deal, const struct seat *seat)
{
    uint32_t limit = seat->limits[deal->passes - 1];

    return seat->ranks < limit ? limit - seat->ranks : 0;
}

static uint32_t due_to(const struct deal *deal, const struct seat *seat)
{
    if (seat->ranks / seat->share > deal->round)
        return 0;
    return least(seat->share - seat->ranks % seat->share, room_of(deal, seat));
}

static void drop_full_seats(struct deal *deal)
{
    uint32_t kept = 0;

    deal->round = UINT32_MAX;
    for (uint32_t i = 0; i < deal->open_count; i++) {
        const struct seat *seat = open_seat(deal, i);

        if (room_of(deal, seat) > 0) {
            deal->round = least(deal->round, seat->ranks / seat->share);
            deal->open[kept++] = deal->open[i];
        }
    }
    deal->open_count = kept;
    deal->next = 0;
}

/* Returns how many rounds in a row will be alike, or 0 if every seat is full. */
static uint32_t begin_round(struct deal *deal)
{
    uint32_t rounds = UINT32_MAX;

    for (drop_full_seats(deal); deal->open_count == 0; drop_full_seats(deal)) {
        if (deal->passes == sizeof deal->seats->limits / sizeof(uint32_t))
            return 0;
        if (deal->passes++ == 0)
            deal->open = memory_new(deal->seat_count, sizeof *deal->open);
        for (; deal->open_count < deal->seat_count; deal->open_count++)
            deal->open[deal->open_count] = deal->open_count;
    }

    for (uint32_t i = 0; i < deal->open_count; i++) {
        const struct seat *seat = &deal->seats[deal->open[i]];
        uint32_t ahead = seat->ranks / seat->share - deal->round;

        if (ahead > 0)
            rounds = least(rounds, ahead);
        else if (due_to(deal, seat) < seat->share)
            rounds = 1;
        else
            rounds = least(rounds, room_of(deal, seat) / seat->share);
    }
    return rounds;
}

/* Books a stage's ranks to the open seats from `first` up to `end`. Its last round may be cut. */
static void book(struct deal *deal, uint32_t first, uint32_t end, uint32_t ranks, uint32_t round)
{
    uint32_t rest = ranks % round;

    for (uint32_t i = first; i < end; i++) {
        struct seat *seat = &deal->seats[deal->open[i]];
        uint32_t of_rest = least(seat->each, rest);
        uint32_t gained = ranks / round * seat->each + of_rest;

        rest -= of_rest;
        seat->ranks += gained;
        if (deal->books && gained > 0)
            deal->placed->hosts[seat->number].placed += gained;
    }
}

/* Serves the rest of this round, `rounds` times over or until `left` ranks are dealt. Returns how
 * many were. */
static uint32_t add_stage(struct deal *deal, struct rankmap *map, uint32_t app, uint32_t left,
                          uint32_t rounds)
{
    struct rank_run *runs = memory_new(least(deal->open_count - deal->next, left), sizeof *runs);
    uint32_t run_count = 0;
    uint32_t round = 0;
    uint32_t first = deal->next;
    uint32_t end = first;

    while (end < deal->open_count && round < left) {
        struct seat *seat = open_seat(deal, end++);

        seat->each = least(due_to(deal, seat), left - round);
        deal->next = seat->each < due_to(deal, seat) ? end - 1 : end;
        if (seat->each == 0)
            continue;
        if (seat->number == HOST_NONE)
            seat->number = hostlist_append(deal->placed, seat->host);
        runs[run_count++] = (struct rank_run){seat->number, 1, seat->each};
        round += seat->each;
    }

    uint32_t ranks = least((uint64_t)round * rounds, left);

    if (ranks > 0) {
        book(deal, first, end, ranks, round);
        rankmap_add(map, app, ranks, runs, rankmap_join_runs(runs, run_count));
    }
    free(runs);
    return ranks;
}

uint32_t deal_ranks(struct deal *deal, struct rankmap *map, uint32_t app, uint32_t ranks)
{
    while (ranks > 0) {
        uint32_t rounds = deal->next < deal->open_count ? 1 : begin_round(deal);

        if (rounds == 0)
            break;
        ranks -= add_stage(deal, map, app, ranks, rounds);
    }
    return ranks;
}

void deal_clear(struct deal *deal)
{
    free(deal->open);
    free(deal->seats);
    *deal = (struct deal){0};
}
