/* The reliable stream of messages between this endpoint and one peer.
 *
 * connection.c holds its life and the user's calls, receive.c and transmit.c its packets, cipher.c
 * their sealing, admit.c its share of the receive budget, and timers.c its deadlines. After any
 * call, send what connection_transmit() gives, and ask connection_schedule() when to call
 * connection_expire(). */
#ifndef OOB_PROTO_CONNECTION_H
#define OOB_PROTO_CONNECTION_H

#include "oob/proto/flight.h"
#include "oob/proto/protocol.h"
#include "oob/proto/window.h"

/* Frames that are due, and that are repeated when their packet is lost. */
enum {
    DUE_PING = 1,
    DUE_WANT = 2,
    DUE_CREDIT = 4,
    DUE_ROUTES = 8,
    DUE_FEATURES = 16,
    DUE_URGENT = 32,
    DUE_URGENT_ACK = 64
};

/* What only a busy connection needs. It is freed after a short rest. */
struct traffic {
    struct connection *connection;
    uint64_t active_at; /* when it last had anything to do */

    struct outbox outbox;
    uint64_t next_offset; /* the first byte that was never sent */
    uint64_t asked;       /* the need in our latest request for credit */
    struct flight flight;
    uint8_t due;

    uint64_t slow_bytes; /* the work that ChaCha20 has done */
    bool has_offered_aes;

    uint64_t largest_acknowledged; /* packet number */
    uint64_t probe_from;           /* when the wait for an acknowledgement began, or 0 */
    uint32_t silences;             /* such waits that ran out, in a row */
    bool given_up;                 /* on the packets from before this silence */
    uint64_t opened_at;            /* when our first packet left */

    struct inbox inbox;
    struct credit_request request;
    uint64_t granted;      /* the limit at the latest admission */
    uint64_t announced;    /* the latest limit that we sent */
    uint64_t awaited_from; /* when the wait for more of the granted data began, or 0 */
    bool is_stalled;       /* that wait ran out, and the peer has not been heard since */

    uint32_t unacknowledged; /* packets of the peer's */
    uint64_t largest_at;     /* when the one with the largest number came */
    uint64_t ack_at;         /* when to send an acknowledgement by itself: NEVER, or 0 for now */
};

/* The memory that a connection's unacknowledged urgent messages may hold, in bytes. */
#define URGENT_BUDGET ((size_t)64 * 1024)

/* The second stream. It is made at its first message, and kept while the connection lasts. */
struct urgent {
    struct outbox outbox;
    uint64_t next_offset, acknowledged, send_limit;
    bool has_sent;

    struct inbox inbox;
    uint64_t consumed;  /* bytes delivered and freed */
    uint64_t announced; /* the latest limit that we sent */
    uint64_t final_end; /* of the stream of a peer that is shutting down, or 0 */
};

#define CONNECTION_UNWATCHED 0
#define CONNECTION_SUSPENDED (-1)

struct connection {
    struct protocol *protocol;
    struct traffic *traffic; /* NULL at rest */
    struct urgent *urgent;   /* NULL until it is needed */

    struct seal_key send_key, receive_key;
    uint8_t salt[WIRE_SALT_SIZE];
    uint64_t remote; /* the peer's incarnation; 0 until it is identified */
    uint64_t serial;
    uint64_t remote_serial; /* 0 until the peer is heard */
    uint64_t epoch;
    uint32_t slot, remote_slot;

    uint64_t next_number;
    struct window window;
    struct rtt rtt;

    uint64_t sent, received; /* the two streams' lengths, while at rest */
    uint64_t send_limit;
    struct credit credit;

    uint64_t answered_at; /* the start of the silence that is being timed, or 0 */
    int32_t watch_ms;
    uint8_t features; /* the peer's: enum wire_feature */
    bool knows_features : 1;
    bool initiator : 1;
    bool confirmed : 1;   /* the peer has heard us, so short headers will do */
    bool owes_frames : 1; /* it rests without knowing that the peer has our addresses and credit */
};

