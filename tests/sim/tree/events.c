#include "tests/sim/tree/events.h"

#include <stdlib.h>

#include "runtime/util/memory.h"

static bool is_earlier(const struct sim_event *one, const struct sim_event *other)
{
    return one->time_s != other->time_s ? one->time_s < other->time_s : one->order < other->order;
}

void events_add(struct sim_events *events, struct sim_event event)
{
    size_t place = events->count++;

    if (place == events->capacity) {
        events->capacity = 2 * place + 1;
        events->heap = memory_check(reallocarray(events->heap, events->capacity, sizeof event));
    }

    if (event.order == 0)
        event.order = ++events->made;
    for (; place > 0 && is_earlier(&event, &events->heap[(place - 1) / 2]); place = (place - 1) / 2)
        events->heap[place] = events->heap[(place - 1) / 2];
    events->heap[place] = event;
}

struct sim_event events_take(struct sim_events *events)
{
    struct sim_event *heap = events->heap;
    struct sim_event earliest = heap[0];
    struct sim_event last = heap[--events->count];
    size_t place = 0;

    for (size_t below = 1; below < events->count; below = 2 * place + 1) {
        below += below + 1 < events->count && is_earlier(&heap[below + 1], &heap[below]);
        if (!is_earlier(&heap[below], &last))
            break;
        heap[place] = heap[below];
        place = below;
    }
    heap[place] = last;
    return earliest;
}

void events_clear(struct sim_events *events)
{
    for (size_t index = 0; index < events->count; index++)
        msgbuf_release(events->heap[index].frame.msgbuf);
    free(events->heap);
}
