/* Which rank runs where, in space that grows with the pattern and not with the ranks.
 *
 * A map is a row of stages. Each deals consecutive ranks of one program to its runs of hosts, round
 * after round, until its ranks are used up. Equal hosts make one run, so most maps have one stage
 * with one run. Local ranks count a host's ranks in rising order, across programs. */
#ifndef RUNTIME_PLAN_RANKMAP_H
#define RUNTIME_PLAN_RANKMAP_H

#include <stdint.h>

/* `hosts` consecutive hosts that take `each` ranks apiece. */
struct rank_run {
    uint32_t first_host;
    uint32_t hosts;
    uint32_t each;
};

struct rank_stage {
    uint32_t app;
    uint32_t first_rank;
    uint32_t ranks;
    uint32_t round; /* ranks in a whole round */
    uint32_t run_count;
    struct rank_run *runs; /* two that share a host have just that one */
    uint32_t *offsets;     /* where in a round each run starts */
    uint32_t *by_host;     /* the runs' numbers in order of first_host */
};

/* All zeros is the empty map. */
struct rankmap {
    uint32_t size; /* ranks in all */
    uint32_t stage_count;
    struct rank_stage *stages;

    /* Private. A map of many stages lists each host's, so that no answer visits them all. */
    struct host_stages *index;
    uint32_t indexed_hosts;
};

/* Appends a stage of `ranks` ranks. The runs are copied; a round holds 1 to 2^32 - 1 ranks. */
void rankmap_add(struct rankmap *map, uint32_t app, uint32_t ranks, const struct rank_run *runs,
                 uint32_t run_count);
void rankmap_clear(struct rankmap *map);

/* Makes as few runs as it can of runs of one host each, in place, and returns how many. */
uint32_t rankmap_join_runs(struct rank_run *runs, uint32_t count);

/* These take a rank below map->size. */
uint32_t rankmap_host(const struct rankmap *map, uint32_t rank);
uint32_t rankmap_app(const struct rankmap *map, uint32_t rank);
uint32_t rankmap_local_rank(const struct rankmap *map, uint32_t rank);

uint32_t rankmap_local_size(const struct rankmap *map, uint32_t host);

/* A host's ranks in rising order, for free(). */
uint32_t *rankmap_ranks(const struct rankmap *map, uint32_t host, uint32_t *count);

#endif
