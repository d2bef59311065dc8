#include "runtime/overlay/hostmap.h"

#include <stdlib.h>
#include <sys/param.h>

#include "runtime/util/memory.h"

void hostmap_add(struct hostmap *map, struct span hosts)
{
    struct span *last = map->run_count > 0 ? &map->runs[map->run_count - 1].hosts : NULL;

    if (last && last->first + last->count == hosts.first) {
        last->count += hosts.count;
    } else {
        map->runs = memory_grow(map->runs, map->run_count, sizeof *map->runs);
        map->runs[map->run_count++] = (struct hostmap_run){map->count, hosts};
    }
    map->count += hosts.count;
}

void hostmap_clear(struct hostmap *map)
{
    free(map->runs);
    *map = (struct hostmap){0};
}

struct span hostmap_take(const struct hostmap *map, struct span *numbers)
{
    size_t low = 0;

    for (size_t high = map->run_count; high - low > 1;) {
        size_t middle = (low + high) / 2;

        if (map->runs[middle].number <= numbers->first)
            low = middle;
        else
            high = middle;
    }

    const struct hostmap_run *run = &map->runs[low];
    int skipped = numbers->first - run->number;
    int count = MIN(numbers->count, run->hosts.count - skipped);

    numbers->first += count;
    numbers->count -= count;
    return (struct span){run->hosts.first + skipped, count};
}

int hostmap_host(const struct hostmap *map, int number)
{
    return hostmap_take(map, &(struct span){number, 1}).first;
}

int hostmap_number(const struct hostmap *map, int host)
{
    for (size_t index = 0; index < map->run_count; index++)
        if (span_holds(map->runs[index].hosts, host))
            return map->runs[index].number + host - map->runs[index].hosts.first;
    return -1;
}

bool hostmap_overlaps(const struct hostmap *map, struct span hosts)
{
    for (size_t index = 0; index < map->run_count; index++)
        if (span_overlap(map->runs[index].hosts, hosts).count > 0)
            return true;
    return false;
}

json_t *hostmap_pack(const struct hostmap *map)
{
    json_t *array = memory_check(json_array());

    for (size_t index = 0; index < map->run_count; index++) {
        struct span hosts = map->runs[index].hosts;

        if (json_array_append_new(array, json_pack("[ii]", hosts.first, hosts.count)) != 0)
            memory_exhausted();
    }
    return array;
}

bool hostmap_unpack(struct hostmap *map, json_t *array, int host_count)
{
    struct span hosts;
    size_t index;
    json_t *pair;

    json_array_foreach (array, index, pair) {
        if (json_unpack(pair, "[ii]", &hosts.first, &hosts.count) != 0 || hosts.first < 0 ||
            hosts.count < 1 || hosts.count > host_count - MAX(hosts.first, map->count))
            return false;
        hostmap_add(map, hosts);
    }
    return map->count > 0;
}