/* Why a connection must end. */
enum connection_end {
    CONNECTION_GOES_ON = 0,
    CONNECTION_CLOSED_HERE,
    CONNECTION_CLOSED_THERE,
    CONNECTION_TIMED_OUT,
    CONNECTION_TIMED_OUT_THERE,
    CONNECTION_BROKEN,
    CONNECTION_BROKEN_THERE,
    CONNECTION_TOO_LARGE,
    CONNECTION_TOO_LARGE_THERE,
    CONNECTION_NO_MEMORY,
    CONNECTION_NO_MEMORY_THERE,
    CONNECTION_FORGOTTEN /* the peer has no such connection any more */
};

/* Packets ready for the link: each is a head, then its share of the range. It is valid until the
 * next one is made. */
struct burst {
    size_t count;
    const uint8_t *heads;
    size_t head_size;

    const struct iovec *pieces;
    size_t piece_count, offset, length;

    struct chunk *chunk; /* that the pieces belong to, or NULL */
    size_t position;     /* of the range in it */
    struct iovec whole;  /* the one piece, when the packets were built in full */
};

/* A packet from the network. */
struct incoming {
    struct wire_header header;
    uint8_t *bytes;
    size_t size;
    const uint8_t *stream_data; /* where its STREAM frame's data is, if opening it moved that */
};

/* ---- connection.c ---- */

/* `slot` is the endpoint's name for the connection. False without memory. */
bool connection_init(struct connection *connection, struct protocol *protocol, uint32_t slot,
                     bool initiator);

/* Names the peer. Messages may be queued before this, but nothing is sent. */
void connection_identify(struct connection *connection, uint64_t remote);

/* Drops all messages, and returns the lent ones with `status`. connection_destroy() follows. */
void connection_abandon(struct connection *connection, int status);

/* It must have no messages left. */
void connection_destroy(struct connection *connection, uint64_t now);

/* Gives a connection at rest its traffic back. This and the next three are false without memory. */
bool connection_wake(struct connection *connection);
bool connection_send(struct connection *connection, const struct outgoing *message);
bool connection_make_due(struct connection *connection, uint8_t frames);

/* Takes over the messages of a connection that was never identified. */
bool connection_adopt(struct connection *connection, struct connection *source);

/* Frees the traffic of a connection that has no data outstanding in either direction. */
void connection_rest(struct connection *connection);

/* For either stream's outbox: add a message; move all of another outbox to its end; and free its
 * chunks up to `offset`, or return them with `status`. */
bool connection_queue(struct connection *connection, struct outbox *outbox,
                      const struct outgoing *message);
void connection_move(struct connection *connection, struct outbox *outbox, struct outbox *source);
void connection_drop_chunks(struct connection *connection, struct outbox *outbox, uint64_t offset,
                            int status);

/* Frees or returns the chunks that the peer has. */
void connection_retire(struct connection *connection);

bool connection_has_unacknowledged(const struct connection *connection);
uint64_t connection_unsent(const struct connection *connection);

/* Whether a busy connection has lost data to repeat, or new data with credit. */
static inline bool connection_has_sendable(const struct connection *connection)
{
    const struct traffic *traffic = connection->traffic;

    return traffic->flight.lost.count > 0 ||
           traffic->next_offset < MIN(traffic->outbox.end, connection->send_limit);
}

/* Whether its queue is no larger than an equal share of `budget` bytes among all that have one.
 * Such a connection may send however much others hold, so that a silent peer slows nobody. */
bool connection_is_within_share(const struct connection *connection, size_t budget);

/* The route has changed. If the old one failed, what was sent on it goes again. */
void connection_reroute(struct connection *connection, bool failed);

/* ---- admit.c ---- */

/* The stream limit that the peer may hear of now. */
static inline uint64_t connection_offer(const struct connection *connection)
{
    uint64_t received =
        connection->traffic ? connection->traffic->inbox.received : connection->received;

    return MIN(connection->credit.limit, received + CREDIT_STEP);
}

/* Takes the peer's request for credit. */
enum connection_end connection_take_want(struct connection *connection, uint64_t need,
                                         uint64_t wish, bool is_final);

/* For each connection, once the protocol `is_finishing`. */
void connection_finish(struct connection *connection);

/* Whether the peer is shutting down, and has more for us. */
bool connection_awaits_final(const struct connection *connection);

/* Returns the credit of a freed message. `connection` is NULL if it has ended. */
void connection_release(struct protocol *protocol, struct connection *connection, size_t size);

