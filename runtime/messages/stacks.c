#include "runtime/messages/stacks.h"

#include <stdbool.h>
#include <stdlib.h>

#include "runtime/messages/lines.h"
#include "runtime/util/memory.h"

static bool is_valid(json_t *stack)
{
    json_t *ranks = json_object_get(stack, "ranks");
    json_t *frames = json_object_get(stack, "frames");
    size_t index;
    json_t *item;

    json_array_foreach (ranks, index, item)
        if (!json_is_integer(item))
            return false;
    json_array_foreach (frames, index, item)
        if (!json_is_string(item))
            return false;
    return json_array_size(ranks) > 0 && json_is_array(frames);
}

/* `known` has the stacks so far, by their note and frames. */
static void add(json_t *known, json_t *stack)
{
    json_t *likeness =
        json_pack("[O? O]", json_object_get(stack, "note"), json_object_get(stack, "frames"));
    char *key = memory_check(json_dumps(memory_check(likeness), JSON_COMPACT));
    json_t *same = json_object_get(known, key);
    int failed =
        same ? json_array_extend(json_object_get(same, "ranks"), json_object_get(stack, "ranks"))
             : json_object_set(known, key, stack);

    if (same && !json_equal(json_object_get(same, "host"), json_object_get(stack, "host")))
        failed |= json_object_set_new(same, "host", json_null());
    if (failed)
        memory_exhausted();
    free(key);
    json_decref(likeness);
}

static int compare_ranks(const void *one, const void *other)
{
    json_int_t left = json_integer_value(*(json_t *const *)one);
    json_int_t right = json_integer_value(*(json_t *const *)other);

    return (left > right) - (left < right);
}

static int compare_stacks(const void *one, const void *other)
{
    json_t *left = json_object_get(*(json_t *const *)one, "ranks");
    json_t *right = json_object_get(*(json_t *const *)other, "ranks");

    if (json_array_size(left) != json_array_size(right))
        return json_array_size(left) > json_array_size(right) ? -1 : 1;
    return compare_ranks(&(json_t *){json_array_get(left, 0)},
                         &(json_t *){json_array_get(right, 0)});
}

static void sort(json_t *array, int (*compare)(const void *, const void *))
{
    size_t count = json_array_size(array);
    json_t **items = memory_new(count + 1, sizeof(json_t *));

    for (size_t index = 0; index < count; index++)
        items[index] = json_incref(json_array_get(array, index));
    qsort(items, count, sizeof(json_t *), compare);
    for (size_t index = 0; index < count; index++)
        json_array_set_new(array, index, items[index]);
    free(items);
}

json_t *stacks_unite(json_t *rows)
{
    json_t *known = memory_check(json_object());
    json_t *stacks = memory_check(json_array());
    size_t index;
    const char *key;
    json_t *stack;

    json_array_foreach (rows, index, stack)
        if (is_valid(stack))
            add(known, stack);
    json_decref(rows);

    json_object_foreach (known, key, stack) {
        sort(json_object_get(stack, "ranks"), compare_ranks);
        if (json_array_append(stacks, stack) != 0)
            memory_exhausted();
    }
    sort(stacks, compare_stacks);
    json_decref(known);
    return stacks;
}

json_t *stacks_read(const char *lines, size_t size)
{
    return stacks_unite(message_read_lines(lines, size));
}

void *stacks_merge(void *context, const void *lines, size_t size, size_t *merged_size)
{
    json_t *stacks = stacks_read(lines, size);
    char *merged;
    FILE *stream = memory_check(open_memstream(&merged, merged_size));
    size_t index;
    json_t *stack;

    (void)context;
    json_array_foreach (stacks, index, stack) {
        json_dumpf(stack, stream, JSON_COMPACT);
        (void)fputc('\n', stream);
    }
    memory_close(stream);
    json_decref(stacks);
    return merged;
}
