/* The root's side of names.h: the instance's published names, and the lookups that wait for one. */
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include <utlist.h>

#include "runtime/wireup/names.h"
#include "runtime/wireup/root/state.h"

/* How long MPI_Comm_accept may wait for a rank of its own job before the user gets a hint. */
#define LONE_ACCEPT_S 10.0

struct published {
    char *key; /* the name, behind its job's if no other job may see it */
    const struct family *family;
    char job[JOB_NAME_SIZE];
    uint32_t rank;
    bool once;
    size_t size;
    UT_hash_handle hh;
    char value[];
};

struct lookup {
    struct wireup_root *root;
    struct rpc_request request;
    uint32_t rank;
    struct strv names;
    uint32_t awaited;
    ev_timer hint;
    struct lookup *prev, *next;
};

/* A `struct names_request` as it has arrived. */
struct order {
    struct wireup_root *root;
    struct rpc_request request;
    int action;
    int rank;
    int once;
    int own_job_only;
    int awaited;
    struct strv names;
    struct field_reader pairs;
};

static char *key_of(const struct wireup_root *root, const char *name, bool own_job_only)
{
    return memory_format("%s/%s", own_job_only ? root->name : "", name);
}

static struct published *find_in(const struct wireup_root *root, const char *name, bool own_job)
{
    struct published *entry;
    char *key = key_of(root, name, own_job);
    HASH_FIND_STR(root->instance->names, key, entry);
    free(key);
    return entry;
}

static struct published *find(const struct wireup_root *root, const char *name)
{
    struct published *entry = find_in(root, name, true);
    return entry ? entry : find_in(root, name, false);
}

static void withdraw(struct wireup_instance *instance, struct published *entry)
{
    assert(entry != instance->names || !entry->hh.prev); /* for the static analyzer */
    HASH_DEL(instance->names, entry);
    free(entry->key);
    free(entry);
}

/* ---- Looking up ---- */

static void end_lookup(struct lookup *lookup, const struct rpc_response *response)
{
    struct wireup_instance *instance = lookup->root->instance;
    DL_DELETE(instance->lookups, lookup);
    if (response)
        rpc_respond(lookup->root->rpc, &lookup->request, response);

    ev_timer_stop(instance->loop, &lookup->hint);
    strv_clear(&lookup->names);
    free(lookup);
}

/* False if it must go on waiting. */
static bool try_lookup(struct lookup *lookup)
{
    struct fields values = {0};
    size_t found = 0;
    for (size_t i = 0; i < lookup->names.count; i++) {
        const struct published *entry = find(lookup->root, lookup->names.items[i]);
        if (entry) {
            fields_put_bytes(&values, entry->value, entry->size);
            found++;
        }
    }

    /* libpmix may drop what a partial lookup found, so only a whole one uses up names. */
    for (size_t i = 0; found == lookup->names.count && i < found; i++) {
        struct published *entry = find(lookup->root, lookup->names.items[i]);
        if (entry && entry->once)
            withdraw(lookup->root->instance, entry);
    }

    bool ready = found >= lookup->awaited || found == lookup->names.count;
    if (ready)
        end_lookup(lookup, &(struct rpc_response){found > 0, values.data, values.size});
    free(values.data);
    return ready;
}

static void on_hint_due(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    const struct lookup *lookup = timer->data;
    struct wireup_root *root = lookup->root;
    if (root->warned_of_accept || !ports_is_lone_accept(root, lookup->names.items[0]))
        return;

    root->warned_of_accept = true;
    root_notice(root,
                help_report("accept-waits", HELP_ARGS("rank", HELP_NUMBER(lookup->rank), "host",
                                                      ROOT_HOST_OF(root, lookup->rank))));
}

static void look_up(struct order *order)
{
    struct wireup_root *root = order->root;
    struct lookup *lookup = memory_new(1, sizeof *lookup);
    *lookup = (struct lookup){.root = root,
                              .request = order->request,
                              .rank = (uint32_t)order->rank,
                              .names = order->names,
                              .awaited = (uint32_t)order->awaited};
    order->names = (struct strv){0};
    ev_timer_init(&lookup->hint, on_hint_due, LONE_ACCEPT_S, 0);
    lookup->hint.data = lookup;
    DL_APPEND(root->instance->lookups, lookup);

    if (try_lookup(lookup))
        return;
    if (ports_refuse(root, lookup->rank, lookup->names.items[0]))
        end_lookup(lookup, &(struct rpc_response){.ok = false});
    else
        ev_timer_start(root->instance->loop, &lookup->hint);
}

