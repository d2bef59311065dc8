/* The connection to one neighbour: queues, the cutting of messages into pieces, their reassembly,
 * and the credit that bounds how much bulk data can be ahead of a signal.
 *
 * The control messages of all channels share one flow, which needs no credit and goes first. Every
 * other lane of every channel is a flow with credit of its own, and those take turns. */
#ifndef RUNTIME_OVERLAY_EDGE_H
#define RUNTIME_OVERLAY_EDGE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <uthash.h>

#include "runtime/overlay/msgbuf.h"
#include "runtime/overlay/transport.h"

/* A frame's tag is its lane, at most one of the two flags, and above those the channel of a bulk
 * lane. A credit frame holds a 32-bit byte count. */
#define EDGE_TAG_LANE 0x7U
#define EDGE_TAG_LAST 0x8U /* the piece ends a message */
#define EDGE_TAG_CREDIT 0x10U
#define EDGE_TAG_CHANNEL_SHIFT 5
#define EDGE_CHANNEL_MAX (UINT32_MAX >> EDGE_TAG_CHANNEL_SHIFT)

#define EDGE_PIECE_BYTES ((size_t)260 << 10) /* 256 KiB of data, with its head, are one piece */
#define EDGE_WINDOW_BYTES ((size_t)1 << 20)

struct flow {
    uint32_t tag;
    struct flow_entry *queue;
    size_t offset;            /* of the next piece, in the queue's first message */
    size_t backlog;           /* queued and not yet sent */
    size_t unpaid;            /* sent and not yet credited by the neighbour */
    size_t owed;              /* received and not yet credited by us */
    struct msgbuf *arriving;  /* the pieces so far of an unfinished message */
    struct flow *prev, *next; /* among those that are ready; `prev` is NULL otherwise */
};

struct edge {
    const struct tree_transport *transport;
    void *context;
    tree_peer peer; /* until there is one, everything is queued */
    bool held;      /* and so it is while this is set */
    bool closed;    /* what is sent is dropped */
    struct flow control;
    struct flow *ready; /* bulk flows that have something to send, and credit */
    struct port *ports; /* by channel */
};

/* One channel's share of an edge. */
struct port {
    struct edge *edge;
    uint32_t channel;
    struct flow flows[LANES];
    UT_hash_handle hh;

    /* For the channel's own use. */
    int index;
    struct port *next;
};

/* ---- Ports ---- */

struct port *port_new(struct edge *edge, uint32_t channel);
void port_free(struct port *port);

/* NULL if the channel does not cross this edge. */
struct port *edge_port(const struct edge *edge, uint32_t channel);

void port_send(struct port *port, enum lane lane, struct msgbuf *msgbuf);
bool port_has_room(const struct port *port, enum lane lane);

/* Whether enough has arrived on a lane to be worth a credit frame, and the sending of one. */
bool port_owes(const struct port *port, enum lane lane);
void port_grant(struct port *port, enum lane lane);

/* ---- The whole edge ---- */

void edge_send_control(struct edge *edge, struct msgbuf *msgbuf);

/* Of an edge that has had no peer yet: puts a control message in the place of the first. */
void edge_replace_first(struct edge *edge, struct msgbuf *msgbuf);

/* Sends what credit and the transport allow. */
void edge_flush(struct edge *edge);

enum edge_arrival {
    EDGE_MALFORMED,
    EDGE_STALE, /* its channel has been closed */
    EDGE_CREDIT,
    EDGE_PIECE,
    EDGE_MESSAGE
};

/* Takes in a frame. On EDGE_MESSAGE, `*whole` is the reassembled message for the caller to release,
 * or stays as it was if the frame is the whole message. */
enum edge_arrival edge_receive(struct edge *edge, uint32_t tag, const void *bytes, size_t size,
                               struct msgbuf **whole);

/* Drops what is queued or half received, and starts all credit afresh. */
void edge_reset(struct edge *edge);

/* Also drops all later sends. The connection itself is the caller's to end. */
void edge_close(struct edge *edge);

#endif
