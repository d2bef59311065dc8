#include "runtime/overlay/edge.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

#include <utlist.h>

#include "runtime/util/memory.h"

/* Short exchanges end before they owe this much, and so cause no credit frames at all. */
#define GRANT_BYTES (EDGE_WINDOW_BYTES / 4)

struct flow_entry {
    struct msgbuf *msgbuf;
    struct flow_entry *prev, *next;
};

/* ---- Flows ---- */

static enum lane lane_of(const struct flow *flow)
{
    return flow->tag & EDGE_TAG_LANE;
}

static void enqueue(struct flow *flow, struct msgbuf *msgbuf)
{
    struct flow_entry *entry = memory_new(1, sizeof *entry);

    entry->msgbuf = msgbuf_share(msgbuf);
    DL_APPEND(flow->queue, entry);
    flow->backlog += msgbuf_size(msgbuf) + MSGBUF_OVERHEAD_BYTES;
}

static void drop_first(struct flow *flow)
{
    struct flow_entry *first = flow->queue;

    DL_DELETE(flow->queue, first);
    msgbuf_release(first->msgbuf);
    free(first);
    flow->offset = 0;
}

static void join_line(struct edge *edge, struct flow *flow)
{
    if (!flow->prev && flow->queue && flow->unpaid < EDGE_WINDOW_BYTES)
        DL_APPEND(edge->ready, flow);
}

static void leave_line(struct edge *edge, struct flow *flow)
{
    if (!flow->prev)
        return;

    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a flow with `prev` is in the list
    DL_DELETE(edge->ready, flow);
    flow->prev = NULL;
}

static void reset_flow(struct edge *edge, struct flow *flow)
{
    leave_line(edge, flow);
    while (flow->queue)
        drop_first(flow);
    msgbuf_release(flow->arriving);
    *flow = (struct flow){.tag = flow->tag};
}

/* ---- Sending ---- */

/* The pieces of files are sealed by their sender, so that no relay need copy them again. */
static bool send_piece(struct edge *edge, struct flow *flow)
{
    struct msgbuf *msgbuf = flow->queue->msgbuf;
    size_t limit = lane_of(flow) == LANE_CONTROL ? MESSAGE_DATA_MAX : EDGE_PIECE_BYTES;
    size_t rest = msgbuf_size(msgbuf) - flow->offset;
    size_t size = rest < limit ? rest : limit;
    struct tree_frame frame = {
        .tag = flow->tag | (size == rest ? EDGE_TAG_LAST : 0),
        .secret = lane_of(flow) != LANE_FILES,
        .msgbuf = msgbuf,
    };

    frame.part_count = msgbuf_slice(msgbuf, flow->offset, size, frame.parts);
    if (!edge->transport->send(edge->context, edge->peer, &frame))
        return false;

    if (lane_of(flow) != LANE_CONTROL)
        flow->unpaid += size + MSGBUF_OVERHEAD_BYTES;
    flow->offset += size;
    flow->backlog -= size;
    if (size == rest) {
        flow->backlog -= MSGBUF_OVERHEAD_BYTES;
        drop_first(flow);
    }
    return true;
}

void edge_flush(struct edge *edge)
{
    if (edge->peer == TREE_PEER_NONE || edge->held)
        return;

    while (edge->control.queue)
        if (!send_piece(edge, &edge->control))
            return;

    while (edge->ready && send_piece(edge, edge->ready)) {
        struct flow *flow = edge->ready;

        leave_line(edge, flow);
        join_line(edge, flow);
    }
}

void edge_send_control(struct edge *edge, struct msgbuf *msgbuf)
{
    if (edge->closed)
        return;

    enqueue(&edge->control, msgbuf);
    edge_flush(edge);
}

void edge_replace_first(struct edge *edge, struct msgbuf *msgbuf)
{
    struct flow_entry *first = edge->control.queue;

    edge->control.backlog += msgbuf_size(msgbuf) - msgbuf_size(first->msgbuf);
    msgbuf_release(first->msgbuf);
    first->msgbuf = msgbuf_share(msgbuf);
}

void port_send(struct port *port, enum lane lane, struct msgbuf *msgbuf)
{
    if (lane == LANE_CONTROL) {
        edge_send_control(port->edge, msgbuf);
    } else if (!port->edge->closed) {
        enqueue(&port->flows[lane], msgbuf);
        join_line(port->edge, &port->flows[lane]);
        edge_flush(port->edge);
    }
}

