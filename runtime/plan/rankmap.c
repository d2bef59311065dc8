#include "runtime/plan/rankmap.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/util/memory.h"

#define STAGES_UNINDEXED_MAX 16

struct visit {
    uint32_t stage;
    uint32_t before; /* the host's ranks in earlier stages */
};

struct host_stages {
    struct visit *visits;
    uint32_t count;
    uint32_t ranks;
};

/* The positions in a stage's by_host of the runs that hold a host. */
struct holders {
    uint32_t first;
    uint32_t end;
};

static void index_stage(struct rankmap *map, uint32_t number);

static int compare_first_hosts(const void *left, const void *right, void *context)
{
    const struct rank_run *runs = context;
    uint32_t a = *(const uint32_t *)left;
    uint32_t b = *(const uint32_t *)right;

    if (runs[a].first_host != runs[b].first_host)
        return runs[a].first_host > runs[b].first_host ? 1 : -1;
    return (a > b) - (a < b);
}

static int compare_runs(const void *left, const void *right)
{
    uint32_t a = ((const struct rank_run *)left)->first_host;
    uint32_t b = ((const struct rank_run *)right)->first_host;

    return (a > b) - (a < b);
}

static bool repeats_a_host(const struct rank_run *runs, uint32_t count)
{
    struct rank_run *sorted = memcpy(memory_new(count, sizeof *runs), runs, count * sizeof *runs);
    bool repeats = false;

    qsort(sorted, count, sizeof *sorted, compare_runs);
    for (uint32_t i = 1; i < count; i++)
        repeats |= sorted[i].first_host == sorted[i - 1].first_host;
    free(sorted);
    return repeats;
}

uint32_t rankmap_join_runs(struct rank_run *runs, uint32_t count)
{
    uint32_t last = 0;

    if (count == 0 || repeats_a_host(runs, count))
        return count;

    for (uint32_t i = 1; i < count; i++) {
        if (runs[last].each == runs[i].each &&
            runs[last].first_host + runs[last].hosts == runs[i].first_host)
            runs[last].hosts++;
        else
            runs[++last] = runs[i];
    }
    return last + 1;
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

    for (uint32_t i = map->index ? map->stage_count - 1 : 0;
         map->stage_count > STAGES_UNINDEXED_MAX && i < map->stage_count; i++)
        index_stage(map, i);
}

void rankmap_clear(struct rankmap *map)
{
    for (uint32_t i = 0; i < map->stage_count; i++) {
        free(map->stages[i].runs);
        free(map->stages[i].offsets);
        free(map->stages[i].by_host);
    }
    for (uint32_t i = 0; i < map->indexed_hosts; i++)
        free(map->index[i].visits);
    free(map->index);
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

static uint32_t visit_key(const void *visits, uint32_t index)
{
    return ((const struct visit *)visits)[index].stage;
}

static struct holders holders_of(const struct rank_stage *stage, uint32_t host)
{
    uint32_t last = search(stage, stage->run_count, host, first_host_key);
    const struct rank_run *run = &stage->runs[stage->by_host[last]];
    struct holders holders = {last, last + 1};

    if (host < run->first_host || host - run->first_host >= run->hosts)
        return (struct holders){0};
    while (holders.first > 0 && first_host_key(stage, holders.first - 1) == run->first_host)
        holders.first--;
    return holders;
}

/* Where in a round the host's part of a run starts. */
static uint32_t offset_in(const struct rank_stage *stage, uint32_t run, uint32_t host)
{
    return stage->offsets[run] + (host - stage->runs[run].first_host) * stage->runs[run].each;
}

/* How many of the stage's ranks below `end` the host has. */
static uint32_t count_in_stage(const struct rank_stage *stage, uint32_t host, uint32_t end)
{
    struct holders holders = holders_of(stage, host);
    uint32_t dealt =
        end - stage->first_rank < stage->ranks ? end - stage->first_rank : stage->ranks;
    uint32_t rest = dealt % stage->round;
    uint32_t count = 0;

    for (uint32_t i = holders.first; i < holders.end; i++) {
        uint32_t each = stage->runs[stage->by_host[i]].each;
        uint32_t offset = offset_in(stage, stage->by_host[i], host);

        count += dealt / stage->round * each;
        if (rest > offset)
            count += rest - offset < each ? rest - offset : each;
    }
    return count;
}

static void index_stage(struct rankmap *map, uint32_t number)
{
    const struct rank_stage *stage = &map->stages[number];

    for (const struct rank_run *run = stage->runs; run < stage->runs + stage->run_count; run++) {
        for (; !map->index || map->indexed_hosts < run->first_host + run->hosts;
             map->indexed_hosts++) {
            map->index = memory_grow(map->index, map->indexed_hosts, sizeof *map->index);
            map->index[map->indexed_hosts] = (struct host_stages){0};
        }

        for (uint32_t host = run->first_host; host < run->first_host + run->hosts; host++) {
            struct host_stages *own = &map->index[host];

            if (own->count > 0 && own->visits[own->count - 1].stage == number)
                continue;
            own->visits = memory_grow(own->visits, own->count, sizeof *own->visits);
            own->visits[own->count++] = (struct visit){number, own->ranks};
            own->ranks += count_in_stage(stage, host, map->size);
        }
    }
}

/* How many of the ranks below `end` the host has. */
static uint32_t count_below(const struct rankmap *map, uint32_t host, uint32_t end)
{
    uint32_t count = 0;

    if (!map->index) {
        for (uint32_t i = 0; i < map->stage_count && map->stages[i].first_rank < end; i++)
            count += count_in_stage(&map->stages[i], host, end);
        return count;
    }
    if (host >= map->indexed_hosts || map->index[host].count == 0)
        return 0;

    const struct host_stages *own = &map->index[host];
    uint32_t last_stage = search(map->stages, map->stage_count, end, first_rank_key);
    const struct visit *visit =
        &own->visits[search(own->visits, own->count, last_stage, visit_key)];

    if (visit->stage > last_stage)
        return 0;
    return visit->before + count_in_stage(&map->stages[visit->stage], host, end);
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

static void append_ranks(const struct rank_stage *stage, uint32_t host, uint32_t *ranks,
                         uint32_t *count)
{
    struct holders holders = holders_of(stage, host);

    for (uint64_t round = 0; holders.end > 0 && round < stage->ranks; round += stage->round) {
        for (uint32_t i = holders.first; i < holders.end; i++) {
            uint64_t first = round + offset_in(stage, stage->by_host[i], host);
            uint64_t end = first + stage->runs[stage->by_host[i]].each;

            for (uint64_t rank = first; rank < end && rank < stage->ranks; rank++)
                ranks[(*count)++] = stage->first_rank + (uint32_t)rank;
        }
    }
}

uint32_t *rankmap_ranks(const struct rankmap *map, uint32_t host, uint32_t *count)
{
    uint32_t *ranks = memory_new(rankmap_local_size(map, host), sizeof *ranks);

    *count = 0;
    for (uint32_t i = 0; !map->index && i < map->stage_count; i++)
        append_ranks(&map->stages[i], host, ranks, count);
    for (uint32_t i = 0; host < map->indexed_hosts && i < map->index[host].count; i++)
        append_ranks(&map->stages[map->index[host].visits[i].stage], host, ranks, count);
    return ranks;
}
