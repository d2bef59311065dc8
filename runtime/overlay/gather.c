/* Gathers. A node keeps one record for each that is under way in its subtree, and sends one part up
 * when nobody is awaited. A part's head wraps the user's: {"id", "parts", "members", "dropped",
 * "head"}. The members are pairs of a first host and a count, and are left out for all hosts.
 * "dropped" stands for data that were too large, and counts their bytes.
 *
 * A repair begins all of a channel's gathers again, in a new epoch, so no part can count twice.
 * For that each host keeps its own parts, until the root says that their gathers are done. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include <utlist.h>

#include "runtime/overlay/state.h"
#include "runtime/util/memory.h"

/* The root tells of finished gathers in batches: of 64, or fewer large ones. */
#define DONE_BATCH_BYTES ((size_t)256 << 10)
#define DONE_OVERHEAD_BYTES (DONE_BATCH_BYTES / 64)

/* Those who give parts to a node: the node itself, and then its ports. */
#define GIVER_SELF 0
#define GIVER_OF(port) (1 + (port)->index)

struct gather {
    char *key; /* the kind, a space and the id */
    char *kind;
    enum lane lane;
    json_t *wrapper; /* the first part's */
    struct msgbuf *data;
    uint64_t size; /* of all data so far, kept or not */
    uint32_t parts;
    bool *awaited; /* for each giver */
    int giver_count;
    int awaited_count;
    UT_hash_handle hh;
};

/* ---- Wrappers ---- */

static bool unpack_member(json_t *pair, struct span *span)
{
    return json_unpack(pair, "[ii]", &span->first, &span->count) == 0 && span->first >= 0 &&
           span->count >= 0 && span->count <= (int)HOSTS_MAX - span->first;
}

static uint64_t dropped_from(json_t *wrapper)
{
    return (uint64_t)json_integer_value(json_object_get(wrapper, "dropped"));
}

static bool wrapper_is_valid(json_t *wrapper)
{
    json_t *members = json_object_get(wrapper, "members");
    struct span span;
    size_t index;
    json_t *pair;

    json_array_foreach (members, index, pair)
        if (!unpack_member(pair, &span))
            return false;
    return json_is_string(json_object_get(wrapper, "id")) && dropped_from(wrapper) <= INT64_MAX &&
           json_is_object(json_object_get(wrapper, "head")) && (!members || json_is_array(members));
}

static char *key_of(const struct message *part)
{
    return memory_format("%s %s", part->kind, json_string_value(json_object_get(part->head, "id")));
}

/* ---- Who is awaited ---- */

static void mark_givers(const struct tree_channel *channel, struct span numbers, bool *givers)
{
    const struct tree *tree = channel->tree;
    const struct child *last = NULL;

    numbers = span_overlap(numbers, (struct span){0, channel->map.count});
    givers[GIVER_SELF] |= span_holds(numbers, channel->base.self);

    while (numbers.count > 0 && channel->ports) {
        struct span hosts = span_overlap(hostmap_take(&channel->map, &numbers), tree->below);

        for (int host = hosts.first; span_holds(hosts, host); host++) {
            const struct child *child = tree_child_toward(tree, host);

            if (child && child != last)
                givers[GIVER_OF(edge_port(&child->edge, channel->id))] = true;
            last = child;
        }
    }
}

/* For each giver, whether it stands for a member that is still here. For free(). */
static bool *find_givers(const struct tree_channel *channel, json_t *wrapper)
{
    bool *givers = memory_new((size_t)channel->port_count + 1, sizeof *givers);
    json_t *members = json_object_get(wrapper, "members");
    struct span span;
    size_t index;
    json_t *pair;

    if (!members)
        mark_givers(channel, (struct span){0, channel->map.count}, givers);
    json_array_foreach (members, index, pair)
        if (unpack_member(pair, &span))
            mark_givers(channel, span, givers);
    return givers;
}

static void stop_awaiting(struct gather *gather, int giver)
{
    gather->awaited_count -= gather->awaited[giver];
    gather->awaited[giver] = false;
}

/* ---- Records ---- */

static struct gather *begin(struct tree_channel *channel, const char *key,
                            const struct message *part)
{
    struct gather *gather = memory_new(1, sizeof *gather);

    gather->key = memory_copy(key);
    gather->kind = memory_copy(part->kind);
    gather->lane = part->lane;
    gather->wrapper = json_incref(part->head);
    gather->data = msgbuf_new();
    gather->awaited = find_givers(channel, part->head);
    gather->giver_count = channel->port_count + 1;
    for (int giver = 0; giver < gather->giver_count; giver++)
        gather->awaited_count += gather->awaited[giver];

    HASH_ADD_KEYPTR(hh, channel->gathers, gather->key, strlen(gather->key), gather);
    memory_check(gather->hh.tbl);
    return gather;
}

