/* A device's address handles: made at first need, and kept within the device's limit. Peers on one
 * host share a handle. Making and destroying one can block, so workers do both. */
#ifndef OOB_LINK_UD_HANDLES_H
#define OOB_LINK_UD_HANDLES_H

#include <uthash.h>

#include "oob/link/ud/domain.h"
#include "oob/link/ud/sender.h"
#include "oob/link/worker.h"

struct ud_local;

struct ud_handle_key {
    uint8_t host[16];
    uint16_t lid;
    uint16_t local;
};

struct ud_handle {
    struct worker_task task;
    struct ud_handles *cache;
    struct ud_handle_key key;

    /* The worker's, while the handle is pending. */
    struct ud_domain *domain;
    struct ibv_ah_attr attributes;
    struct ibv_ah *ah;
    struct ibv_ah *evicted; /* to be destroyed first, to make room */
    int error;

    bool is_pending;
    bool is_stale; /* no longer in the table, and waiting to be destroyed */
    uint64_t made_ms;
    struct ud_use use;

    UT_hash_handle hh;
    struct ud_handle *prev, *next;
};

struct ud_handles {
    struct ud_common *common;
    struct ud_domain *domain;
    size_t capacity;
    size_t count; /* in both lists */
    struct ud_handle *table;
    struct ud_handle *by_age; /* most recently used last */
    struct ud_handle *stale;
    struct ud_handle *latest; /* the last one found, which spares most look-ups */
};

void ud_handles_open(struct ud_handles *cache, struct ud_common *common, struct ud_domain *domain,
                     int device_limit);

/* Only once the device's queue pairs are destroyed. */
void ud_handles_close(struct ud_handles *cache);

/* Returns 0 with a handle that is ready in `latest`; EINPROGRESS, after which writable() follows;
 * or the errno of a recent failure. */
int ud_handles_look_up(struct ud_handles *cache, const struct ud_local *local,
                       const struct link_address *remote);

/* Whether `latest` is this route's already. */
static inline bool ud_handles_is_latest(const struct ud_handles *cache,
                                        const struct link_route *route)
{
    const struct ud_handle *latest = cache->latest;

    return latest && latest->key.local == route->local && latest->key.lid == route->remote.lid &&
           memcmp(latest->key.host, route->remote.host, sizeof(latest->key.host)) == 0;
}

/* Has the handle of a silent route made again at its next use, unless it is quite new. */
void ud_handles_renew(struct ud_handles *cache, const struct link_route *route);

/* Likewise all the handles that leave from one of our addresses, however new. */
void ud_handles_expire(struct ud_handles *cache, uint16_t local);

/* Starts to destroy the old handles that no send needs any more. */
void ud_handles_sweep(struct ud_handles *cache);

#endif
