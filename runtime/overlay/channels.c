/* The channels on a tree: opening and closing them, and what stands behind channel.h. */
#include <stdlib.h>
#include <string.h>

#include <utlist.h>

#include "runtime/overlay/state.h"
#include "runtime/util/memory.h"

#define OWN_PREFIX "tree."

/* ---- Keeping and freeing ---- */

struct tree_channel *channels_find(const struct tree *tree, uint32_t id)
{
    struct tree_channel *channel;

    HASH_FIND(hh, tree->channels, &id, sizeof id, channel);
    return channel;
}

struct tree_channel *channels_retain(struct tree_channel *channel)
{
    channel->references++;
    return channel;
}

void channels_release(struct tree_channel *channel)
{
    struct port *port;
    struct port *next;

    if (--channel->references > 0)
        return;

    LL_FOREACH_SAFE (channel->ports, port, next)
        port_free(port);
    port_free(channel->up);
    for (enum lane lane = LANE_CONTROL; lane < LANES; lane++)
        history_clear(&channel->histories[lane]);
    history_clear(&channel->parked);
    gather_clear(channel);
    hostmap_clear(&channel->map);
    channel_clear(&channel->base);
    free(channel->sources);
    free(channel);
}

static void retire(struct tree_channel *channel)
{
    channel->closed = true;
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): an open channel is in the table
    HASH_DELETE(hh, channel->tree->channels, channel);
    channels_release(channel);
}

void channels_clear(struct tree *tree)
{
    struct tree_channel *channel;
    struct tree_channel *next;

    HASH_ITER (hh, tree->channels, channel, next)
        retire(channel);
}

void channels_visit(struct tree *tree, void (*visit)(struct tree_channel *channel))
{
    size_t count = 0;
    struct tree_channel **all = memory_new(HASH_COUNT(tree->channels), sizeof(void *));

    for (struct tree_channel *channel = tree->channels; channel; channel = channel->hh.next)
        all[count++] = channels_retain(channel);
    for (size_t index = 0; index < count; index++) {
        if (!all[index]->closed && !tree->stopped)
            visit(all[index]);
        channels_release(all[index]);
    }
    free(all);
}

/* ---- Delivering ---- */

static bool hear_open(struct tree_channel *channel, const struct message *message)
{
    const struct channel_events *events = &channel->tree->events;

    (void)message;
    if (channel->base.self != NOT_A_MEMBER && events->opened)
        events->opened(events->context, &channel->base);
    return true;
}

static bool hear_close(struct tree_channel *channel, const struct message *message)
{
    const struct channel_events *events = &channel->tree->events;

    (void)message;
    if (channel->id == OWN_CHANNEL)
        return false;

    channel->closed = true;
    if (channel->base.self != NOT_A_MEMBER && events->closed)
        events->closed(events->context, &channel->base);
    retire(channel);
    return true;
}

static const struct {
    const char *kind;
    bool to_root;
    bool (*hear)(struct tree_channel *channel, const struct message *message);
} own_kinds[] = {
    {"tree.open", false, hear_open},           {"tree.close", false, hear_close},
    {"tree.ack", false, upward_hear_ack},      {"tree.restart", false, upward_hear_restart},
    {"tree.mark", false, downward_hear_mark},  {"tree.marked", true, downward_hear_marked},
    {"tree.done", false, gather_hear_done},    {"tree.admit", false, join_hear_admit},
    {"tree.grew", false, join_hear_grew},      {"tree.drop", false, members_hear_drop},
    {"tree.doubt", false, members_hear_doubt}, {"tree.blame", true, repair_hear_blame},
    {"tree.knock", true, join_hear_knock},     {CHANNEL_RECALL, false, gather_hear_recall},
};

bool channels_deliver(struct tree_channel *channel, const struct message *message)
{
    bool at_root = tree_is_root(channel->tree);
    bool may_be_own = strncmp(message->kind, OWN_PREFIX, strlen(OWN_PREFIX)) == 0;

    if (channel->closed || channel->tree->stopped)
        return true;

    for (size_t index = 0; may_be_own && index < sizeof own_kinds / sizeof *own_kinds; index++)
        if (strcmp(message->kind, own_kinds[index].kind) == 0)
            return own_kinds[index].to_root == at_root &&
                   (at_root || message->source == CHANNEL_ROOT) &&
                   own_kinds[index].hear(channel, message);
    return channel_deliver(&channel->base, message);
}

/* ---- Behind channel.h ---- */

static void send_to_self(struct tree_channel *channel, const struct message *message)
{
    struct message own = *message;

    own.source = channel->base.self;
    own.head = message->head ? json_incref(message->head) : memory_check(json_object());
    channels_deliver(channels_retain(channel), &own);
    channels_release(channel);
    json_decref(own.head);
}

static void post(struct tree_channel *channel, int target, const struct message *message, bool lend)
{
    struct envelope envelope = {
        .channel = channel->id, .source = channel->base.self, .target = target};
    bool is_node = target >= CHANNEL_ALL && target < channel->map.count;

    if (target == channel->base.self) {
        send_to_self(channel, message);
    } else if (is_node && !channel->closed && !channel->tree->stopped) {
        struct msgbuf *msgbuf = msgbuf_pack(envelope, message, lend);

        if (tree_is_root(channel->tree))
            downward_send(channel, target, message->lane, msgbuf);
        else
            upward_send(channel, message->lane, msgbuf);
        msgbuf_release(msgbuf);
    }
    json_decref(message->head);
}

void channels_tell(struct tree_channel *channel, int target, const char *kind, json_t *head)
{
    post(channel, target, &(struct message){.kind = kind, .head = memory_check(head)}, false);
}

