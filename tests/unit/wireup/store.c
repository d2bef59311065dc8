/* A host's copy of the key-value space. */
#include <string.h>

#include "runtime/util/memory.h"
#include "runtime/wireup/pmi1/store.h"
#include "tests/support/unit.h"

static bool holds(const struct store *store, const char *key, const char *value)
{
    const char *found = store_get(store, key);
    return found && strcmp(found, value) == 0;
}

TEST(news_carry_the_puts_and_the_last_value_wins)
{
    struct store *one = store_new();
    struct store *other = store_new();
    REQUIRE(store_put(one, "a", "1") && store_put(one, "empty", "") && store_put(one, "a", "2"));

    size_t size;
    const void *news = store_news(one, &size);
    store_merge(other, news, size);
    CU_ASSERT(holds(other, "a", "2") && holds(other, "empty", ""));
    CU_ASSERT_PTR_NULL(store_get(other, "b"));

    store_news(other, &size);
    CU_ASSERT_EQUAL(size, 0);
    store_forget_news(one);
    store_news(one, &size);
    CU_ASSERT(size == 0 && holds(one, "a", "2"));
    store_free(one);
    store_free(other);
}

TEST(news_that_are_cut_anywhere_give_only_whole_pairs)
{
    static const char news[] = "a\0one\0b\0two";
    for (size_t size = 1; size <= sizeof news; size++) {
        struct store *store = store_new();
        char *cut = memcpy(memory_new(size, 1), news, size);
        store_merge(store, cut, size);
        free(cut);

        CU_ASSERT(size >= sizeof "a\0one" ? holds(store, "a", "one") : !store_get(store, "a"));
        CU_ASSERT(size == sizeof news ? holds(store, "b", "two") : !store_get(store, "b"));
        store_free(store);
    }
}

TEST(puts_past_the_limit_are_refused_until_a_barrier)
{
    size_t pair_size = (size_t)1 << 20;
    char *value = memset(memory_new(pair_size, 1), 'v', pair_size - sizeof "k\0");
    struct store *store = store_new();

    for (size_t size = 0; size < STORE_NEWS_MAX; size += pair_size)
        REQUIRE(store_put(store, "k", value));
    CU_ASSERT_FALSE(store_put(store, "more", ""));
    CU_ASSERT_PTR_NULL(store_get(store, "more"));

    store_forget_news(store);
    CU_ASSERT_TRUE(store_put(store, "more", ""));
    store_free(store);
    free(value);
}
