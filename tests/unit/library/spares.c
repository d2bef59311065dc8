/* Which freed blocks are kept, and who gets them. */
#include <stdlib.h>

#include "oob/proto/spares.h"
#include "tests/support/unit.h"

#define BLOCK_BYTES 16 /* the spares never look further into a block */
#define LARGE_BYTES ((size_t)1 << 20)

static void give(struct spares *spares, size_t count, size_t size)
{
    for (size_t i = 0; i < count; i++) {
        void *block = malloc(BLOCK_BYTES);

        REQUIRE(block);
        spares_give(spares, block, size);
    }
}

static size_t drain(struct spares *spares, void *(*take)(struct spares *, size_t), size_t size)
{
    size_t count = 0;

    for (void *block; (block = take(spares, size)); count++)
        free(block);
    return count;
}

TEST(a_small_block_serves_only_its_own_size)
{
    struct spares spares = {0};

    for (size_t size = 0; size <= SPARES_SMALL_BYTES + 1; size++)
        give(&spares, size % 3 + 1, size);

    for (size_t size = 0; size <= SPARES_SMALL_BYTES; size++)
        CU_ASSERT_EQUAL(drain(&spares, spares_take_small, size), size % 3 + 1);
    CU_ASSERT_EQUAL(drain(&spares, spares_take_small, SPARES_SMALL_BYTES + 1), 0);
    CU_ASSERT_EQUAL(drain(&spares, spares_take_large, LARGE_BYTES), 0);
}

TEST(the_spares_are_bounded_whatever_the_sizes)
{
    struct spares spares = {0};

    give(&spares, SPARES_SMALL_MAX - 1, 1);
    give(&spares, SPARES_SMALL_MAX, 2);
    give(&spares, SPARES_LARGE_MAX + 1, LARGE_BYTES);

    CU_ASSERT_EQUAL(drain(&spares, spares_take_small, 2), 1);
    CU_ASSERT_EQUAL(drain(&spares, spares_take_large, 2 * LARGE_BYTES), SPARES_LARGE_MAX);

    spares_free(&spares);
    CU_ASSERT_EQUAL(drain(&spares, spares_take_small, 1), 0);
}

TEST(a_huge_block_is_not_kept)
{
    struct spares spares = {0};

    give(&spares, 1, 64 * LARGE_BYTES);
    CU_ASSERT_EQUAL(drain(&spares, spares_take_large, LARGE_BYTES), 0);
}
