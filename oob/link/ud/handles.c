#include "oob/link/ud/handles.h"

#include <utlist.h>

#include "oob/link/ud/locals.h"
#include "oob/link/ud/port.h"

#define HANDLES_MAX 65536
#define HOP_LIMIT 64

/* How long a failure is remembered, so that an absent neighbour does not keep a worker busy. */
#define FAILURE_MEMORY_MS 250

/* A new handle is not evicted before its first use or this long, or a crowd would never send. */
#define FIRST_USE_GRACE_MS 100
#define CROWDED_RETRY_MS 2

#define RENEWAL_AGE_MS 500

void ud_handles_open(struct ud_handles *cache, struct ud_common *common, struct ud_domain *domain,
                     int device_limit)
{
    *cache = (struct ud_handles){
        .common = common,
        .domain = domain,
        .capacity = device_limit > 0 ? MIN((size_t)device_limit, HANDLES_MAX) : HANDLES_MAX,
    };
}

static void destroy_handles(struct worker_task *task)
{
    struct ud_handle *handle = (struct ud_handle *)task;

    if (handle->evicted)
        ibv_destroy_ah(handle->evicted);
    if (handle->ah)
        ibv_destroy_ah(handle->ah);
    handle->ah = handle->evicted = NULL;
}

static void free_handle(struct worker_task *task)
{
    struct ud_handle *handle = (struct ud_handle *)task;

    destroy_handles(task);
    ud_domain_release(handle->domain);
    free(handle);
}

static void take_out_of_use(struct ud_handles *cache, struct ud_handle *handle)
{
    /* The analyzer cannot see that a table with this handle in it is not empty. */
    if (handle->hh.tbl)
        HASH_DELETE(hh, cache->table, handle); // NOLINT(clang-analyzer-core.NullDereference)
    DL_DELETE(cache->by_age, handle);
    cache->latest = NULL;
    if (!handle->is_pending && handle->ah)
        cache->common->link.counters.address_handles--;
}

static void make_stale(struct ud_handles *cache, struct ud_handle *handle)
{
    take_out_of_use(cache, handle);
    DL_APPEND(cache->stale, handle);
    handle->is_stale = true;
}

static void drop(struct ud_handles *cache, struct ud_handle *handle)
{
    /* The analyzer cannot see that a handle which has left the list is no longer its head. */
    if (handle->is_stale)
        DL_DELETE(cache->stale, handle); // NOLINT(clang-analyzer-unix.Malloc)
    else
        take_out_of_use(cache, handle);
    cache->count--;

    if (handle->is_pending)
        worker_abandon(cache->common->host->worker, &handle->task);
    else
        free_handle(&handle->task);
}

void ud_handles_close(struct ud_handles *cache)
{
    struct ud_handle *handle;
    struct ud_handle *next;

    while (cache->by_age)
        make_stale(cache, cache->by_age);
    DL_FOREACH_SAFE (cache->stale, handle, next)
        drop(cache, handle);
}

static bool is_idle(const struct ud_handle *handle)
{
    return !handle->is_pending && ud_use_is_over(&handle->use);
}

/* Gives up the place of the least recently used handle, and leaves it to the caller to destroy. */
static bool evict_one(struct ud_handles *cache, struct ibv_ah **evicted)
{
    uint64_t now_ms = ud_now_ms();
    struct ud_handle *handle;

    DL_FOREACH (cache->by_age, handle) {
        bool had_its_turn = handle->use.sender || now_ms >= handle->made_ms + FIRST_USE_GRACE_MS;

        if (had_its_turn && is_idle(handle)) {
            cache->common->link.counters.address_handles -= handle->ah != NULL;
            *evicted = handle->ah;
            handle->ah = NULL;
            drop(cache, handle);
            return true;
        }
    }
    return false;
}

static int submit(struct ud_handle *handle)
{
    int error = worker_submit(handle->cache->common->host->worker, &handle->task);

    handle->is_pending = error == 0;
    return error;
}

static void touch(struct ud_handles *cache, struct ud_handle *handle)
{
    DL_DELETE(cache->by_age, handle);
    DL_APPEND(cache->by_age, handle);
}

static void create_on_worker(struct worker_task *task)
{
    struct ud_handle *handle = (struct ud_handle *)task;

    destroy_handles(task);
    handle->ah = ibv_create_ah(handle->domain->pd, &handle->attributes);
    handle->error = handle->ah ? 0 : errno ? errno : EIO;
}

