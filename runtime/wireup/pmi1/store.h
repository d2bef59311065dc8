/* A host's copy of PMI-1's key-value space. Every put reaches every host with the next barrier,
 * so a get never leaves the host. */
#ifndef RUNTIME_WIREUP_PMI1_STORE_H
#define RUNTIME_WIREUP_PMI1_STORE_H

#include <stdbool.h>
#include <stddef.h>

/* What one host may put between two barriers of the whole job. */
#define STORE_NEWS_MAX ((size_t)64 << 20)

struct store;

struct store *store_new(void);
void store_free(struct store *store);

/* Seen on this host at once. False if the news would pass their limit. */
bool store_put(struct store *store, const char *key, const char *value);

/* NULL if there is no such key. The value lives until the store next changes. */
const char *store_get(const struct store *store, const char *key);

/* This host's puts since store_forget_news(), in a form that can be joined end to end. */
const void *store_news(const struct store *store, size_t *size);
void store_forget_news(struct store *store);

/* Takes in the news of any number of hosts. The last value of a key wins, so hosts that merge the
 * same bytes agree. An unfinished pair at the end is left out. */
void store_merge(struct store *store, const void *news, size_t size);

#endif
