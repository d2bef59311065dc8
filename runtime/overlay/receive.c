/* What becomes of a frame that arrives: it is checked, and its message passed on or delivered. */
#include <string.h>

#include "runtime/overlay/state.h"

/* A whole message that came from a neighbour. */
struct arrival {
    struct child *from; /* NULL for the parent */
    enum lane lane;
    const void *bytes;
    size_t size;
    struct msgbuf *msgbuf; /* holds the same bytes, or is NULL */
    struct message_view view;
    struct message message; /* has a head once it is opened */
};

static bool open_arrival(struct arrival *arrival)
{
    return arrival->message.head || message_open(&arrival->message, &arrival->view, arrival->lane);
}

static struct msgbuf *keep(struct arrival *arrival)
{
    if (!arrival->msgbuf) {
        arrival->msgbuf = msgbuf_new();
        msgbuf_append(arrival->msgbuf, arrival->bytes, arrival->size);
    }
    return arrival->msgbuf;
}

static bool is_address(const struct tree_channel *channel, int lowest, int address)
{
    return address >= lowest && address < channel->map.count;
}

/* A host answers for its own malformed message, and not the relays that passed it on unread. */
static bool deliver(struct tree_channel *channel, struct arrival *arrival)
{
    int source = arrival->view.envelope.source;

    if (open_arrival(arrival) && channels_deliver(channel, &arrival->message))
        return true;
    if (source == CHANNEL_ROOT)
        return false;

    channels_tell(channel->tree->own, CHANNEL_ROOT, "tree.blame",
                  json_pack("{si}", "host", hostmap_host(&channel->map, source)));
    return true;
}

/* ---- From a child ---- */

static bool reach_root(struct tree_channel *channel, struct arrival *arrival)
{
    struct envelope envelope = arrival->view.envelope;

    if (!upward_accept(channel, arrival->lane, envelope, arrival->size))
        return true;
    if (envelope.target == CHANNEL_ROOT)
        return deliver(channel, arrival);

    if (channel->greeted)
        downward_send(channel, envelope.target, arrival->lane, keep(arrival));
    else
        history_add(&channel->parked, (struct history_entry){.msgbuf = keep(arrival),
                                                             .lane = arrival->lane,
                                                             .target = envelope.target});
    return true;
}

static bool go_up(struct tree_channel *channel, struct arrival *arrival)
{
    struct envelope envelope = arrival->view.envelope;
    const struct port *port = edge_port(&arrival->from->edge, channel->id);

    if (!port)
        return false;
    if (envelope.target == TARGET_GATHER)
        return envelope.epoch != channel->epoch ||
               (open_arrival(arrival) && gather_hear(channel, port, &arrival->message));

    /* Handlers rely on this for `source`. */
    if (!is_address(channel, CHANNEL_ALL, envelope.target) ||
        !is_address(channel, 0, envelope.source) ||
        !span_holds(arrival->from->hosts, hostmap_host(&channel->map, envelope.source)))
        return false;

    if (tree_is_root(channel->tree))
        return reach_root(channel, arrival);
    port_send(channel->up, arrival->lane, keep(arrival));
    return true;
}

/* ---- From the parent ---- */

static bool go_down(struct tree_channel *channel, struct arrival *arrival)
{
    struct envelope envelope = arrival->view.envelope;
    bool to_all = envelope.target == CHANNEL_ALL;

    if (!is_address(channel, CHANNEL_ROOT, envelope.source) ||
        (!to_all && !is_address(channel, 0, envelope.target)))
        return false;

    if (envelope.target != channel->base.self && channel->ports)
        downward_route(channel, envelope.target, arrival->lane, keep(arrival));
    return (!to_all && envelope.target != channel->base.self) || deliver(channel, arrival);
}

static bool is_opening(const struct arrival *arrival)
{
    return arrival->view.envelope.source == CHANNEL_ROOT &&
           strcmp(arrival->view.kind, "tree.open") == 0;
}

/* ---- From either ---- */