static void finish_creation(struct worker_task *task)
{
    struct ud_handle *handle = (struct ud_handle *)task;
    struct ud_handles *cache = handle->cache;
    struct link_host *host = cache->common->host;

    handle->is_pending = false;
    handle->made_ms = ud_now_ms();
    if (handle->is_stale)
        ud_request_attention(cache->common);
    else if (handle->ah)
        cache->common->link.counters.address_handles++;

    /* Other processes draw on the same limit, so it can be reached early. */
    if (!handle->is_stale && handle->error == ENOMEM) {
        handle->is_pending = true;
        if (!evict_one(cache, &handle->evicted) || submit(handle) != 0)
            handle->is_pending = false;
    }
    host->writable(host);
}

static struct ibv_ah_attr attributes_for(const struct link_options *options,
                                         const struct ud_local *local,
                                         const struct link_address *remote)
{
    struct ibv_ah_attr attributes = {
        .port_num = local->port->number, .dlid = remote->lid, .sl = options->service_level};

    if (ud_has_gid(remote)) {
        attributes.is_global = 1;
        attributes.grh.sgid_index = local->gid.index;
        attributes.grh.traffic_class = options->traffic_class;
        attributes.grh.hop_limit = HOP_LIMIT;
        memcpy(attributes.grh.dgid.raw, remote->host, sizeof(remote->host));
    }
    return attributes;
}

static int start_creation(struct ud_handles *cache, const struct ud_handle_key *key,
                          const struct ibv_ah_attr *attributes)
{
    struct ud_handle *handle = malloc(sizeof(*handle));
    struct ibv_ah *evicted = NULL;

    if (!handle)
        return ENOMEM;
    if (cache->count >= cache->capacity && !evict_one(cache, &evicted)) {
        free(handle);
        ud_set_alarm(cache->common, ud_now_ms() + CROWDED_RETRY_MS);
        return EINPROGRESS;
    }

    *handle = (struct ud_handle){
        .task = {.run = create_on_worker, .done = finish_creation, .discard = free_handle},
        .cache = cache,
        .key = *key,
        .domain = ud_domain_hold(cache->domain),
        .attributes = *attributes,
        .evicted = evicted,
    };
    DL_APPEND(cache->by_age, handle);
    cache->count++;

    HASH_ADD(hh, cache->table, key, sizeof(*key), handle);
    int error = handle->hh.tbl ? submit(handle) : ENOMEM;
    if (error)
        drop(cache, handle);
    return error ? error : EINPROGRESS;
}

static struct ud_handle_key key_for(uint16_t local, const struct link_address *remote)
{
    struct ud_handle_key key = {.lid = remote->lid, .local = local};

    memcpy(key.host, remote->host, sizeof(key.host));
    return key;
}

int ud_handles_look_up(struct ud_handles *cache, const struct ud_local *local,
                       const struct link_address *remote)
{
    struct ud_handle_key key = key_for(local->listing.id, remote);
    struct ud_handle *handle;

    HASH_FIND(hh, cache->table, &key, sizeof(key), handle);
    if (handle && handle->is_pending)
        return EINPROGRESS;

    if (handle && handle->ah) {
        touch(cache, handle);
        cache->latest = handle;
        return 0;
    }

    if (handle && ud_now_ms() < handle->made_ms + FAILURE_MEMORY_MS)
        return handle->error;
    if (handle)
        drop(cache, handle);

    struct ibv_ah_attr attributes = attributes_for(&cache->common->options, local, remote);
    return start_creation(cache, &key, &attributes);
}

void ud_handles_renew(struct ud_handles *cache, const struct link_route *route)
{
    struct ud_handle_key key = key_for(route->local, &route->remote);
    struct ud_handle *handle;

    HASH_FIND(hh, cache->table, &key, sizeof(key), handle);
    if (handle && !handle->is_pending && ud_now_ms() >= handle->made_ms + RENEWAL_AGE_MS) {
        make_stale(cache, handle);
        ud_request_attention(cache->common);
    }
}

void ud_handles_expire(struct ud_handles *cache, uint16_t local)
{
    struct ud_handle *handle;
    struct ud_handle *next;

    DL_FOREACH_SAFE (cache->by_age, handle, next)
        if (handle->key.local == local)
            make_stale(cache, handle);
}

static void finish_destruction(struct worker_task *task)
{
    struct ud_handle *handle = (struct ud_handle *)task;

    handle->is_pending = false;
    drop(handle->cache, handle);
}

void ud_handles_sweep(struct ud_handles *cache)
{
    struct ud_handle *handle;
    struct ud_handle *next;

    DL_FOREACH_SAFE (cache->stale, handle, next) {
        if (!is_idle(handle))
            continue;

        handle->task.run = destroy_handles;
        handle->task.done = finish_destruction;
        if (!handle->ah || submit(handle) != 0)
            drop(cache, handle);
    }
}
