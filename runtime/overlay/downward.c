/* Gets the root's messages to each host once and in order, whichever relays die on the way.
 *
 * The root numbers all that it sends, and keeps what must pass a relay. A daemon that it adopts is
 * sent all of that, and drops what it has had. To learn what it may forget, the root now and then
 * sends a mark down a lane, which the hosts answer with a gather.
 *
 * The control messages of all channels are one stream, kept with the tree's own channel, so that
 * the opening and closing of a channel are in order too. */
#include <sys/param.h>

#include <utlist.h>

#include "runtime/overlay/state.h"
#include "runtime/util/memory.h"

/* A mark costs every host two messages, so a large channel gets fewer. */
#define MARK_BYTES_MIN ((size_t)1 << 20)
#define MARK_BYTES_A_HOST ((size_t)4 << 10)

/* While a host is slow to answer so many marks, the lane has no room. */
#define UNANSWERED_MARKS_MAX 16

static struct tree_channel *keeper_of(struct tree_channel *channel, enum lane lane)
{
    return lane == LANE_CONTROL ? channel->tree->own : channel;
}

static size_t mark_bytes(const struct tree_channel *channel)
{
    return MAX(MARK_BYTES_MIN, MARK_BYTES_A_HOST * (size_t)channel->map.count);
}

/* ---- On every node ---- */

void downward_route(struct tree_channel *channel, int target, enum lane lane, struct msgbuf *msgbuf)
{
    if (target == CHANNEL_ALL) {
        for (struct port *port = channel->ports; port; port = port->next)
            port_send(port, lane, msgbuf);
        return;
    }

    struct child *child = tree_child_toward(channel->tree, hostmap_host(&channel->map, target));

    if (child)
        port_send(edge_port(&child->edge, channel->id), lane, msgbuf);
}

/* ---- On a daemon ---- */

bool downward_accept(struct tree *tree, struct tree_channel *channel, enum lane lane,
                     uint64_t sequence)
{
    uint64_t *heard = &(lane == LANE_CONTROL ? tree->own : channel)->heard[lane];

    if (sequence <= *heard)
        return false;
    *heard = sequence;
    return true;
}

/* The mark says how many hosts it was sent to, since the tree may have grown meanwhile. */
bool downward_hear_mark(struct tree_channel *channel, const struct message *message)
{
    struct span members = {0};
    json_int_t sequence;

    if (json_unpack(message->head, "{sI si}", "sequence", &sequence, "hosts", &members.count) != 0)
        return false;

    gather_give(channel, HELP_NUMBER(sequence), &members, 1,
                &(struct message){.kind = "tree.marked",
                                  .head = memory_check(json_pack("{si sI}", "lane", message->lane,
                                                                 "sequence", sequence))});
    return true;
}

/* ---- On the root ---- */

static void transmit(struct tree_channel *channel, int target, enum lane lane,
                     struct msgbuf *msgbuf)
{
    struct tree *tree = channel->tree;
    int host = target == CHANNEL_ALL ? CHANNEL_ALL : hostmap_host(&channel->map, target);
    bool at_risk =
        host == CHANNEL_ALL
            ? channel->relayed && keeper_of(channel, lane)->live_count > 0
            : tree_child_toward(tree, host) && tree_first_parent(tree, host) != CHANNEL_ROOT;

    msgbuf_stamp(msgbuf, 0, ++tree->sequence);
    if (at_risk)
        history_add(
            &keeper_of(channel, lane)->histories[lane],
            (struct history_entry){.msgbuf = msgbuf, .sequence = tree->sequence, .target = host});
    downward_route(channel, target, lane, msgbuf);
}

static void mark(struct tree_channel *channel, enum lane lane)
{
    struct envelope envelope = {
        .channel = channel->id, .source = CHANNEL_ROOT, .target = CHANNEL_ALL};
    struct message message = {
        .kind = "tree.mark",
        .head =
            memory_check(json_pack("{sI si}", "sequence", (json_int_t)channel->tree->sequence + 1,
                                   "hosts", channel->map.count)),
    };
    struct msgbuf *msgbuf = msgbuf_pack(envelope, &message, false);

    transmit(channel, CHANNEL_ALL, lane, msgbuf);
    channel->histories[lane].unmarked_bytes = 0;
    msgbuf_release(msgbuf);
    json_decref(message.head);
}

void downward_send(struct tree_channel *channel, int target, enum lane lane, struct msgbuf *msgbuf)
{
    struct tree_channel *keeper = keeper_of(channel, lane);

    transmit(channel, target, lane, msgbuf);
    if (keeper->histories[lane].unmarked_bytes >= mark_bytes(keeper))
        mark(keeper, lane);
}

bool downward_hear_marked(struct tree_channel *channel, const struct message *message)
{
    json_int_t sequence;
    int lane;

    if (json_unpack(message->head, "{si sI}", "lane", &lane, "sequence", &sequence) != 0 ||
        lane < 0 || lane >= LANES)
        return false;

    history_trim(&channel->histories[lane], (uint64_t)sequence);
    credit_share_room(channel, lane);
    return true;
}

bool downward_has_room(const struct tree_channel *channel, enum lane lane)
{
    return channel->histories[lane].bytes < UNANSWERED_MARKS_MAX * mark_bytes(channel);
}

static void replay(struct port *port, const struct history *history, enum lane lane,
                   struct span hosts)
{
    const struct history_entry *entry;

    DL_FOREACH (history->entries, entry)
        if (entry->target == CHANNEL_ALL || span_holds(hosts, entry->target))
            port_send(port, lane, entry->msgbuf);
}

/* The tree's own channel, with the control messages, is the first in the table. */
void downward_replay(struct tree *tree, struct child *child)
{
    for (struct tree_channel *channel = tree->channels; channel; channel = channel->hh.next) {
        struct port *port = edge_port(&child->edge, channel->id);

        for (enum lane lane = LANE_CONTROL; port && lane < LANES; lane++)
            replay(port, &channel->histories[lane], lane, child->hosts);
    }
}

/* No mark is answered on a channel that has no host left. */
void downward_forget(struct tree *tree, int host)
{
    for (struct tree_channel *channel = tree->channels; channel; channel = channel->hh.next)
        if (hostmap_number(&channel->map, host) >= 0 && --channel->live_count == 0)
            for (enum lane lane = LANE_CONTROL; lane < LANES; lane++)
                history_clear(&channel->histories[lane]);
}
