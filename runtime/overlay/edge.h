/* The connection to one neighbour: a queue for each lane, the cutting of messages into pieces,
 * their reassembly, and the credit that bounds how much bulk data can be ahead of a signal. */
#ifndef RUNTIME_OVERLAY_EDGE_H
#define RUNTIME_OVERLAY_EDGE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "runtime/overlay/parcel.h"
#include "runtime/overlay/transport.h"

/* A frame's tag is its lane and at most one of these. A credit frame holds a 32-bit byte count. */
#define EDGE_TAG_LANE 0xffU
#define EDGE_TAG_LAST 0x100U /* the piece ends a message */
#define EDGE_TAG_CREDIT 0x200U

#define EDGE_PIECE_BYTES ((size_t)260 << 10) /* 256 KiB of data, with its head, are one piece */
#define EDGE_WINDOW_BYTES ((size_t)1 << 20)

struct edge_lane {
    struct edge_entry *queue;
    size_t offset;           /* of the next piece, in the queue's first parcel */
    size_t backlog;          /* queued and not yet sent */
    size_t unpaid;           /* sent and not yet credited by the neighbour */
    size_t owed;             /* received and not yet credited by us */
    struct parcel *arriving; /* the pieces so far of an unfinished message */
};

struct edge {
    const struct tree_transport *transport;
    void *context;
    tree_peer peer; /* until there is one, everything is queued */
    bool closed;
    struct edge_lane lanes[LANES];
};

void edge_send(struct edge *edge, enum lane lane, struct parcel *parcel);

/* Sends what credit and the transport allow. */
void edge_flush(struct edge *edge);

bool edge_has_room(const struct edge *edge, enum lane lane);

/* Whether enough has arrived on a lane to be worth a credit frame, and the sending of one. */
bool edge_owes(const struct edge *edge, enum lane lane);
void edge_grant(struct edge *edge, enum lane lane);

enum edge_arrival {
    EDGE_MALFORMED,
    EDGE_CREDIT,
    EDGE_PIECE,
    EDGE_MESSAGE
};

/* Takes in a frame. On EDGE_MESSAGE, `*whole` is the reassembled message for the caller to release,
 * or stays as it was if the frame is the whole message. */
enum edge_arrival edge_receive(struct edge *edge, uint32_t tag, const void *bytes, size_t size,
                               struct parcel **whole);

/* Drops what is queued, and all later sends. The connection itself is the caller's to end. */
void edge_close(struct edge *edge);

#endif
