/* A connection's second stream, whose small messages overtake the first one's.
 *
 * It shares no budget with that, and is sent ahead of it whatever the congestion window says. So
 * its own window is small, and after a loss all that is unacknowledged simply goes again. */
#include "oob/proto/connection.h"

#include <stdlib.h>

#define DATA_HEAD_SIZE (WIRE_FRAME_HEAD_SIZE + 8)

/* NULL without memory. */
static struct urgent *start(struct connection *connection)
{
    if (!connection_wake(connection))
        return NULL;
    if (!connection->urgent && (connection->urgent = malloc(sizeof *connection->urgent)))
        *connection->urgent = (struct urgent){.send_limit = WIRE_URGENT_WINDOW,
                                              .inbox = {.is_urgent = true},
                                              .announced = WIRE_URGENT_WINDOW};
    return connection->urgent;
}

static uint64_t sendable(const struct urgent *urgent)
{
    return MIN(urgent->outbox.end, urgent->send_limit) - urgent->next_offset;
}

static void update_due(struct connection *connection)
{
    connection->traffic->due &= ~DUE_URGENT;
    if (sendable(connection->urgent) > 0)
        connection->traffic->due |= DUE_URGENT;
}

/* Two programs that are shutting down free no messages, so each would wait for the other's window
 * for ever. What such a sender has left is bounded by its own budget. */
static uint64_t receive_limit(const struct connection *connection)
{
    const struct urgent *urgent = connection->urgent;
    uint64_t limit = urgent->consumed + WIRE_URGENT_WINDOW;

    return connection->protocol->is_finishing ? MAX(limit, urgent->final_end) : limit;
}

static void announce(struct connection *connection)
{
    if (connection_make_due(connection, DUE_URGENT_ACK))
        connection->protocol->hooks->woken(connection);
    else
        connection->owes_frames = true;
}

bool urgent_send(struct connection *connection, const struct outgoing *message)
{
    struct urgent *urgent = start(connection);

    if (!urgent || !connection_queue(connection, &urgent->outbox, message))
        return false;
    update_due(connection);
    return true;
}

bool urgent_adopt(struct connection *connection, struct connection *source)
{
    if (!source->urgent)
        return true;
    if (!start(connection))
        return false;

    connection_move(connection, &connection->urgent->outbox, &source->urgent->outbox);
    if (urgent_is_possible(connection))
        update_due(connection);
    else
        urgent_demote(connection);
    return true;
}

void urgent_demote(struct connection *connection)
{
    struct urgent *urgent = connection->urgent;

    connection_move(connection, &connection->traffic->outbox, &urgent->outbox);
    urgent->outbox.end = urgent->next_offset = urgent->acknowledged;
    update_due(connection);
}

void urgent_rewind(struct connection *connection)
{
    connection->urgent->next_offset = connection->urgent->acknowledged;
    update_due(connection);
}

void urgent_finish(struct connection *connection)
{
    const struct urgent *urgent = connection->urgent;

    if (urgent->outbox.end > urgent->send_limit || urgent->final_end > urgent->announced)
        announce(connection);
}

uint8_t *urgent_write_ack(struct connection *connection, uint8_t *place)
{
    struct urgent *urgent = connection->urgent;
    struct wire_frame frame = {.type = WIRE_URGENT_ACK,
                               .urgent_ack.received = urgent->inbox.received,
                               .urgent_ack.limit = receive_limit(connection)};

    if (connection->protocol->is_finishing && urgent->outbox.end > urgent->send_limit)
        frame.urgent_ack.final_end = urgent->outbox.end;
    urgent->announced = frame.urgent_ack.limit;
    return wire_write_frame(place, &frame);
}

uint8_t *urgent_write_data(struct connection *connection, uint8_t *place, const uint8_t *end)
{
    struct urgent *urgent = connection->urgent;
    struct wire_frame frame = {
        .type = WIRE_URGENT,
        .offset = urgent->next_offset,
        .bytes = place + DATA_HEAD_SIZE,
        .size = MIN(sendable(urgent), (size_t)(end - place) - DATA_HEAD_SIZE),
    };

    chunk_copy(outbox_find(&urgent->outbox, OUTBOX_FRESH, frame.offset), frame.offset,
               place + DATA_HEAD_SIZE, frame.size);
    urgent->next_offset += frame.size;
    urgent->has_sent = true;
    update_due(connection);
    return wire_write_frame(place, &frame);
}

enum connection_end urgent_take_ack(struct connection *connection, const struct wire_frame *frame,
                                    bool *declined)
{
    uint64_t received = frame->urgent_ack.received;
    uint64_t final_end = frame->urgent_ack.final_end;
    struct urgent *urgent = final_end ? start(connection) : connection->urgent;

    *declined |= final_end && !urgent;
    if (!urgent)
        return received > 0 ? CONNECTION_BROKEN : CONNECTION_GOES_ON;
    if (received > MIN(urgent->outbox.end, urgent->send_limit))
        return CONNECTION_BROKEN;

    urgent->acknowledged = MAX(urgent->acknowledged, received);
    urgent->next_offset = MAX(urgent->next_offset, received);
    urgent->send_limit = MAX(urgent->send_limit, frame->urgent_ack.limit);
    connection_drop_chunks(connection, &urgent->outbox, received, 0);
    update_due(connection);

    urgent->final_end = MAX(urgent->final_end, final_end);
    if (connection->protocol->is_finishing && urgent->final_end > urgent->announced)
        connection->traffic->due |= DUE_URGENT_ACK;
    return CONNECTION_GOES_ON;
}

enum connection_end urgent_take_data(struct connection *connection, const struct wire_frame *frame,
                                     bool *declined)
{
    struct urgent *urgent = start(connection);

    if (!urgent) {
        *declined = true;
        return CONNECTION_GOES_ON;
    }

    connection->traffic->due |= DUE_URGENT_ACK;
    return connection_take_data(connection, &urgent->inbox, frame, urgent->announced,
                                receive_limit(connection), declined);
}

void urgent_release(struct connection *connection, size_t size)
{
    struct urgent *urgent = connection->urgent;

    /* Half the window holds any message, so a sender that waits is always told. */
    urgent->consumed += WIRE_MESSAGE_HEAD_SIZE + size;
    if (receive_limit(connection) - urgent->announced >= WIRE_URGENT_WINDOW / 2)
        announce(connection);
}
