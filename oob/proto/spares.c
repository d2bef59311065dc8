#include "oob/proto/spares.h"

#include <stdbool.h>
#include <stdlib.h>

#define LARGE_LEAST ((size_t)64 << 10)
#define LARGE_MOST ((size_t)4 << 20)

struct spare {
    struct spare *next;
};

static bool is_large(size_t size)
{
    return size >= LARGE_LEAST && size <= LARGE_MOST;
}

void spares_give(struct spares *spares, void *block, size_t size)
{
    if (size <= SPARES_SMALL_BYTES && spares->small_count < SPARES_SMALL_MAX) {
        struct spare *spare = block;

        spare->next = spares->small[size];
        spares->small[size] = spare;
        spares->small_count++;
    } else if (is_large(size) && spares->large_count < SPARES_LARGE_MAX) {
        spares->large[spares->large_count++] = block;
    } else {
        free(block);
    }
}

void *spares_take_small(struct spares *spares, size_t size)
{
    struct spare *spare = size <= SPARES_SMALL_BYTES ? spares->small[size] : NULL;

    if (!spare)
        return NULL;
    spares->small[size] = spare->next;
    spares->small_count--;
    __builtin_prefetch(spare->next);
    return spare;
}

void *spares_take_large(struct spares *spares, size_t size)
{
    return is_large(size) && spares->large_count > 0 ? spares->large[--spares->large_count] : NULL;
}

void spares_free(struct spares *spares)
{
    while (spares->large_count > 0)
        free(spares->large[--spares->large_count]);

    for (size_t size = 0; spares->small_count > 0; size++)
        while (spares->small[size])
            free(spares_take_small(spares, size));
}
