#include "oob/proto/spares.h"

#include <stdbool.h>
#include <stdlib.h>

#define LARGE_LEAST ((size_t)64 << 10)
#define LARGE_MOST ((size_t)4 << 20)

struct spare {
    struct spare *next;
};

/* To the address sanitizer, a kept block is as good as freed. */
#ifdef __has_feature
#if __has_feature(address_sanitizer)
#include <malloc.h>
#include <sanitizer/asan_interface.h>
#define HIDE(block)                                        \
    ASAN_POISON_MEMORY_REGION((struct spare *)(block) + 1, \
                              malloc_usable_size(block) - sizeof(struct spare))
#define SHOW(block) ASAN_UNPOISON_MEMORY_REGION(block, malloc_usable_size(block))
#endif
#endif
#ifndef HIDE
#define HIDE(block) (void)0
#define SHOW(block) (void)0
#endif

static bool is_large(size_t size)
{
    return size >= LARGE_LEAST && size <= LARGE_MOST;
}

void spares_give(struct spares *spares, void *block, size_t size)
{
    HIDE(block);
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
    SHOW(spare);
    return spare;
}

void *spares_take_large(struct spares *spares, size_t size)
{
    if (!is_large(size) || spares->large_count == 0)
        return NULL;

    void *block = spares->large[--spares->large_count];

    SHOW(block);
    return block;
}

void spares_free(struct spares *spares)
{
    while (spares->large_count > 0)
        free(spares->large[--spares->large_count]);

    for (size_t size = 0; spares->small_count > 0; size++)
        while (spares->small[size])
            free(spares_take_small(spares, size));
}
