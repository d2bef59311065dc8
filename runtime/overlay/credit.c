/* Pushing back: when a lane of a channel has room, and who is offered it. */
#include "runtime/overlay/state.h"

static bool has_room_below(const struct tree_channel *channel, enum lane lane)
{
    for (const struct port *port = channel->ports; port; port = port->next)
        if (!port_has_room(port, lane))
            return false;
    return true;
}

bool credit_has_room(const struct tree_channel *channel, int target, enum lane lane)
{
    if (target == channel->base.self)
        return true;
    if (!tree_is_root(channel->tree))
        return port_has_room(channel->up, lane);
    if (!downward_has_room(channel, lane))
        return false;
    if (target < 0 || target >= channel->map.count)
        return has_room_below(channel, lane);

    const struct child *child =
        tree_child_toward(channel->tree, hostmap_host(&channel->map, target));

    return !child || port_has_room(edge_port(&child->edge, channel->id), lane);
}

/* Children wait for the queue upwards and the parent for those downwards, never the other way
 * round: each wait points one way along the tree, so waits cannot form a ring. */
void credit_offer(struct tree_channel *channel, struct port *port, enum lane lane)
{
    if (!port_owes(port, lane) || channel->held[lane])
        return;

    if (port == channel->up ? has_room_below(channel, lane) : port_has_room(channel->up, lane))
        port_grant(port, lane);
}

static void offer_to_all(struct tree_channel *channel, enum lane lane)
{
    credit_offer(channel, channel->up, lane);
    for (struct port *port = channel->ports; port; port = port->next)
        credit_offer(channel, port, lane);
}

void credit_hold(struct tree_channel *channel, enum lane lane, bool held)
{
    bool released = channel->held[lane] && !held;

    channel->held[lane] = held;
    if (released)
        offer_to_all(channel, lane);
}

/* Neighbours come before this node's own sources, which could otherwise take all the room. */
void credit_share_room(struct tree_channel *channel, enum lane lane)
{
    if (channel->closed || channel->tree->stopped)
        return;

    offer_to_all(channel, lane);
    channel_offer_room(&channel->base, lane);
}

static void share_all_room(struct tree_channel *channel)
{
    for (enum lane lane = LANE_CONTROL; lane < LANES; lane++)
        credit_share_room(channel, lane);
}

void tree_writable(struct tree *tree)
{
    edge_flush(&tree->parent);
    for (struct child *child = tree->children_by_peer; child; child = child->hh.next)
        edge_flush(&child->edge);
    channels_visit(tree, share_all_room);
}
