#include "runtime/overlay/tree.h"

#include <stdlib.h>
#include <string.h>

#include <utlist.h>

#include "runtime/overlay/state.h"
#include "runtime/util/memory.h"

static void backend_send(struct channel *channel, int target, const struct message *message,
                         bool lend)
{
    (lend ? tree_lend : tree_send)((struct tree *)channel, target, message);
}

static bool backend_has_room(const struct channel *channel, int target, enum lane lane)
{
    return tree_has_room((const struct tree *)channel, target, lane);
}

static void backend_hold(struct channel *channel, enum lane lane, bool held)
{
    tree_hold((struct tree *)channel, lane, held);
}

static void backend_gather(struct channel *channel, const char *id, const struct span *members,
                           size_t member_count, const struct message *message)
{
    tree_gather((struct tree *)channel, id, members, member_count, message);
}

static const struct channel_backend backend = {backend_send, backend_has_room, backend_hold,
                                               backend_gather, channel_clear};

struct channel *tree_channel(struct tree *tree)
{
    return &tree->channel;
}

struct tree *tree_new(const struct tree_transport *transport, void *context)
{
    struct tree *tree = memory_new(1, sizeof *tree);

    tree->channel.backend = &backend;
    tree->transport = transport;
    tree->context = context;
    tree->parent = (struct edge){.transport = transport, .context = context};
    join_begin(tree);
    members_begin(tree);
    return tree;
}

void tree_free(struct tree *tree)
{
    struct kind *kind;
    struct kind *next;

    HASH_CLEAR(hh, tree->children_by_peer);
    for (int child = 0; child < tree->child_count; child++)
        edge_close(&tree->children[child].edge);
    edge_close(&tree->parent);
    gather_clear(tree);
    channel_clear(&tree->channel);
    LL_FOREACH_SAFE (tree->kinds, kind, next)
        free(kind);

    free(tree->children);
    free(tree->gone);
    free(tree->name);
    free(tree);
}

/* ---- Where this node stands ---- */

int tree_self(const struct tree *tree)
{
    return tree->self;
}

int tree_parent(const struct tree *tree)
{
    return shape_parent((struct span){0, tree->host_count}, tree->fanout, tree->self);
}

const char *tree_name(const struct tree *tree)
{
    return tree->name;
}

int tree_host_count(const struct tree *tree)
{
    return tree->host_count;
}

struct span tree_below(const struct tree *tree)
{
    return tree->below;
}

int tree_child_count(const struct tree *tree)
{
    return tree->child_count;
}

struct span tree_child(const struct tree *tree, int child)
{
    return tree->children[child].hosts;
}

tree_peer tree_parent_peer(const struct tree *tree)
{
    return tree->parent.peer;
}

tree_peer tree_child_peer(const struct tree *tree, int child)
{
    return tree->children[child].edge.peer;
}

struct child *tree_child_toward(const struct tree *tree, int host)
{
    if (!span_holds(tree->below, host))
        return NULL;
    return &tree->children[shape_child_toward(tree->below, tree->fanout, host)];
}

struct child *tree_own_child(const struct tree *tree, int host)
{
    struct child *child = tree_child_toward(tree, host);

    return child && child->hosts.first == host ? child : NULL;
}

struct child *tree_child_at(const struct tree *tree, tree_peer peer)
{
    struct child *child;

    HASH_FIND(hh, tree->children_by_peer, &peer, sizeof peer, child);
    return child;
}

/* ---- Handlers ---- */

struct kind *tree_find_kind(const struct tree *tree, const char *name)
{
    struct kind *kind = tree->kinds;

    while (kind && strcmp(kind->name, name) != 0)
        kind = kind->next;
    return kind;
}

static struct kind *provide_kind(struct tree *tree, const char *name)
{
    struct kind *kind = tree_find_kind(tree, name);

    if (!kind) {
        kind = memory_new(1, sizeof *kind);
        kind->name = name;
        LL_PREPEND(tree->kinds, kind);
    }
    return kind;
}

void tree_merge_with(struct tree *tree, const char *kind, tree_merge *merge, void *context)
{
    struct kind *entry = provide_kind(tree, kind);

    entry->merge = merge;
    entry->merge_context = context;
}