static bool dispatch(struct tree *tree, struct arrival *arrival, uint32_t tag)
{
    if (!message_parse(&arrival->view, arrival->bytes, arrival->size))
        return false;

    struct envelope envelope = arrival->view.envelope;
    struct tree_channel *channel = channels_find(tree, envelope.channel);

    if (arrival->lane != LANE_CONTROL &&
        (!channel || envelope.channel != tag >> EDGE_TAG_CHANNEL_SHIFT))
        return false;
    if (envelope.target == TARGET_NEIGHBOUR)
        return open_arrival(arrival) &&
               (arrival->from ? members_hear(tree, arrival->from, &arrival->message)
                              : parent_hear(tree, &arrival->message));

    if (!arrival->from) {
        if (!downward_accept(tree, channel, arrival->lane, envelope.sequence))
            return true;
        if (is_opening(arrival) &&
            !(open_arrival(arrival) &&
              channels_prepare(tree, envelope.channel, arrival->message.head)))
            return false;
        channel = channels_find(tree, envelope.channel);
    }
    if (!channel)
        return true;

    bool valid = (arrival->from ? go_up : go_down)(channels_retain(channel), arrival);

    channels_release(channel);
    return valid;
}

static void settle_credit(struct tree *tree, struct edge *edge, uint32_t tag)
{
    struct tree_channel *channel = channels_find(tree, tag >> EDGE_TAG_CHANNEL_SHIFT);
    enum lane lane = tag & EDGE_TAG_LANE;

    if (!channel || lane == LANE_CONTROL)
        return;

    if (tag & EDGE_TAG_CREDIT) {
        credit_share_room(channels_retain(channel), lane);
        channels_release(channel);
    } else {
        credit_offer(channel, edge_port(edge, channel->id), lane);
    }
}

static bool receive_from_neighbour(struct tree *tree, struct child *from, uint32_t tag,
                                   const void *bytes, size_t size)
{
    struct edge *edge = from ? &from->edge : &tree->parent;
    struct arrival arrival = {
        .from = from, .lane = tag & EDGE_TAG_LANE, .bytes = bytes, .size = size};
    enum edge_arrival what = edge_receive(edge, tag, bytes, size, &arrival.msgbuf);

    if (what == EDGE_MALFORMED || what == EDGE_STALE)
        return what == EDGE_STALE;

    if (arrival.msgbuf) {
        arrival.bytes = arrival.msgbuf->bytes;
        arrival.size = arrival.msgbuf->size;
    }

    bool valid = what != EDGE_MESSAGE || dispatch(tree, &arrival, tag);

    json_decref(arrival.message.head);
    msgbuf_release(arrival.msgbuf);
    settle_credit(tree, edge, tag);
    return valid;
}

/* ---- From others ---- */

/* The parent that a daemon is leaving may go on for a while, and only its last word counts. */
static bool hear_stranger(struct tree *tree, tree_peer peer, const struct message *message)
{
    bool from_parent = peer == tree->parent.peer || peer == tree->former_parent;

    if (from_parent && strcmp(message->kind, "tree.end") == 0)
        return parent_hear(tree, message);
    if (tree_is_root(tree) && strcmp(message->kind, "tree.seek") == 0)
        return repair_hear_seek(tree, peer, message);
    if (tree->stopped || peer == tree->former_parent)
        return true;
    if (strcmp(message->kind, "tree.welcome") == 0)
        return join_hear_welcome(tree, peer, message);
    return strcmp(message->kind, "tree.hello") == 0 && join_hear_hello(tree, peer, message);
}

static bool receive_from_stranger(struct tree *tree, tree_peer peer, uint32_t tag,
                                  const void *bytes, size_t size)
{
    struct message_view view;
    struct message message;

    if (tag != (LANE_CONTROL | EDGE_TAG_LAST) || !message_parse(&view, bytes, size) ||
        view.envelope.target != TARGET_NEIGHBOUR || !message_open(&message, &view, LANE_CONTROL))
        return tree->stopped || peer == tree->former_parent;

    bool valid = hear_stranger(tree, peer, &message);

    json_decref(message.head);
    return valid;
}

void tree_receive(struct tree *tree, tree_peer peer, uint32_t tag, const void *bytes, size_t size)
{
    struct child *child = tree_child_at(tree, peer);
    bool valid;

    if (child || (tree->placed && peer == tree->parent.peer))
        valid = tree->stopped || receive_from_neighbour(tree, child, tag, bytes, size);
    else
        valid = receive_from_stranger(tree, peer, tag, bytes, size);

    if (!valid)
        tree_hang_up(tree, peer, LOSS_GARBLED, "it sent a malformed message");
}
