#include "runtime/wireup/pmi1/mapping.h"

#include <stdio.h>

/* How many ranks from `first` on, and below `end`, share its host. */
static uint32_t count_neighbours(const struct rankmap *map, uint32_t first, uint32_t end)
{
    uint32_t host = rankmap_host(map, first);
    uint32_t rank = first + 1;
    while (rank < end && rankmap_host(map, rank) == host)
        rank++;
    return rank - first;
}

static struct rank_run longest_run(const struct rankmap *map, uint32_t first, uint32_t end)
{
    struct rank_run run = {rankmap_host(map, first), 1, count_neighbours(map, first, end)};
    for (uint32_t rank = first + run.each; rank < end; rank += run.each) {
        if (rankmap_host(map, rank) != run.first_host + run.hosts ||
            count_neighbours(map, rank, end) != run.each)
            break;
        run.hosts++;
    }
    return run;
}

static bool describe_ranks_below(const struct rankmap *map, uint32_t end, char text[MAPPING_SIZE])
{
    int length = snprintf(text, MAPPING_SIZE, "(vector");
    for (uint32_t rank = 0; rank < end;) {
        struct rank_run run = longest_run(map, rank, end);
        rank += run.hosts * run.each;
        length += snprintf(text + length, (size_t)(MAPPING_SIZE - length), ",(%u,%u,%u)%s",
                           run.first_host, run.hosts, run.each, rank == end ? ")" : "");
        if (length >= MAPPING_SIZE)
            return false;
    }
    return true;
}

static bool repeats(const struct rankmap *map, uint32_t period)
{
    for (uint32_t rank = period; rank < map->size; rank++)
        if (rankmap_host(map, rank) != rankmap_host(map, rank - period))
            return false;
    return period < map->size;
}

bool mapping_describe(const struct rankmap *map, char text[MAPPING_SIZE])
{
    if (describe_ranks_below(map, map->size, text))
        return true;

    /* A reader that runs out of runs starts over, so one round can stand for many. */
    uint32_t round = map->stages[0].round;
    return repeats(map, round) && describe_ranks_below(map, round, text);
}
