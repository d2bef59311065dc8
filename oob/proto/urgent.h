/* A connection's second stream, whose small messages overtake the first one's.
 *
 * It shares no budget with that, and is sent ahead of it whatever the congestion window says. So
 * its own window is small, and after a loss all that is unacknowledged simply goes again. */
#ifndef OOB_PROTO_URGENT_H
#define OOB_PROTO_URGENT_H

#include "oob/proto/connection.h"

/* The memory that a connection's unacknowledged urgent messages may hold, in bytes. */
#define URGENT_BUDGET ((size_t)64 * 1024)

/* Made at the first urgent message in either direction, and kept while the connection lasts. */
struct urgent {
    struct outbox outbox;
    uint64_t next_offset, acknowledged, send_limit;
    bool has_sent;

    struct inbox inbox;
    uint64_t consumed;  /* bytes delivered and freed */
    uint64_t announced; /* the latest limit that we sent */
};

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

/* Write the frames that DUE_URGENT_ACK and DUE_URGENT call for, and return the place after. */
uint8_t *urgent_write_ack(struct connection *connection, uint8_t *place);
uint8_t *urgent_write_data(struct connection *connection, uint8_t *place, const uint8_t *end);

/* Take those frames. `*declined`: treat the packet as lost. */
enum connection_end urgent_take_ack(struct connection *connection, const struct wire_frame *frame);
enum connection_end urgent_take_data(struct connection *connection, const struct wire_frame *frame,
                                     bool *declined);

/* Returns the credit of a freed message. */
void urgent_release(struct connection *connection, size_t size);

#endif
