#include "runtime/wireup/rankset.h"

#include <stdlib.h>

#include "runtime/util/memory.h"

static int end_of(struct span span)
{
    return span.first + span.count;
}

/* Grows `span` to cover `next`, if that starts inside it or right after it. */
static bool absorb(struct span *span, struct span next)
{
    if (next.first < span->first || next.first > end_of(*span))
        return false;

    if (end_of(next) > end_of(*span))
        span->count = end_of(next) - span->first;
    return true;
}

void rankset_add(struct rankset *set, uint32_t first, uint32_t count)
{
    struct span span = {(int)first, (int)count};
    if (set->count > 0 && absorb(&set->spans[set->count - 1], span))
        return;

    set->spans = memory_grow(set->spans, set->count, sizeof *set->spans);
    set->spans[set->count++] = span;
}

static int compare_starts(const void *one, const void *other)
{
    return ((const struct span *)one)->first - ((const struct span *)other)->first;
}

void rankset_sort(struct rankset *set)
{
    if (set->count < 2)
        return;

    qsort(set->spans, set->count, sizeof *set->spans, compare_starts);
    struct rankset sorted = rankset_copy(set);
    rankset_clear(set);
    *set = sorted;
}

void rankset_join(struct rankset *set, const struct rankset *more)
{
    for (size_t i = 0; i < more->count; i++)
        rankset_add(set, (uint32_t)more->spans[i].first, (uint32_t)more->spans[i].count);
    rankset_sort(set);
}

struct rankset rankset_without(const struct rankset *set, const struct rankset *others)
{
    struct rankset rest = {0};
    size_t next = 0;
    for (size_t i = 0; i < set->count; i++) {
        int first = set->spans[i].first;
        int end = end_of(set->spans[i]);
        while (first < end) {
            while (next < others->count && end_of(others->spans[next]) <= first)
                next++;

            bool cut = next < others->count && others->spans[next].first < end;
            int stop = cut ? others->spans[next].first : end;
            if (stop > first)
                rankset_add(&rest, (uint32_t)first, (uint32_t)(stop - first));
            first = cut ? end_of(others->spans[next]) : end;
        }
    }
    return rest;
}

static int compare_with_span(const void *rank, const void *item)
{
    int wanted = *(const int *)rank;
    const struct span *span = item;
    return wanted < span->first ? -1 : wanted >= end_of(*span);
}

bool rankset_holds(const struct rankset *set, uint32_t rank)
{
    int wanted = (int)rank;
    return set->count > 0 &&
           bsearch(&wanted, set->spans, set->count, sizeof *set->spans, compare_with_span);
}

struct rankset rankset_copy(const struct rankset *set)
{
    struct rankset copy = {0};
    for (size_t i = 0; i < set->count; i++)
        rankset_add(&copy, (uint32_t)set->spans[i].first, (uint32_t)set->spans[i].count);
    return copy;
}

void rankset_clear(struct rankset *set)
{
    free(set->spans);
    *set = (struct rankset){0};
}

uint32_t rankset_size(const struct rankset *set)
{
    uint32_t size = 0;
    for (size_t i = 0; i < set->count; i++)
        size += (uint32_t)set->spans[i].count;
    return size;
}

struct rankset rankset_hosts(const struct rankset *set, const struct rankmap *map, int host_count)
{
    struct rankset hosts = {0};

    /* Every daemon asks this of the whole job, so that must not cost a step a rank. */
    if (rankset_size(set) == map->size) {
        rankset_add(&hosts, 0, (uint32_t)host_count);
        return hosts;
    }

    for (size_t i = 0; i < set->count; i++)
        for (int rank = set->spans[i].first; rank < end_of(set->spans[i]); rank++)
            rankset_add(&hosts, rankmap_host(map, (uint32_t)rank), 1);
    rankset_sort(&hosts);
    return hosts;
}

json_t *rankset_to_json(const struct rankset *set)
{
    json_t *json = memory_check(json_array());
    for (size_t i = 0; i < set->count; i++)
        if (json_array_append_new(json,
                                  json_pack("[ii]", set->spans[i].first, set->spans[i].count)))
            memory_exhausted();
    return json;
}

bool rankset_from_json(struct rankset *set, const json_t *json, uint32_t limit)
{
    struct rankset read = {0};
    json_int_t lowest = 0;

    for (size_t i = 0; i < json_array_size(json); i++) {
        json_int_t first;
        json_int_t count;
        if (json_unpack(json_array_get(json, i), "[II!]", &first, &count) != 0 || first < lowest ||
            count < 1 || count > limit - first) {
            rankset_clear(&read);
            return false;
        }
        rankset_add(&read, (uint32_t)first, (uint32_t)count);
        lowest = first + count + 1;
    }

    *set = read;
    return read.count > 0;
}