bool tree_deliver(struct tree *tree, const struct message *message)
{
    return tree->stopped || channel_deliver(&tree->channel, message);
}

/* ---- Sending ---- */

void tree_route(struct tree *tree, int target, enum lane lane, struct parcel *parcel)
{
    if (target == CHANNEL_ALL) {
        for (int child = 0; child < tree->child_count; child++)
            edge_send(&tree->children[child].edge, lane, parcel);
        return;
    }

    struct child *child = tree_child_toward(tree, target);

    edge_send(child ? &child->edge : &tree->parent, lane, parcel);
}

static void send_to_self(struct tree *tree, const struct message *message)
{
    struct message own = *message;

    own.source = tree->self;
    own.head = message->head ? json_incref(message->head) : memory_check(json_object());
    tree_deliver(tree, &own);
    json_decref(own.head);
}

static void post(struct tree *tree, int target, const struct message *message, bool lend)
{
    if (target == tree->self) {
        send_to_self(tree, message);
    } else {
        struct envelope envelope = {ONLY_JOB, tree->self, target};
        struct parcel *parcel = parcel_pack(envelope, message, lend);

        tree_route(tree, target, message->lane, parcel);
        parcel_release(parcel);
    }
    json_decref(message->head);
}

void tree_send(struct tree *tree, int target, const struct message *message)
{
    post(tree, target, message, false);
}

void tree_lend(struct tree *tree, int target, const struct message *message)
{
    post(tree, target, message, true);
}

void tree_send_over(struct tree *tree, struct edge *edge, int target, const struct message *message)
{
    struct parcel *parcel =
        parcel_pack((struct envelope){ONLY_JOB, tree->self, target}, message, false);

    edge_send(edge, message->lane, parcel);
    parcel_release(parcel);
    json_decref(message->head);
}

void tree_tell_neighbour(struct tree *tree, struct edge *edge, const char *kind, json_t *head,
                         const void *data, size_t size)
{
    tree_send_over(
        tree, edge, TARGET_NEIGHBOUR,
        &(struct message){.kind = kind, .head = memory_check(head), .data = data, .size = size});
}

/* ---- Pushing back ---- */

bool tree_has_room(const struct tree *tree, int target, enum lane lane)
{
    if (target == CHANNEL_ALL) {
        for (int child = 0; child < tree->child_count; child++)
            if (!edge_has_room(&tree->children[child].edge, lane))
                return false;
        return true;
    }

    const struct child *child = tree_child_toward(tree, target);

    return target == tree->self || edge_has_room(child ? &child->edge : &tree->parent, lane);
}

/* Children wait for the queue upwards and the parent for those downwards, never the other way
 * round: each wait points one way along the tree, so waits cannot form a ring. */
void tree_offer_credit(struct tree *tree, struct edge *edge, enum lane lane)
{
    int onward = edge == &tree->parent ? CHANNEL_ALL : CHANNEL_ROOT;

    if (edge_owes(edge, lane) && !tree->held[lane] && tree_has_room(tree, onward, lane))
        edge_grant(edge, lane);
}

static void offer_credit_to_all(struct tree *tree, enum lane lane)
{
    tree_offer_credit(tree, &tree->parent, lane);
    for (int child = 0; child < tree->child_count; child++)
        tree_offer_credit(tree, &tree->children[child].edge, lane);
}

void tree_hold(struct tree *tree, enum lane lane, bool held)
{
    bool released = tree->held[lane] && !held;

    tree->held[lane] = held;
    if (released)
        offer_credit_to_all(tree, lane);
}

/* Neighbours come before this node's own sources, which could otherwise take all the room. */
void tree_share_room(struct tree *tree, enum lane lane)
{
    offer_credit_to_all(tree, lane);
    if (!tree->stopped)
        channel_offer_room(&tree->channel, lane);
}

void tree_writable(struct tree *tree)
{
    edge_flush(&tree->parent);
    for (int child = 0; child < tree->child_count; child++)
        edge_flush(&tree->children[child].edge);
    for (enum lane lane = LANE_CONTROL; lane < LANES; lane++)
        tree_share_room(tree, lane);
}