static void send_message(struct channel *base, int target, const struct message *message, bool lend)
{
    struct tree_channel *channel = (struct tree_channel *)base;

    if (base->self != CHANNEL_ROOT || target == CHANNEL_ROOT) {
        post(channel, target, message, lend);
        return;
    }

    if (!channel->announced) {
        channel->announced = true;
        channels_tell(channel, CHANNEL_ALL, "tree.open",
                      json_pack("{so}", "hosts", hostmap_pack(&channel->map)));
    }
    post(channel, target, message, lend);

    channel->greeted |= message->lane == LANE_CONTROL;
    while (channel->greeted && channel->parked.entries) {
        struct history_entry *entry = channel->parked.entries;

        downward_send(channel, entry->target, entry->lane, entry->msgbuf);
        history_remove(&channel->parked, entry);
    }
}

static bool has_room(const struct channel *base, int target, enum lane lane)
{
    return credit_has_room((const struct tree_channel *)base, target, lane);
}

static void hold(struct channel *base, enum lane lane, bool held)
{
    credit_hold((struct tree_channel *)base, lane, held);
}

static void gather(struct channel *base, const char *id, const struct span *members,
                   size_t member_count, const struct message *message)
{
    gather_give((struct tree_channel *)base, id, members, member_count, message);
}

/* An end that does not own its channel can only stop listening. */
static void close_channel(struct channel *base)
{
    struct tree_channel *channel = (struct tree_channel *)base;

    channel_clear(base);
    if (base->self != CHANNEL_ROOT || channel->id == OWN_CHANNEL || channel->closed)
        return;

    if (channel->announced)
        channels_tell(channel, CHANNEL_ALL, "tree.close", json_object());
    retire(channel);
}

static const struct channel_backend backend = {
    .send = send_message,
    .has_room = has_room,
    .hold = hold,
    .gather = gather,
    .close = close_channel,
};

/* ---- Opening ---- */

static void reach(struct tree_channel *channel, struct child *child)
{
    if (child->lost || !hostmap_overlaps(&channel->map, child->hosts))
        return;

    struct port *port = port_new(&child->edge, channel->id);

    port->index = channel->port_count++;
    LL_PREPEND(channel->ports, port);
}

void channels_reach(struct tree *tree, struct child *child)
{
    for (struct tree_channel *channel = tree->channels; channel; channel = channel->hh.next)
        reach(channel, child);
}

/* Takes the map. */
static struct tree_channel *create(struct tree *tree, uint32_t id, struct hostmap map)
{
    struct tree_channel *channel = memory_new(1, sizeof *channel);

    channel->base = (struct channel){.backend = &backend};
    channel->tree = tree;
    channel->id = id;
    channel->references = 1;
    channel->map = map;
    channel->up = port_new(&tree->parent, id);
    HASH_ADD(hh, tree->channels, id, sizeof id, channel);
    memory_check(channel->hh.tbl);

    for (int index = 0; index < tree->child_count; index++)
        reach(channel, tree->children[index]);
    return channel;
}

/* Takes note of the hosts on the map that are new since the last call. */
static void take_stock(struct tree_channel *channel)
{
    const struct tree *tree = channel->tree;
    int known = channel->base.host_count;
    int self = hostmap_number(&channel->map, tree->self);

    channel->base.name = tree->name;
    channel->base.host_count = channel->map.count;
    if (!tree_is_root(tree)) {
        channel->base.self = self < 0 ? NOT_A_MEMBER : self;
        return;
    }

    channel->base.self = CHANNEL_ROOT;
    channel->sources = memory_check(
        reallocarray(channel->sources, (size_t)channel->map.count + 1, sizeof *channel->sources));
    for (int number = known; number < channel->map.count; number++) {
        int host = hostmap_host(&channel->map, number);

        channel->sources[number] = (struct source){0};
        channel->relayed |= tree_first_parent(tree, host) != CHANNEL_ROOT;
        channel->live_count += channel == tree->own || tree_child_toward(tree, host);
    }
}

void channels_begin(struct tree *tree)
{
    tree->own = create(tree, OWN_CHANNEL, (struct hostmap){0});
    tree->own->announced = tree->own->greeted = true;
}

void channels_extend(struct tree *tree, int host_count)
{
    struct hostmap *map = &tree->own->map;

    hostmap_add(map, (struct span){map->count, host_count - map->count});
    take_stock(tree->own);
}

struct channel *tree_channel(struct tree *tree)
{
    return &tree->own->base;
}

struct channel *tree_open_channel(struct tree *tree, const int *hosts, int count)
{
    struct hostmap map = {0};

    for (int number = 0; number < count; number++)
        hostmap_add(&map, (struct span){hosts[number], 1});
    do
        tree->last_channel = tree->last_channel % EDGE_CHANNEL_MAX + 1;
    while (channels_find(tree, tree->last_channel));

    struct tree_channel *channel = create(tree, tree->last_channel, map);

    take_stock(channel);
    return &channel->base;
}

/* An adopted daemon is sent the orders that were meant for others too. */
bool channels_prepare(struct tree *tree, uint32_t id, json_t *head)
{
    struct hostmap map = {0};
    bool valid = id <= EDGE_CHANNEL_MAX && !channels_find(tree, id) &&
                 hostmap_unpack(&map, json_object_get(head, "hosts"), tree_host_count(tree));

    if (valid && hostmap_overlaps(&map, (struct span){tree->self, tree->below.count + 1}))
        take_stock(create(tree, id, map));
    else
        hostmap_clear(&map);
    return valid;
}

void tree_on_channel(struct tree *tree, const struct channel_events *events)
{
    tree->events = *events;
}