static void destroy(struct gather *gather)
{
    json_decref(gather->wrapper);
    msgbuf_release(gather->data);
    free(gather->awaited);
    free(gather->kind);
    free(gather->key);
    free(gather);
}

static void forget_all(struct tree_channel *channel)
{
    struct gather *gather = channel->gathers;

    HASH_CLEAR(hh, channel->gathers);
    while (gather) {
        struct gather *next = gather->hh.next;

        destroy(gather);
        gather = next;
    }
}

void gather_clear(struct tree_channel *channel)
{
    forget_all(channel);
    history_clear(&channel->parts);
    json_decref(channel->done);
}

/* ---- Finishing ---- */

static void tell_done(struct tree_channel *channel)
{
    if (channel->done)
        channels_tell(channel, CHANNEL_ALL, "tree.done", json_pack("{so}", "keys", channel->done));
    channel->done = NULL;
    channel->done_bytes = 0;
}

static bool deliver(struct tree_channel *channel, const struct gather *gather,
                    struct message *whole)
{
    if (!channel->done)
        channel->done = memory_check(json_array());
    (void)json_array_append_new(channel->done, json_string(gather->key));
    channel->done_bytes += gather->size + DONE_OVERHEAD_BYTES;
    if (channel->done_bytes >= DONE_BATCH_BYTES)
        tell_done(channel);

    whole->head = json_object_get(gather->wrapper, "head");
    whole->source = CHANNEL_ROOT;
    whole->parts = gather->parts;
    whole->dropped = dropped_from(gather->wrapper);
    return channels_deliver(channel, whole);
}

static void pass_up(struct tree_channel *channel, const struct gather *gather,
                    struct message *whole)
{
    struct envelope envelope = {
        .channel = channel->id, .target = TARGET_GATHER, .epoch = channel->epoch};

    if (json_object_set_new(gather->wrapper, "parts", json_integer(gather->parts)))
        memory_exhausted();
    whole->head = gather->wrapper;

    struct msgbuf *msgbuf = msgbuf_pack(envelope, whole, false);

    port_send(channel->up, gather->lane, msgbuf);
    msgbuf_release(msgbuf);
}

/* Returns a block for free() that now holds the data, or NULL. */
static void *merge(const struct tree *tree, struct message *whole)
{
    const struct merger *merger = tree->mergers;
    size_t size = 0;

    while (merger && strcmp(merger->kind, whole->kind) != 0)
        merger = merger->next;

    void *merged = merger && whole->size > 0
                       ? merger->merge(merger->context, whole->data, whole->size, &size)
                       : NULL;

    if (merged) {
        whole->data = merged;
        whole->size = size;
    }
    return merged;
}

static bool finish(struct tree_channel *channel, struct gather *gather)
{
    struct message whole = {
        .kind = gather->kind,
        .lane = gather->lane,
        .data = gather->data->bytes,
        .size = gather->data->size,
    };
    void *merged = merge(channel->tree, &whole);
    bool valid = true;

    HASH_DELETE(hh, channel->gathers, gather);
    if (tree_is_root(channel->tree))
        valid = deliver(channel, gather, &whole);
    else
        pass_up(channel, gather, &whole);
    free(merged);
    destroy(gather);
    return valid;
}

void tree_merge_with(struct tree *tree, const char *kind, tree_merge *function, void *context)
{
    struct merger *merger = memory_new(1, sizeof *merger);

    *merger = (struct merger){.kind = kind, .merge = function, .context = context};
    LL_PREPEND(tree->mergers, merger);
}

/* ---- Parts ---- */

static void add_data(struct gather *gather, const struct message *part)
{
    uint64_t size = MAX(part->size, dropped_from(part->head));

    gather->size = MIN(gather->size + size, INT64_MAX);
    if (gather->size <= MESSAGE_DATA_MAX && size == part->size && !dropped_from(gather->wrapper)) {
        msgbuf_append(gather->data, part->data, part->size);
        return;
    }

    msgbuf_release(gather->data);
    gather->data = msgbuf_new();
    if (json_object_set_new(gather->wrapper, "dropped", json_integer((json_int_t)gather->size)))
        memory_exhausted();
}

static struct gather *find(const struct tree_channel *channel, const char *key)
{
    struct gather *known;

    HASH_FIND_STR(channel->gathers, key, known);
    return known;
}

/* Data that would be dropped are not worth keeping for a repair. */
static void drop_if_too_large(const struct gather *known, struct message *part)
{
    if (part->size + (known ? known->size : 0) <= MESSAGE_DATA_MAX)
        return;
    if (json_object_set_new(part->head, "dropped", json_integer((json_int_t)part->size)))
        memory_exhausted();
    part->size = 0;
}

