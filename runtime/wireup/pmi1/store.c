#include "runtime/wireup/pmi1/store.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/util/memory.h"
#include "runtime/util/table.h"

struct entry {
    UT_hash_handle hh;
    char pair[]; /* key and value, each ended by a zero byte, as in the news */
};

struct store {
    struct entry *entries;
    char *news;
    size_t news_size;
    size_t news_capacity;
};

struct store *store_new(void)
{
    return memory_new(1, sizeof(struct store));
}

void store_free(struct store *store)
{
    TABLE_CLEAR(store->entries, free);
    free(store->news);
    free(store);
}

static void set(struct store *store, const char *pair, size_t size)
{
    struct entry *entry = memory_check(malloc(sizeof *entry + size));
    memcpy(entry->pair, pair, size);

    struct entry *replaced;
    HASH_REPLACE(hh, store->entries, pair[0], strlen(pair), entry, replaced);
    free(replaced);
}

bool store_put(struct store *store, const char *key, const char *value)
{
    size_t size = strlen(key) + 1 + strlen(value) + 1;
    size_t needed = store->news_size + size;
    if (needed > STORE_NEWS_MAX)
        return false;

    if (needed > store->news_capacity) {
        store->news_capacity = 2 * needed;
        store->news = memory_check(realloc(store->news, store->news_capacity));
    }

    char *pair = store->news + store->news_size;
    stpcpy(stpcpy(pair, key) + 1, value);
    store->news_size = needed;
    set(store, pair, size);
    return true;
}

const char *store_get(const struct store *store, const char *key)
{
    const struct entry *entry;
    HASH_FIND_STR(store->entries, key, entry);
    return entry ? entry->pair + entry->hh.keylen + 1 : NULL;
}

const void *store_news(const struct store *store, size_t *size)
{
    *size = store->news_size;
    return store->news;
}

void store_forget_news(struct store *store)
{
    store->news_size = 0;
}

void store_merge(struct store *store, const void *news, size_t size)
{
    const char *pair = news;
    while (size > 0) {
        size_t key_size = strnlen(pair, size) + 1;
        if (key_size >= size)
            return;

        size_t pair_size = key_size + strnlen(pair + key_size, size - key_size) + 1;
        if (pair_size > size)
            return;

        set(store, pair, pair_size);
        pair += pair_size;
        size -= pair_size;
    }
}
