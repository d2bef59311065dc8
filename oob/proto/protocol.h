/* What all of an endpoint's connections share, and how they tell it what happened.
 *
 * Nothing in this folder does I/O or reads a clock: it is handed packets and the time, and gives
 * back packets and a deadline. */
#ifndef OOB_PROTO_PROTOCOL_H
#define OOB_PROTO_PROTOCOL_H

#include "oob/proto/aes.h"
#include "oob/proto/closed.h"
#include "oob/proto/credit.h"
#include "oob/proto/inbox.h"
#include "oob/proto/outbox.h"

#define PROTOCOL_BURST_BYTES 65000
#define PROTOCOL_BURST_PACKETS 64

struct connection;
struct protocol;

/* None of these may end a connection. */
struct protocol_hooks {
    /* A lent chunk has been acknowledged (`status` is 0), or was abandoned with that status. The
     * chunk is the callee's to free. */
    void (*returned)(struct connection *connection, struct chunk *chunk, int status);

    /* The first `position` bytes of a lent chunk have been acknowledged. */
    void (*advanced)(struct connection *connection, struct chunk *chunk, size_t position);

    /* A ROUTES, PROBE or PROBE_ANSWER frame came. False: it could not be kept, so that the packet
     * must not be acknowledged. */
    bool (*routing)(struct connection *connection, const struct wire_frame *frame,
                    size_t packet_size, const void *source);

    /* Fills in a ROUTES frame with at most `capacity` bytes of addresses. */
    void (*describe_routes)(struct protocol *protocol, struct wire_frame *frame, size_t capacity);

    /* A connection has something to send because of what happened to another. */
    void (*woken)(struct connection *connection);

    /* AES has just been loaded. Whether packets that are not encrypted should do without it. */
    bool (*prefers_poly1305)(struct connection *connection);
};

struct protocol_counters {
    uint64_t messages_sent, messages_received;
    uint64_t bytes_sent, bytes_received;
    uint64_t aes_packets;
    uint64_t retransmits;
    uint64_t probe_timeouts;
    uint64_t duplicate_packets;
};

struct protocol {
    struct seal_key job_key;
    struct aes_keys *aes; /* NULL until a connection is busy */
    uint64_t incarnation; /* random and never 0: this endpoint's name */
    uint64_t last_serial;
    uint32_t peer_timeout_ms;
    bool prefers_poly1305;
    bool is_finishing; /* no more messages will be queued */

    const struct protocol_hooks *hooks;
    struct inbox_reader reader; /* its context is the connection */

    size_t queued;             /* the cost of all chunks in outboxes, in bytes */
    uint64_t next_probe_at[2]; /* spaces the probes to peers that are not awaited, and are */
    size_t outboxes;           /* that hold any */
    struct budget budget;
    struct closed closed;
    struct protocol_counters counters;

    uint8_t *scratch; /* PROTOCOL_BURST_BYTES, where a burst is built */
};

#endif
