/* Gathers. A node keeps one record for each that is under way in its subtree, and sends one part up
 * when nobody is awaited. A part's head wraps the user's: {"id", "members", "dropped", "head"}. The
 * members are pairs of a first host and a count, and are left out for all hosts. "dropped" stands
 * for data that were too large, and counts their bytes. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "runtime/overlay/state.h"
#include "runtime/util/memory.h"

struct gather {
    char *key; /* the kind, a space and the id */
    char *kind;
    enum lane lane;
    json_t *wrapper; /* the first part's, into which the others are merged */
    struct parcel *data;
    uint64_t size; /* of all data so far, kept or not */
    uint32_t parts;
    bool *awaited; /* each child, and then this node */
    int awaited_count;
    UT_hash_handle hh;
};

static bool unpack_member(const struct tree *tree, json_t *pair, struct span *span)
{
    return json_unpack(pair, "[ii]", &span->first, &span->count) == 0 && span->first >= 0 &&
           span->count >= 0 && span->count <= tree->host_count - span->first;
}

static uint64_t dropped_from(json_t *wrapper)
{
    return (uint64_t)json_integer_value(json_object_get(wrapper, "dropped"));
}

static bool wrapper_is_sound(const struct tree *tree, json_t *wrapper)
{
    json_t *members = json_object_get(wrapper, "members");
    struct span span;
    size_t index;
    json_t *pair;

    json_array_foreach (members, index, pair)
        if (!unpack_member(tree, pair, &span))
            return false;
    return json_is_string(json_object_get(wrapper, "id")) && dropped_from(wrapper) <= INT64_MAX &&
           json_is_object(json_object_get(wrapper, "head")) && (!members || json_is_array(members));
}

static bool any_remains(const struct tree *tree, struct span hosts)
{
    for (int host = hosts.first; span_holds(hosts, host); host++)
        if (host == tree->self || !tree->gone[host - tree->below.first])
            return true;
    return false;
}

/* Whether a part is still to come from a child's subtree, or from this node after the last child.
 */
static bool takes_part(const struct tree *tree, const struct gather *gather, int index)
{
    struct span hosts = index < tree->child_count
                            ? tree->children[index].hosts
                            : (struct span){tree->self, tree->self != CHANNEL_ROOT};
    json_t *members = json_object_get(gather->wrapper, "members");
    struct span span;
    size_t position;
    json_t *pair;

    json_array_foreach (members, position, pair)
        if (unpack_member(tree, pair, &span) && any_remains(tree, span_overlap(span, hosts)))
            return true;
    return !members && any_remains(tree, hosts);
}

static struct gather *begin(struct tree *tree, char *key, const struct message *part)
{
    struct gather *gather = memory_new(1, sizeof *gather);

    gather->key = key;
    gather->kind = memory_copy(part->kind);
    gather->lane = part->lane;
    gather->wrapper = json_incref(part->head);
    gather->data = parcel_new();
    gather->awaited = memory_new((size_t)tree->child_count + 1, sizeof *gather->awaited);
    for (int index = 0; index <= tree->child_count; index++) {
        gather->awaited[index] = takes_part(tree, gather, index);
        gather->awaited_count += gather->awaited[index];
    }

    HASH_ADD_KEYPTR(hh, tree->gathers, key, strlen(key), gather);
    memory_check(gather->hh.tbl);
    return gather;
}

static void destroy(struct gather *gather)
{
    json_decref(gather->wrapper);
    parcel_release(gather->data);
    free(gather->awaited);
    free(gather->kind);
    free(gather->key);
    free(gather);
}

static bool finish(struct tree *tree, struct gather *gather)
{
    struct message whole = {
        .kind = gather->kind,
        .lane = gather->lane,
        .data = gather->data->bytes,
        .size = gather->data->size,
        .source = tree->self,
    };
    bool sound = true;

    HASH_DELETE(hh, tree->gathers, gather);
    if (tree->self == CHANNEL_ROOT) {
        whole.head = json_object_get(gather->wrapper, "head");
        whole.parts = gather->parts;
        whole.dropped = dropped_from(gather->wrapper);
        sound = tree_deliver(tree, &whole);
    } else {
        if (json_object_set_new(gather->wrapper, "parts", json_integer(gather->parts)))
            memory_exhausted();
        whole.head = json_incref(gather->wrapper);
        tree_send_over(tree, &tree->parent, TARGET_GATHER, &whole);
    }
    destroy(gather);
    return sound;
}

static void stop_awaiting(struct gather *gather, int index)
{
    gather->awaited_count -= gather->awaited[index];
    gather->awaited[index] = false;
}

static void add_data(struct gather *gather, const struct message *part)
{
    uint64_t size = MAX(part->size, dropped_from(part->head));

    gather->size = MIN(gather->size + size, INT64_MAX);
    if (gather->size <= MESSAGE_DATA_MAX) {
        parcel_append(gather->data, part->data, part->size);
        return;
    }

    parcel_release(gather->data);
    gather->data = parcel_new();
    if (json_object_set_new(gather->wrapper, "dropped", json_integer((json_int_t)gather->size)))
        memory_exhausted();
}

/* A part that is not awaited is no fault: the news of its host's loss may have overtaken it. */
static bool add_part(struct tree *tree, int index, const struct message *part)
{
    char *key =
        memory_format("%s %s", part->kind, json_string_value(json_object_get(part->head, "id")));
    const struct kind *kind = tree_find_kind(tree, part->kind);
    struct gather *gather;

    HASH_FIND_STR(tree->gathers, key, gather);
    if (gather) {
        free(key);
        if (kind && kind->merge)
            kind->merge(kind->merge_context, json_object_get(gather->wrapper, "head"),
                        json_object_get(part->head, "head"));
    } else {
        gather = begin(tree, key, part);
    }

    add_data(gather, part);
    gather->parts += (uint32_t)json_integer_value(json_object_get(part->head, "parts"));
    stop_awaiting(gather, index);
    return gather->awaited_count > 0 || finish(tree, gather);
}

bool gather_hear(struct tree *tree, struct child *from, const struct message *message)
{
    return wrapper_is_sound(tree, message->head) &&
           add_part(tree, (int)(from - tree->children), message);
}

void tree_gather(struct tree *tree, const char *id, const struct span *members, size_t member_count,
                 const struct message *message)
{
    json_t *pairs = members ? memory_check(json_array()) : NULL;
    struct message part = *message;

    for (size_t index = 0; members && index < member_count; index++)
        if (json_array_append_new(pairs,
                                  json_pack("[ii]", members[index].first, members[index].count)))
            memory_exhausted();

    part.head = memory_check(json_pack("{ss si so* so}", "id", id, "parts", 1, "members", pairs,
                                       "head", message->head ? message->head : json_object()));
    add_part(tree, tree->child_count, &part);
    json_decref(part.head);
}

void gather_review(struct tree *tree)
{
    struct gather *gather;
    struct gather *next;

    HASH_ITER (hh, tree->gathers, gather, next) {
        for (int index = 0; index < tree->child_count; index++)
            if (gather->awaited[index] && !takes_part(tree, gather, index))
                stop_awaiting(gather, index);
        if (gather->awaited_count == 0)
            finish(tree, gather);
    }
}

void gather_clear(struct tree *tree)
{
    struct gather *gather = tree->gathers;

    HASH_CLEAR(hh, tree->gathers);
    while (gather) {
        struct gather *next = gather->hh.next;

        destroy(gather);
        gather = next;
    }
}
