/* Which freed blocks are kept, and who gets them. */
#include <stdlib.h>

#include "oob/proto/buffer_pool.h"
#include "tests/support/unit.h"

#define BLOCK_BYTES 16 /* the pool never looks further into a block */
#define LARGE_BYTES ((size_t)1 << 20)

static void give(struct buffer_pool *pool, size_t count, size_t size)
{
    for (size_t i = 0; i < count; i++) {
        void *block = malloc(BLOCK_BYTES);

        REQUIRE(block);
        buffer_pool_give(pool, block, size);
    }
}

static size_t drain(struct buffer_pool *pool, void *(*take)(struct buffer_pool *, size_t),
                    size_t size)
{
    size_t count = 0;

    for (void *block; (block = take(pool, size)); count++)
        free(block);
    return count;
}

TEST(a_small_block_serves_only_its_own_size)
{
    struct buffer_pool pool = {0};

    for (size_t size = 0; size <= BUFFER_POOL_SMALL_BYTES + 1; size++)
        give(&pool, size % 3 + 1, size);

    for (size_t size = 0; size <= BUFFER_POOL_SMALL_BYTES; size++)
        CU_ASSERT_EQUAL(drain(&pool, buffer_pool_take_small, size), size % 3 + 1);
    CU_ASSERT_EQUAL(drain(&pool, buffer_pool_take_small, BUFFER_POOL_SMALL_BYTES + 1), 0);
    CU_ASSERT_EQUAL(drain(&pool, buffer_pool_take_large, LARGE_BYTES), 0);
}

TEST(the_pool_is_bounded_whatever_the_sizes)
{
    struct buffer_pool pool = {0};

    give(&pool, BUFFER_POOL_SMALL_MAX - 1, 1);
    give(&pool, BUFFER_POOL_SMALL_MAX, 2);
    give(&pool, BUFFER_POOL_LARGE_MAX + 1, LARGE_BYTES);

    CU_ASSERT_EQUAL(drain(&pool, buffer_pool_take_small, 2), 1);
    CU_ASSERT_EQUAL(drain(&pool, buffer_pool_take_large, 2 * LARGE_BYTES), BUFFER_POOL_LARGE_MAX);

    buffer_pool_free(&pool);
    CU_ASSERT_EQUAL(drain(&pool, buffer_pool_take_small, 1), 0);
}

TEST(a_huge_block_is_not_kept)
{
    struct buffer_pool pool = {0};

    give(&pool, 1, 64 * LARGE_BYTES);
    CU_ASSERT_EQUAL(drain(&pool, buffer_pool_take_large, LARGE_BYTES), 0);
}
