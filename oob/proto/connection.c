#include "oob/proto/connection.h"

#include <stdlib.h>

#include <sodium.h>

/* Enough to keep small messages flowing, however many peers share the send budget. In bytes. */
#define SHARE_MIN ((size_t)64 * 1024)

bool connection_init(struct connection *connection, struct protocol *protocol, uint32_t slot,
                     bool initiator)
{
    *connection = (struct connection){
        .protocol = protocol,
        .serial = ++protocol->last_serial,
        .slot = slot,
        .next_number = 1,
        .send_limit = WIRE_FREE_WINDOW,
        .credit = {.limit = WIRE_FREE_WINDOW},
        .initiator = initiator,
    };
    randombytes_buf(connection->salt, sizeof connection->salt);
    return connection_make_due(connection, DUE_ROUTES);
}

void connection_identify(struct connection *connection, uint64_t remote)
{
    const struct protocol *protocol = connection->protocol;

    connection->remote = remote;
    seal_derive(&connection->send_key, &protocol->job_key, protocol->incarnation, remote,
                connection->salt);
}

bool connection_wake(struct connection *connection)
{
    if (connection->traffic)
        return true;

    struct traffic *traffic = malloc(sizeof *traffic);
    if (!traffic)
        return false;
    *traffic = (struct traffic){
        .connection = connection,
        .outbox = {.end = connection->sent},
        .next_offset = connection->sent,
        .inbox = {.received = connection->received, .message_start = connection->received},
        .request = {.credit = &connection->credit},
        .announced = connection_offer(connection),
        .largest_acknowledged = connection->next_number - 1,
        .ack_at = NEVER,
    };
    if (!flight_init(&traffic->flight, connection->sent)) {
        free(traffic);
        return false;
    }
    connection->traffic = traffic;
    if (connection->owes_frames)
        traffic->due = DUE_ROUTES | (connection->urgent ? DUE_URGENT_ACK : 0);
    connection->owes_frames = false;
    return true;
}

void connection_rest(struct connection *connection)
{
    struct traffic *traffic = connection->traffic;

    connection->sent = traffic->outbox.end;
    connection->received = traffic->inbox.message_start;
    budget_cancel(&connection->protocol->budget, &traffic->request);
    budget_settle(&connection->protocol->budget, &traffic->request, UINT64_MAX);
    inbox_free(&traffic->inbox);
    buffer_pool_free(&connection->protocol->reader.pool);
    flight_free(&traffic->flight);
    free(traffic->outbox.spare);
    if (connection->urgent) {
        free(connection->urgent->outbox.spare);
        connection->urgent->outbox.spare = NULL;
    }
    free(traffic);
    connection->traffic = NULL;
    if (connection->protocol->aes)
        aes_forget(connection->protocol->aes, connection->serial);
}

void connection_drop_chunks(struct connection *connection, struct outbox *outbox, uint64_t offset,
                            int status)
{
    struct protocol *protocol = connection->protocol;
    struct chunk *chunk;

    while ((chunk = outbox_take(outbox, offset))) {
        protocol->queued -= chunk->cost;
        protocol->outboxes -= !outbox->chunks;
        if (chunk->owner)
            protocol->hooks->returned(connection, chunk, status);
        else
            outbox_discard(outbox, chunk);
    }
}

void connection_retire(struct connection *connection)
{
    uint64_t received = connection->traffic->flight.received;

    connection_drop_chunks(connection, &connection->traffic->outbox, received, 0);

    struct chunk *first = connection->traffic->outbox.chunks;
    if (first && first->owner && received > first->start)
        connection->protocol->hooks->advanced(connection, first, received - first->start);
}

void connection_abandon(struct connection *connection, int status)
{
    if (connection->traffic)
        connection_drop_chunks(connection, &connection->traffic->outbox, UINT64_MAX, status);
    if (connection->urgent)
        connection_drop_chunks(connection, &connection->urgent->outbox, UINT64_MAX, status);
}

void connection_destroy(struct connection *connection, uint64_t now)
{
    struct protocol *protocol = connection->protocol;

    if (connection->traffic)
        connection_rest(connection);
    else if (protocol->aes)
        aes_forget(protocol->aes, connection->serial);
    if (connection->urgent)
        inbox_free(&connection->urgent->inbox);
    free(connection->urgent);
    if (connection->remote_serial)
        closed_add(&protocol->closed, connection->remote, connection->remote_serial,
                   connection->confirmed, now);
    budget_close(&protocol->budget, &connection->credit, connection->received);
    sodium_memzero(connection, sizeof *connection);
    connection_admit(protocol);
}

bool connection_queue(struct connection *connection, struct outbox *outbox,
                      const struct outgoing *message)
{
    struct protocol *protocol = connection->protocol;
    size_t before = outbox->cost;

    if (!outbox_add(outbox, message))
        return false;
    protocol->queued += outbox->cost - before;
    protocol->outboxes += before == 0;
    protocol->counters.messages_sent++;
    protocol->counters.bytes_sent += message->size;
    return true;
}

bool connection_send(struct connection *connection, const struct outgoing *message)
{
    return (connection->traffic || connection_wake(connection)) &&
           connection_queue(connection, &connection->traffic->outbox, message);
}

bool connection_make_due(struct connection *connection, uint8_t frames)
{
    if (!connection_wake(connection))
        return false;
    connection->traffic->due |= frames;
    return true;
}

void connection_move(struct connection *connection, struct outbox *outbox, struct outbox *source)
{
    connection->protocol->outboxes -= outbox->chunks && source->chunks;
    outbox_adopt(outbox, source);
}

bool connection_adopt(struct connection *connection, struct connection *source)
{
    if (!connection_wake(connection) || !urgent_adopt(connection, source))
        return false;
    connection_move(connection, &connection->traffic->outbox, &source->traffic->outbox);
    return true;
}

bool connection_has_unacknowledged(const struct connection *connection)
{
    return (connection->traffic && connection->traffic->outbox.chunks) ||
           (connection->urgent && connection->urgent->outbox.chunks);
}

bool connection_is_within_share(const struct connection *connection, size_t budget)
{
    size_t held = connection->traffic ? connection->traffic->outbox.cost : 0;

    return held <= MIN(budget, SHARE_MIN) || held <= budget / connection->protocol->outboxes;
}

uint64_t connection_unsent(const struct connection *connection)
{
    const struct traffic *traffic = connection->traffic;

    return traffic ? traffic->outbox.end - traffic->next_offset : 0;
}

void connection_reroute(struct connection *connection, bool failed)
{
    struct traffic *traffic = connection->traffic;

    connection->rtt = (struct rtt){0};
    if (!traffic)
        return;
    if (failed)
        flight_lose_all(&traffic->flight);
    flight_forget_path(&traffic->flight);
    traffic->silences = 0;
    traffic->probe_from = 0;
}
