#include "oob/proto/ranges.h"

#include <string.h>
#include <sys/param.h>

void ranges_add(struct ranges *ranges, uint64_t start, uint64_t end)
{
    struct range *items = ranges->items;
    size_t first = 0;

    while (first < ranges->count && items[first].end < start)
        first++;
    size_t after = first;
    while (after < ranges->count && items[after].start <= end)
        after++;

    if (first == after && ranges->count == RANGES_MAX) {
        if (first > 0)
            first--;
        else
            after++;
    }
    if (first < after) {
        start = MIN(start, items[first].start);
        end = MAX(end, items[after - 1].end);
    }

    memmove(items + first + 1, items + after, (ranges->count - after) * sizeof *items);
    items[first] = (struct range){start, end};
    ranges->count = first + 1 + ranges->count - after;
}

void ranges_remove_below(struct ranges *ranges, uint64_t offset)
{
    struct range *items = ranges->items;
    size_t gone = 0;

    while (gone < ranges->count && items[gone].end <= offset)
        gone++;
    ranges->count -= gone;
    if (ranges->count == 0)
        return;

    memmove(items, items + gone, ranges->count * sizeof *items);
    items[0].start = MAX(items[0].start, offset);
}
