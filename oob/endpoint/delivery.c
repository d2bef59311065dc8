#include "oob/endpoint/delivery.h"

#include <stdlib.h>

void delivery_add(void *connection, void *block, uint32_t tag, size_t size, bool is_urgent)
{
    const struct peer *peer = peer_of(connection);
    oob_endpoint *endpoint = endpoint_of(peer);
    oob_event *event = block;

    *event = (oob_event){.type = OOB_EVENT_MESSAGE,
                         .peer = peer->handle,
                         .tag = tag,
                         .is_urgent = is_urgent,
                         .size = size,
                         .lock = endpoint->lock};
    endpoint->lock->references++;
    endpoint->protocol.counters.messages_received++;
    endpoint->protocol.counters.bytes_received += size;
    if (is_urgent) {
        events_raise_urgent(&endpoint->events, event);
    } else {
        budget_deliver(&endpoint->protocol.budget);
        events_raise(&endpoint->events, event);
    }
}

static oob_event *take(oob_endpoint *endpoint)
{
    oob_event *event = events_take(&endpoint->events);
    struct peer *peer = event ? peers_named(&endpoint->peers, event->peer) : NULL;

    if (!peer)
        return event;
    event->peer_context = peer->context;
    if (event->type == OOB_EVENT_DISCONNECTED) {
        endpoint->shutdown.undelivered -= peer->is_undelivered && !endpoint->shutdown.has_begun;
        peers_remove(&endpoint->peers, peer);
    }
    return event;
}

void delivery_close(oob_endpoint *endpoint)
{
    oob_event *event;

    while ((event = take(endpoint))) {
        endpoint->lock->references -= event->type == OOB_EVENT_MESSAGE;
        event_free(event);
    }
    free(endpoint->events.writable);
}

oob_event *oob_next_event(oob_endpoint *endpoint)
{
    if (!lock_take(endpoint->lock))
        return NULL;
    oob_event *event = endpoint->events.first ? take(endpoint) : NULL;
    lock_release(endpoint->lock);
    return event;
}

int oob_set_peer_context(oob_endpoint *endpoint, oob_peer peer, void *context)
{
    if (!lock_take(endpoint->lock))
        return OOB_CLOSED;

    struct peer *named = peers_named(&endpoint->peers, peer);
    int status = named ? OOB_OK : peers_missing_status(&endpoint->peers, peer);
    if (named)
        named->context = context;
    lock_release(endpoint->lock);
    return status;
}

void *oob_peer_context(const oob_endpoint *endpoint, oob_peer peer)
{
    if (!lock_take(endpoint->lock))
        return NULL;

    const struct peer *named = peers_named(&endpoint->peers, peer);
    void *context = named ? named->context : NULL;
    lock_release(endpoint->lock);
    return context;
}

static void free_message(oob_endpoint *endpoint, oob_event *message)
{
    struct peer *peer = peers_find(&endpoint->peers, message->peer);

    if (!message->is_urgent)
        connection_release(&endpoint->protocol, peer ? &peer->connection : NULL, message->size);
    else if (peer)
        urgent_release(&peer->connection, message->size);

    /* The pool is emptied when a busy peer comes to rest. */
    if (peer && peer->connection.traffic)
        buffer_pool_give(&endpoint->protocol.reader.pool, message, message->size);
    else
        free(message);
}

void oob_event_free(oob_event *event)
{
    if (!event)
        return;

    struct lock *lock = event->type == OOB_EVENT_MESSAGE ? event->lock : NULL;
    if (!lock || !lock_take(lock)) {
        event_free(event);
        return;
    }
    if (lock->endpoint)
        free_message(lock->endpoint, event);
    else
        event_free(event);
    lock_drop(lock);
}
