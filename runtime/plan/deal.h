/* The arithmetic of placement: hands ranks to a row of seats, round after round, and writes them
 * into a rank map a stage at a time. The next rank always goes to the first seat among those that
 * have had the fewest whole rounds. */
#ifndef RUNTIME_PLAN_DEAL_H
#define RUNTIME_PLAN_DEAL_H

#include <stdbool.h>
#include <stdint.h>

#include "runtime/hosts/hostlist.h"
#include "runtime/plan/rankmap.h"

/* A host's place in the deal. */
struct seat {
    const struct host *host;
    uint32_t share;     /* its ranks in a whole round */
    uint32_t limits[2]; /* the second counts once every seat has reached the first */

    /* Private. */
    uint32_t number; /* among the deal's `placed` hosts; HOST_NONE until it is there */
    uint32_t ranks;  /* so far */
    uint32_t each;   /* in the stage that is being made */
};

/* Zero it, then set the first three. */
struct deal {
    struct hostlist *placed; /* gains each host that gets a rank, and counts them */
    bool own_counts;         /* a seat counts only its own ranks, and not all of its host's */
    bool books;              /* the ranks are added to the hosts' counts */

    /* Private. */
    struct seat *seats;
    uint32_t seat_count;
    uint32_t *open; /* the seats that were below their limit when this round began */
    uint32_t open_count;
    uint32_t next; /* in `open` */
    uint32_t round;
    uint32_t passes; /* limits that have come into force */
};

/* Seats are added before the first rank is dealt. A host may have several if `own_counts` is set.
 */
void deal_add_seat(struct deal *deal, const struct seat *seat);

/* Returns how many of the ranks found no seat. */
uint32_t deal_ranks(struct deal *deal, struct rankmap *map, uint32_t app, uint32_t ranks);

void deal_clear(struct deal *deal);

#endif