bool directory_on_give_up(void *context, const struct message *message)
{
    struct wireup_root *root = context;
    struct rpc_request request;
    if (!rpc_request_read(&request, message))
        return false;

    struct lookup *lookup;
    DL_FOREACH (root->instance->lookups, lookup) {
        if (lookup->root == root && lookup->request.source == request.source &&
            lookup->request.id == request.id) {
            end_lookup(lookup, &(struct rpc_response){.ok = false});
            break;
        }
    }
    return true;
}

/* ---- Publishing ---- */

static void add_entry(struct order *order, const char *name, const void *value, size_t size)
{
    struct wireup_root *root = order->root;
    struct published *entry = memory_new(1, sizeof *entry + size);
    entry->key = key_of(root, name, order->own_job_only);
    entry->family = root->family;
    memcpy(entry->job, root->name, JOB_NAME_SIZE);
    entry->rank = (uint32_t)order->rank;
    entry->once = order->once;
    entry->size = size;
    if (size > 0)
        memcpy(entry->value, value, size);
    HASH_ADD_KEYPTR(hh, root->instance->names, entry->key, strlen(entry->key), entry);
}

static bool publish(struct order *order)
{
    for (size_t i = 0; i < order->names.count; i++)
        if (find_in(order->root, order->names.items[i], order->own_job_only))
            return false;

    while (order->pairs.left > 0) {
        size_t size;
        const char *name = fields_get_text(&order->pairs);
        const void *value = fields_get_bytes(&order->pairs, &size);
        if (!find_in(order->root, name, order->own_job_only))
            add_entry(order, name, value, size);
    }

    struct lookup *lookup;
    struct lookup *next;
    DL_FOREACH_SAFE (order->root->instance->lookups, lookup, next)
        try_lookup(lookup);
    return true;
}

static bool unpublish(const struct order *order)
{
    struct wireup_root *root = order->root;
    struct published *entry;
    struct published *next;
    if (order->names.count == 0) {
        HASH_ITER (hh, root->instance->names, entry, next) {
            if (strcmp(entry->job, root->name) == 0 && entry->rank == (uint32_t)order->rank)
                withdraw(root->instance, entry);
        }
    }

    bool all_found = true;
    for (size_t i = 0; i < order->names.count; i++) {
        entry = find(root, order->names.items[i]);
        if (entry && entry->family == root->family)
            withdraw(root->instance, entry);
        else
            all_found = false;
    }
    return all_found;
}

/* ---- Requests ---- */

static bool read_order(struct order *order, const struct message *message)
{
    order->pairs = (struct field_reader){.next = message->data, .left = message->size};
    struct field_reader reader = order->pairs;
    while (reader.left > 0) {
        strv_add(&order->names, fields_get_text(&reader));
        fields_get_bytes(&reader, &(size_t){0});
    }

    return !reader.malformed && rpc_request_read(&order->request, message) &&
           json_unpack(message->head, "{si si sb sb si}", "action", &order->action, "rank",
                       &order->rank, "once", &order->once, "own_job_only", &order->own_job_only,
                       "awaited", &order->awaited) == 0 &&
           (uint32_t)order->rank < order->root->settings.plan->map.size;
}

bool directory_on_request(void *context, const struct message *message)
{
    struct order order = {.root = context};
    bool valid = read_order(&order, message);
    if (valid && order.action == NAMES_LOOKUP) {
        look_up(&order);
    } else if (valid) {
        bool ok = order.action == NAMES_PUBLISH ? publish(&order) : unpublish(&order);
        rpc_respond(order.root->rpc, &order.request, &(struct rpc_response){.ok = ok});
    }
    strv_clear(&order.names);
    return valid;
}

void directory_forget_job(struct wireup_root *root)
{
    struct lookup *lookup;
    struct lookup *next;
    DL_FOREACH_SAFE (root->instance->lookups, lookup, next) {
        if (lookup->root == root)
            end_lookup(lookup, NULL);
    }
}

void directory_forget_family(struct wireup_instance *instance, const struct family *family)
{
    struct published *entry;
    struct published *next;
    HASH_ITER (hh, instance->names, entry, next) {
        if (entry->family == family)
            withdraw(instance, entry);
    }
}
