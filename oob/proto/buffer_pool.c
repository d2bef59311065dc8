#include "oob/proto/buffer_pool.h"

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

void buffer_pool_give(struct buffer_pool *pool, void *block, size_t size)
{
    HIDE(block);
    if (size <= BUFFER_POOL_SMALL_BYTES && pool->small_count < BUFFER_POOL_SMALL_MAX) {
        struct spare *spare = block;

        spare->next = pool->small[size];
        pool->small[size] = spare;
        pool->small_count++;
    } else if (is_large(size) && pool->large_count < BUFFER_POOL_LARGE_MAX) {
        pool->large[pool->large_count++] = block;
    } else {
        free(block);
    }
}

void *buffer_pool_take_small(struct buffer_pool *pool, size_t size)
{
    struct spare *spare = size <= BUFFER_POOL_SMALL_BYTES ? pool->small[size] : NULL;

    if (!spare)
        return NULL;
    pool->small[size] = spare->next;
    pool->small_count--;
    __builtin_prefetch(spare->next);
    SHOW(spare);
    return spare;
}

void *buffer_pool_take_large(struct buffer_pool *pool, size_t size)
{
    if (!is_large(size) || pool->large_count == 0)
        return NULL;

    void *block = pool->large[--pool->large_count];

    SHOW(block);
    return block;
}

void buffer_pool_free(struct buffer_pool *pool)
{
    while (pool->large_count > 0)
        free(pool->large[--pool->large_count]);

    for (size_t size = 0; pool->small_count > 0; size++)
        while (pool->small[size])
            free(buffer_pool_take_small(pool, size));
}