/* `known` is the gather with that key, or NULL. A part that is not awaited is no fault: the news of
 * its host's loss may have overtaken it. */
static bool add_part(struct tree_channel *channel, const char *key, struct gather *known, int giver,
                     const struct message *part)
{
    struct gather *gather = known ? known : begin(channel, key, part);

    if (giver >= gather->giver_count || !gather->awaited[giver]) {
        if (!known) {
            HASH_DELETE(hh, channel->gathers, gather);
            destroy(gather);
        }
        return true;
    }

    add_data(gather, part);
    gather->parts += (uint32_t)json_integer_value(json_object_get(part->head, "parts"));
    stop_awaiting(gather, giver);
    return gather->awaited_count > 0 || finish(channel, gather);
}

bool gather_hear(struct tree_channel *channel, const struct port *from, const struct message *part)
{
    if (!wrapper_is_valid(part->head))
        return false;

    char *key = key_of(part);
    bool valid = add_part(channel, key, find(channel, key), GIVER_OF(from), part);

    free(key);
    return valid;
}

void gather_give(struct tree_channel *channel, const char *id, const struct span *members,
                 size_t member_count, const struct message *message)
{
    json_t *pairs = members ? memory_check(json_array()) : NULL;
    struct message part = *message;

    for (size_t index = 0; members && index < member_count; index++)
        if (json_array_append_new(pairs,
                                  json_pack("[ii]", members[index].first, members[index].count)))
            memory_exhausted();
    part.head = memory_check(json_pack("{ss si so* so}", "id", id, "parts", 1, "members", pairs,
                                       "head", message->head ? message->head : json_object()));

    if (channel->base.self >= 0 && !channel->closed && !channel->tree->stopped) {
        char *key = key_of(&part);
        struct gather *known = find(channel, key);

        drop_if_too_large(known, &part);

        struct msgbuf *kept = msgbuf_pack((struct envelope){0}, &part, false);

        history_add(&channel->parts,
                    (struct history_entry){.msgbuf = kept, .lane = part.lane, .key = key});
        msgbuf_release(kept);
        add_part(channel, key, known, GIVER_SELF, &part);
    }
    json_decref(part.head);
}

static struct history_entry *find_own_part(const struct tree_channel *channel, const char *key)
{
    struct history_entry *entry = channel->parts.entries;

    while (entry && strcmp(entry->key, key) != 0)
        entry = entry->next;
    return entry;
}

static bool open_own_part(const struct history_entry *entry, struct message *part)
{
    struct message_view view;

    return message_parse(&view, entry->msgbuf->bytes, entry->msgbuf->size) &&
           message_open(part, &view, entry->lane);
}

bool gather_hear_done(struct tree_channel *channel, const struct message *message)
{
    size_t index;
    json_t *key;

    json_array_foreach (json_object_get(message->head, "keys"), index, key) {
        if (!json_is_string(key))
            return false;

        struct history_entry *entry = find_own_part(channel, json_string_value(key));

        if (entry)
            history_remove(&channel->parts, entry);
    }
    return true;
}

bool gather_hear_recall(struct tree_channel *channel, const struct message *message)
{
    struct message part = {.head = message->head};
    const char *id;

    if (json_unpack(message->head, "{ss ss}", "kind", &part.kind, "id", &id) != 0)
        return false;
    if (channel->base.self < 0)
        return true;

    char *key = key_of(&part);
    const struct history_entry *entry = find_own_part(channel, key);
    bool given = entry && open_own_part(entry, &part);
    json_t *head = memory_check(json_pack("{ss sb}", "id", id, "given", given));

    channel_send(&channel->base, CHANNEL_ROOT,
                 &(struct message){
                     .kind = CHANNEL_RECALLED, .head = head, .data = part.data, .size = part.size});
    if (given)
        json_decref(part.head);
    free(key);
    return true;
}

/* ---- When the tree changes ---- */

void gather_review(struct tree_channel *channel)
{
    struct gather *gather;
    struct gather *next;

    HASH_ITER (hh, channel->gathers, gather, next) {
        bool *givers = find_givers(channel, gather->wrapper);

        for (int giver = 0; giver < gather->giver_count; giver++)
            if (!givers[giver])
                stop_awaiting(gather, giver);
        free(givers);
        if (gather->awaited_count == 0)
            finish(channel, gather);
    }
}

void gather_restart(struct tree_channel *channel)
{
    const struct history_entry *entry;
    struct message part;

    forget_all(channel);
    tell_done(channel);
    DL_FOREACH (channel->parts.entries, entry) {
        if (open_own_part(entry, &part)) {
            add_part(channel, entry->key, find(channel, entry->key), GIVER_SELF, &part);
            json_decref(part.head);
        }
    }
}
