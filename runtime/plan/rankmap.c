#include "runtime/plan/rankmap.h"

#include <stdlib.h>

#include "runtime/util/memory.h"

/* A host's part of each round of a stage. */
struct share {
    uint32_t offset;
    uint32_t each; /* 0 if the stage leaves the host out */
};

static int compare_first_hosts(const void *left, const void *right, void *context)
{
    const struct rank_run *runs = context;
    uint32_t a = runs[*(const uint32_t *)left].first_host;
    uint32_t b = runs[*(const uint32_t *)right].first_host;

    return (a > b) - (a < b);
}

void rankmap_add(struct rankmap *map, uint32_t app, uint32_t ranks, const struct rank_run *runs,
                 uint32_t run_count)
{
    struct rank_stage stage = {
        .app = app,
        .first_rank = map->size,
        .ranks = ranks,
        .run_count = run_count,
        .runs = memory_new(run_count, sizeof *stage.runs),
        .offsets = memory_new(run_count, sizeof *stage.offsets),
        .by_host = memory_new(run_count, sizeof *stage.by_host),
    };

    for (uint32_t i = 0; i < run_count; i++) {
        stage.runs[i] = runs[i];
        stage.offsets[i] = stage.round;
        stage.by_host[i] = i;
        stage.round += runs[i].hosts * runs[i].each;
    }
    qsort_r(stage.by_host, run_count, sizeof *stage.by_host, compare_first_hosts, stage.runs);

    map->stages = memory_grow(map->stages, map->stage_count, sizeof *map->stages);
    map->stages[map->stage_count++] = stage;
    map->size += ranks;
}

void rankmap_clear(struct rankmap *map)
{
    for (uint32_t i = 0; i < map->stage_count; i++) {
        free(map->stages[i].runs);
        free(map->stages[i].offsets);
        free(map->stages[i].by_host);
    }
    free(map->stages);
    *map = (struct rankmap){0};
}

/* The last of `count` items whose key is at most `value`, or else the first. Keys must rise. */
static uint32_t search(const void *items, uint32_t count, uint32_t value,
                       uint32_t (*key)(const void *items, uint32_t index))
{
    uint32_t low = 0;

    while (count - low > 1) {
        uint32_t middle = low + (count - low) / 2;

        if (key(items, middle) <= value)
            low = middle;
        else
            count = middle;
    }
    return low;
}

static uint32_t first_rank_key(const void *stages, uint32_t index)
{
    return ((const struct rank_stage *)stages)[index].first_rank;
}

static uint32_t offset_key(const void *offsets, uint32_t index)
{
    return ((const uint32_t *)offsets)[index];
}

static uint32_t first_host_key(const void *items, uint32_t index)
{
    const struct rank_stage *stage = items;

    return stage->runs[stage->by_host[index]].first_host;
}

static const struct rank_stage *stage_of(const struct rankmap *map, uint32_t rank)
{
    return &map->stages[search(map->stages, map->stage_count, rank, first_rank_key)];
}

static struct share share_of(const struct rank_stage *stage, uint32_t host)
{
    uint32_t number = stage->by_host[search(stage, stage->run_count, host, first_host_key)];
    const struct rank_run *run = &stage->runs[number];

    if (host < run->first_host || host - run->first_host >= run->hosts)
        return (struct share){0};
    return (struct share){stage->offsets[number] + (host - run->first_host) * run->each, run->each};
}

/* How many of the ranks below `end` the host has. */
static uint32_t count_below(const struct rankmap *map, uint32_t host, uint32_t end)
{
    uint32_t count = 0;

    for (uint32_t i = 0; i < map->stage_count && map->stages[i].first_rank < end; i++) {
        const struct rank_stage *stage = &map->stages[i];
        struct share share = share_of(stage, host);
        uint32_t dealt = end - stage->first_rank;

        if (dealt > stage->ranks)
            dealt = stage->ranks;

        uint32_t rest = dealt % stage->round;

        count += dealt / stage->round * share.each;
        if (rest > share.offset)
            count += rest - share.offset < share.each ? rest - share.offset : share.each;
    }
    return count;
}

uint32_t rankmap_host(const struct rankmap *map, uint32_t rank)
{
    const struct rank_stage *stage = stage_of(map, rank);
    uint32_t offset = (rank - stage->first_rank) % stage->round;
    uint32_t number = search(stage->offsets, stage->run_count, offset, offset_key);
    const struct rank_run *run = &stage->runs[number];

    return run->first_host + (offset - stage->offsets[number]) / run->each;
}

uint32_t rankmap_app(const struct rankmap *map, uint32_t rank)
{
    return stage_of(map, rank)->app;
}

uint32_t rankmap_local_rank(const struct rankmap *map, uint32_t rank)
{
    return count_below(map, rankmap_host(map, rank), rank);
}

uint32_t rankmap_local_size(const struct rankmap *map, uint32_t host)
{
    return count_below(map, host, map->size);
}

uint32_t *rankmap_ranks(const struct rankmap *map, uint32_t host, uint32_t *count)
{
    uint32_t *ranks = memory_new(rankmap_local_size(map, host), sizeof *ranks);

    *count = 0;
    for (uint32_t i = 0; i < map->stage_count; i++) {
        const struct rank_stage *stage = &map->stages[i];
        struct share share = share_of(stage, host);

        for (uint64_t at = share.offset; share.each > 0 && at < stage->ranks; at += stage->round) {
            for (uint64_t rank = at; rank < at + share.each && rank < stage->ranks; rank++)
                ranks[(*count)++] = stage->first_rank + (uint32_t)rank;
        }
    }
    return ranks;
}
