#include "oob/endpoint/delivery.h"

#include <stdlib.h>

void delivery_add(void *connection, void *block, uint32_t tag, size_t size)
{
    const struct peer *peer = peer_of(connection);
    oob_endpoint *endpoint = endpoint_of(peer);
    oob_event *event = block;

    *event = (oob_event){.type = OOB_EVENT_MESSAGE,
                         .peer = peer->handle,
                         .tag = tag,
                         .size = size,
                         .lock = endpoint->lock};
    endpoint->lock->references++;
    budget_deliver(&endpoint->protocol.budget);
    endpoint->protocol.counters.messages_received++;
    endpoint->protocol.counters.bytes_received += size;
    events_raise(&endpoint->events, event);
}

void delivery_close(oob_endpoint *endpoint)
{
    oob_event *event;

    while ((event = events_take(&endpoint->events))) {
        endpoint->lock->references -= event->type == OOB_EVENT_MESSAGE;
        event_free(event);
    }
    free(endpoint->events.writable);
}

oob_event *oob_next_event(oob_endpoint *endpoint)
{
    if (!lock_take(endpoint->lock))
        return NULL;
    oob_event *event = events_take(&endpoint->events);
    lock_release(endpoint->lock);
    return event;
}

static void free_message(oob_endpoint *endpoint, oob_event *message)
{
    struct peer *peer = peers_find(&endpoint->peers, message->peer);

    connection_release(&endpoint->protocol, peer ? &peer->connection : NULL, message->size);

    /* The spares go when a busy peer comes to rest. */
    if (peer && peer->connection.traffic)
        spares_give(&endpoint->protocol.reader.spares, message, message->size);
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