/* Lets in as many waiting senders as the budget allows. */
void connection_admit(struct protocol *protocol);

/* The peer has stopped using its credit, so others get its turn; and it has been heard again. */
void connection_stall(struct connection *connection);
void connection_resume(struct connection *connection);

/* ---- cipher.c ---- */

/* Seals a packet that is the `head_size` bytes at `head`, then the `length` bytes at `cursor`,
 * which moves past them. If the packet is encrypted, they are written after the head. */
void connection_seal(struct connection *connection, const struct wire_header *header, uint8_t *head,
                     size_t head_size, struct seal_cursor *cursor, size_t length);

/* Checks and decrypts a packet with a short header. */
bool connection_open(struct connection *connection, struct incoming *packet);

/* A packet has been sealed or opened without AES. Enough of them bring an offer of it. */
void connection_count_slow_packet(struct connection *connection, size_t size);

/* ---- receive.c ---- */

/* Gives a frame's data to either stream's inbox. The peer has heard of credit up to `announced`,
 * and has it up to `limit`. `*declined`: treat the packet as lost. */
enum connection_end connection_take_data(struct connection *connection, struct inbox *inbox,
                                         const struct wire_frame *frame, uint64_t announced,
                                         uint64_t limit, bool *declined);

/* Takes an opened packet of this connection. `*elicits` tells whether it must be acknowledged.
 * `source` is only passed on to the routing() hook. */
enum connection_end connection_receive(struct connection *connection, const struct incoming *packet,
                                       const void *source, uint64_t now, bool *elicits);

/* ---- transmit.c ---- */

bool connection_can_transmit(struct connection *connection);

/* Makes the next burst, of at most `room` packets, once connection_can_transmit() has said that
 * there is one. False if it must wait for an acknowledgement after all. */
bool connection_transmit(struct connection *connection, size_t mtu, size_t room, uint64_t now,
                         struct burst *burst);

/* Makes a packet of one frame, which is never repeated, padded to `size` if that is not 0. With
 * `frame` NULL, or a CLOSE, it holds the acknowledgement. */
void connection_transmit_frame(struct connection *connection, const struct wire_frame *frame,
                               size_t size, uint64_t now, struct burst *burst);

/* ---- urgent.c ---- */

/* Whether the peer takes urgent messages, or has not said yet. Otherwise they are ordinary ones. */
static inline bool urgent_is_possible(const struct connection *connection)
{
    return !connection->knows_features || connection->features & WIRE_FEATURE_URGENT;
}

static inline bool urgent_has_room(const struct connection *connection, size_t budget)
{
    return !connection->urgent || connection->urgent->outbox.cost <= budget;
}

/* Queues a message of at most WIRE_URGENT_MAX bytes. This and the next are false without memory. */
bool urgent_send(struct connection *connection, const struct outgoing *message);

/* Takes over the messages of a connection that was never identified. */
bool urgent_adopt(struct connection *connection, struct connection *source);

/* The peer has turned out to know no urgent messages, so those that wait join the ordinary ones. */
void urgent_demote(struct connection *connection);

/* A packet with urgent data was lost. */
void urgent_rewind(struct connection *connection);

/* The stream's part of connection_finish(). */
void urgent_finish(struct connection *connection);

/* Write the frames that DUE_URGENT_ACK and DUE_URGENT call for, and return the place after. */
uint8_t *urgent_write_ack(struct connection *connection, uint8_t *place);
uint8_t *urgent_write_data(struct connection *connection, uint8_t *place, const uint8_t *end);

/* Take those frames. `*declined`: treat the packet as lost. */
enum connection_end urgent_take_ack(struct connection *connection, const struct wire_frame *frame,
                                    bool *declined);
enum connection_end urgent_take_data(struct connection *connection, const struct wire_frame *frame,
                                     bool *declined);

/* Returns the credit of a freed message. */
void urgent_release(struct connection *connection, size_t size);

/* ---- timers.c ---- */

/* Starts and stops the timers as the state requires, and returns the earliest, or NEVER. */
uint64_t connection_schedule(struct connection *connection, uint64_t now);

enum connection_end connection_expire(struct connection *connection, uint64_t now);

uint64_t connection_timeout(const struct connection *connection);

#endif