bool port_has_room(const struct port *port, enum lane lane)
{
    const struct flow *flow = lane == LANE_CONTROL ? &port->edge->control : &port->flows[lane];

    return flow->backlog < EDGE_PIECE_BYTES;
}

/* ---- Receiving ---- */

bool port_owes(const struct port *port, enum lane lane)
{
    return port->flows[lane].owed >= GRANT_BYTES;
}

void port_grant(struct port *port, enum lane lane)
{
    struct flow *flow = &port->flows[lane];
    uint32_t credit = htobe32((uint32_t)flow->owed);
    struct tree_frame frame = {
        .tag = flow->tag | EDGE_TAG_CREDIT,
        .parts = {{&credit, sizeof credit}},
        .part_count = 1,
        .secret = true,
    };

    if (port->edge->transport->send(port->edge->context, port->edge->peer, &frame))
        flow->owed = 0;
}

static enum edge_arrival take_credit(struct edge *edge, struct flow *flow, const void *bytes,
                                     size_t size)
{
    uint32_t credit;

    if (size != sizeof credit || lane_of(flow) == LANE_CONTROL)
        return EDGE_MALFORMED;
    memcpy(&credit, bytes, sizeof credit);
    if (be32toh(credit) > flow->unpaid)
        return EDGE_MALFORMED;

    flow->unpaid -= be32toh(credit);
    join_line(edge, flow);
    edge_flush(edge);
    return EDGE_CREDIT;
}

static enum edge_arrival take_piece(struct flow *flow, bool last, const void *bytes, size_t size,
                                    struct msgbuf **whole)
{
    if (lane_of(flow) != LANE_CONTROL) {
        if (size > EDGE_PIECE_BYTES || flow->owed >= EDGE_WINDOW_BYTES)
            return EDGE_MALFORMED;
        flow->owed += size + MSGBUF_OVERHEAD_BYTES;
    }
    if (last && !flow->arriving)
        return EDGE_MESSAGE;

    if (!flow->arriving)
        flow->arriving = msgbuf_new();
    if (flow->arriving->size + size > MSGBUF_SIZE_MAX)
        return EDGE_MALFORMED;
    msgbuf_append(flow->arriving, bytes, size);
    if (!last)
        return EDGE_PIECE;

    *whole = flow->arriving;
    flow->arriving = NULL;
    return EDGE_MESSAGE;
}

enum edge_arrival edge_receive(struct edge *edge, uint32_t tag, const void *bytes, size_t size,
                               struct msgbuf **whole)
{
    uint32_t lane = tag & EDGE_TAG_LANE;
    struct flow *flow = &edge->control;

    if (lane >= LANES)
        return EDGE_MALFORMED;

    if (lane != LANE_CONTROL) {
        struct port *port = edge_port(edge, tag >> EDGE_TAG_CHANNEL_SHIFT);

        if (!port)
            return EDGE_STALE;
        flow = &port->flows[lane];
    }
    return tag & EDGE_TAG_CREDIT ? take_credit(edge, flow, bytes, size)
                                 : take_piece(flow, tag & EDGE_TAG_LAST, bytes, size, whole);
}

/* ---- Beginning and end ---- */

struct port *port_new(struct edge *edge, uint32_t channel)
{
    struct port *port = memory_new(1, sizeof *port);

    port->edge = edge;
    port->channel = channel;
    for (enum lane lane = LANE_CONTROL; lane < LANES; lane++)
        port->flows[lane].tag = channel << EDGE_TAG_CHANNEL_SHIFT | lane;
    HASH_ADD(hh, edge->ports, channel, sizeof channel, port);
    memory_check(port->hh.tbl);
    return port;
}

struct port *edge_port(const struct edge *edge, uint32_t channel)
{
    struct port *port;

    HASH_FIND(hh, edge->ports, &channel, sizeof channel, port);
    return port;
}

static void reset_port(struct port *port)
{
    for (enum lane lane = LANE_CONTROL; lane < LANES; lane++)
        reset_flow(port->edge, &port->flows[lane]);
}

void port_free(struct port *port)
{
    reset_port(port);
    HASH_DELETE(hh, port->edge->ports, port);
    free(port);
}

void edge_reset(struct edge *edge)
{
    edge->held = false;
    reset_flow(edge, &edge->control);
    for (struct port *port = edge->ports; port; port = port->hh.next)
        reset_port(port);
}

void edge_close(struct edge *edge)
{
    edge_reset(edge);
    edge->peer = TREE_PEER_NONE;
    edge->closed = true;
}
