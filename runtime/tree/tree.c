#include "runtime/tree/tree.h"

#include <stdlib.h>
#include <string.h>

#include <utlist.h>

#include "runtime/plan/memory.h"
#include "runtime/tree/state.h"

struct tree *tree_new(const struct tree_transport *transport, void *context)
{
    struct tree *tree = memory_new(1, sizeof *tree);

    tree->transport = transport;
    tree->context = context;
    tree->parent = (struct edge){.transport = transport, .context = context};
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

void tree_handle(struct tree *tree, const char *kind, tree_handler *handler, void *context)
{
    struct kind *entry = provide_kind(tree, kind);

    entry->handler = handler;
    entry->handler_context = context;
}

void tree_merge_with(struct tree *tree, const char *kind, tree_merge *merge, void *context)
{
    struct kind *entry = provide_kind(tree, kind);

    entry->merge = merge;
    entry->merge_context = context;
}

bool tree_deliver(struct tree *tree, const struct tree_message *message)
{
    const struct kind *kind = tree_find_kind(tree, message->kind);

    if (!kind || !kind->handler || tree->stopped)
        return true;
    return kind->handler(kind->handler_context, message);
}

/* ---- Sending ---- */

static void route(struct tree *tree, int target, enum tree_lane lane, struct parcel *parcel)
{
    if (target == TREE_BELOW) {
        for (int child = 0; child < tree->child_count; child++)
            edge_send(&tree->children[child].edge, lane, parcel);
        return;
    }

    struct child *child = tree_child_toward(tree, target);

    edge_send(child ? &child->edge : &tree->parent, lane, parcel);
}

static void send_to_self(struct tree *tree, const struct tree_message *message)
{
    struct tree_message own = *message;

    own.source = tree->self;
    own.head = message->head ? json_incref(message->head) : memory_check(json_object());
    tree_deliver(tree, &own);
    json_decref(own.head);
}

static void post(struct tree *tree, int target, const struct tree_message *message, bool lend)
{
    if (target == tree->self) {
        send_to_self(tree, message);
    } else {
        struct envelope envelope = {ONLY_JOB, tree->self, target};
        struct parcel *parcel = parcel_pack(envelope, message, lend);

        route(tree, target, message->lane, parcel);
        parcel_release(parcel);
    }
    json_decref(message->head);
}

void tree_send(struct tree *tree, int target, const struct tree_message *message)
{
    post(tree, target, message, false);
}

void tree_lend(struct tree *tree, int target, const struct tree_message *message)
{
    post(tree, target, message, true);
}

void tree_send_over(struct tree *tree, struct edge *edge, int target,
                    const struct tree_message *message)
{
    struct parcel *parcel =
        parcel_pack((struct envelope){ONLY_JOB, tree->self, target}, message, false);

    edge_send(edge, message->lane, parcel);
    parcel_release(parcel);
    json_decref(message->head);
}

/* ---- Pushing back ---- */

bool tree_has_room(const struct tree *tree, int target, enum tree_lane lane)
{
    if (target == TREE_BELOW) {
        for (int child = 0; child < tree->child_count; child++)
            if (!edge_has_room(&tree->children[child].edge, lane))
                return false;
        return true;
    }

    const struct child *child = tree_child_toward(tree, target);

    return target == tree->self || edge_has_room(child ? &child->edge : &tree->parent, lane);
}

void tree_on_room(struct tree *tree, enum tree_lane lane, void (*room)(void *), void *context)
{
    tree->lanes[lane].room = room;
    tree->lanes[lane].room_context = context;
}

/* Children wait for the queue upwards and the parent for those downwards, never the other way
 * round: each wait points one way along the tree, so waits cannot form a ring. */
static void offer_credit(struct tree *tree, struct edge *edge, enum tree_lane lane)
{
    int onward = edge == &tree->parent ? TREE_BELOW : TREE_ROOT;

    if (edge_owes(edge, lane) && !tree->lanes[lane].held && tree_has_room(tree, onward, lane))
        edge_grant(edge, lane);
}

static void offer_credit_to_all(struct tree *tree, enum tree_lane lane)
{
    offer_credit(tree, &tree->parent, lane);
    for (int child = 0; child < tree->child_count; child++)
        offer_credit(tree, &tree->children[child].edge, lane);
}

void tree_hold(struct tree *tree, enum tree_lane lane, bool held)
{
    bool released = tree->lanes[lane].held && !held;

    tree->lanes[lane].held = held;
    if (released)
        offer_credit_to_all(tree, lane);
}

/* Neighbours come before this node's own sources, which could otherwise take all the room. */
static void share_room(struct tree *tree, enum tree_lane lane)
{
    offer_credit_to_all(tree, lane);
    if (tree->lanes[lane].room && !tree->stopped)
        tree->lanes[lane].room(tree->lanes[lane].room_context);
}

void tree_writable(struct tree *tree)
{
    edge_flush(&tree->parent);
    for (int child = 0; child < tree->child_count; child++)
        edge_flush(&tree->children[child].edge);
    for (enum tree_lane lane = TREE_CONTROL; lane < TREE_LANES; lane++)
        share_room(tree, lane);
}

/* ---- Receiving ---- */

/* A whole message that came from a neighbour. */
struct arrival {
    struct child *from; /* NULL for the parent */
    enum tree_lane lane;
    const void *bytes;
    size_t size;
    struct parcel *parcel; /* holds the same bytes, or is NULL */
    struct letter letter;
};

bool tree_tag_is_output(uint32_t tag)
{
    return (tag & EDGE_TAG_LANE) == TREE_OUTPUT || (tag & EDGE_TAG_LANE) == TREE_ERRORS;
}

static bool open_letter(const struct letter *letter, enum tree_lane lane,
                        struct tree_message *message)
{
    *message = (struct tree_message){
        .kind = letter->kind,
        .lane = lane,
        .head = letter_head(letter),
        .data = letter->data,
        .size = letter->data_size,
        .source = letter->envelope.source,
    };
    return message->head != NULL;
}

/* Whether a message could have come this way. Handlers rely on it for `source`. */
static bool is_plausible(const struct tree *tree, const struct child *from, struct envelope sent)
{
    struct span nodes = {TREE_ROOT, tree->host_count + 1};

    if (from) {
        if (!span_holds(from->hosts, sent.source))
            return false;
        return sent.target == TARGET_NEIGHBOUR || sent.target == TARGET_GATHER ||
               (span_holds(nodes, sent.target) && !span_holds(from->hosts, sent.target));
    }

    struct span subtree = {tree->self, tree->below.count + 1};

    return span_holds(nodes, sent.source) && !span_holds(subtree, sent.source) &&
           (sent.target == TREE_BELOW || span_holds(subtree, sent.target));
}

static void pass_on(struct tree *tree, struct arrival *arrival)
{
    if (!arrival->parcel) {
        arrival->parcel = parcel_new();
        parcel_append(arrival->parcel, arrival->bytes, arrival->size);
    }
    route(tree, arrival->letter.envelope.target, arrival->lane, arrival->parcel);
}

static bool dispatch(struct tree *tree, struct arrival *arrival)
{
    if (!letter_parse(&arrival->letter, arrival->bytes, arrival->size))
        return false;

    struct envelope envelope = arrival->letter.envelope;

    if (envelope.job != ONLY_JOB || !is_plausible(tree, arrival->from, envelope))
        return false;
    if (envelope.target >= TREE_ROOT && envelope.target != tree->self) {
        pass_on(tree, arrival);
        return true;
    }

    struct tree_message message;
    bool sound;

    if (!open_letter(&arrival->letter, arrival->lane, &message))
        return false;
    if (envelope.target == TREE_BELOW && tree->child_count > 0)
        pass_on(tree, arrival);

    if (envelope.target == TARGET_NEIGHBOUR)
        sound = members_hear(tree, arrival->from, &message);
    else if (envelope.target == TARGET_GATHER)
        sound = gather_hear(tree, arrival->from, &message);
    else
        sound = tree_deliver(tree, &message);
    json_decref(message.head);
    return sound;
}

static bool receive_from_neighbour(struct tree *tree, struct child *from, uint32_t tag,
                                   const void *bytes, size_t size)
{
    struct edge *edge = from ? &from->edge : &tree->parent;
    struct arrival arrival = {.from = from, .bytes = bytes, .size = size};
    enum edge_arrival what = edge_receive(edge, tag, bytes, size, &arrival.parcel);

    if (what == EDGE_MALFORMED)
        return false;
    arrival.lane = tag & EDGE_TAG_LANE;

    if (what == EDGE_CREDIT) {
        edge_flush(edge);
        share_room(tree, arrival.lane);
        return true;
    }

    if (arrival.parcel) {
        arrival.bytes = arrival.parcel->bytes;
        arrival.size = arrival.parcel->size;
    }

    bool sound = what == EDGE_PIECE || dispatch(tree, &arrival);

    parcel_release(arrival.parcel);
    offer_credit(tree, edge, arrival.lane);
    return sound;
}

static bool receive_from_stranger(struct tree *tree, tree_peer peer, uint32_t tag,
                                  const void *bytes, size_t size)
{
    struct letter letter;
    struct tree_message message;

    if (tag != (TREE_CONTROL | EDGE_TAG_LAST) || !letter_parse(&letter, bytes, size) ||
        letter.envelope.job != ONLY_JOB || letter.envelope.target != TARGET_NEIGHBOUR ||
        !open_letter(&letter, TREE_CONTROL, &message))
        return false;

    bool sound = members_greet(tree, peer, &message);

    json_decref(message.head);
    return sound;
}

void tree_receive(struct tree *tree, tree_peer peer, uint32_t tag, const void *bytes, size_t size)
{
    struct child *child;
    bool sound;

    if (tree->stopped)
        return;

    HASH_FIND(hh, tree->children_by_peer, &peer, sizeof peer, child);
    if (child || (tree->placed && peer == tree->parent.peer))
        sound = receive_from_neighbour(tree, child, tag, bytes, size);
    else
        sound = receive_from_stranger(tree, peer, tag, bytes, size);

    if (!sound)
        tree_hang_up(tree, peer, LOSS_GARBLED, "it sent a malformed message");
}
