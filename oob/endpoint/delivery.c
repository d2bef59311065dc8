#include "oob/endpoint/delivery.h"

#include <stdlib.h>

/* How a message finds its endpoint, or learns that it has been closed. */
struct account {
    oob_endpoint *endpoint;
    size_t references;
};

static void release(struct account *account)
{
    if (--account->references == 0)
        free(account);
}

bool delivery_open(oob_endpoint *endpoint)
{
    endpoint->account = malloc(sizeof *endpoint->account);
    if (endpoint->account)
        *endpoint->account = (struct account){endpoint, 1};
    return endpoint->account;
}

void delivery_close(oob_endpoint *endpoint)
{
    oob_event *event;

    if (!endpoint->account)
        return;
    endpoint->account->endpoint = NULL;
    while ((event = oob_next_event(endpoint)))
        oob_event_free(event);
    free(endpoint->events.writable);
    release(endpoint->account);
}

void delivery_add(void *connection, void *block, uint32_t tag, size_t size)
{
    const struct peer *peer = peer_of(connection);
    oob_endpoint *endpoint = endpoint_of(peer);
    oob_event *event = block;

    *event = (oob_event){.type = OOB_EVENT_MESSAGE,
                         .peer = peer->handle,
                         .tag = tag,
                         .size = size,
                         .account = endpoint->account};
    endpoint->account->references++;
    budget_deliver(&endpoint->protocol.budget);
    endpoint->protocol.counters.messages_received++;
    endpoint->protocol.counters.bytes_received += size;
    events_raise(&endpoint->events, event);
}

oob_event *oob_next_event(oob_endpoint *endpoint)
{
    return events_take(&endpoint->events);
}

static void free_message(oob_event *message)
{
    oob_endpoint *endpoint = message->account->endpoint;
    struct peer *peer = endpoint ? peers_find(&endpoint->peers, message->peer) : NULL;

    if (endpoint)
        connection_release(&endpoint->protocol, peer ? &peer->connection : NULL, message->size);
    release(message->account);

    /* The spares go when a busy peer comes to rest. */
    if (peer && peer->connection.traffic)
        spares_give(&endpoint->protocol.reader.spares, message, message->size);
    else
        free(message);
}

void oob_event_free(oob_event *event)
{
    if (event && event->type == OOB_EVENT_MESSAGE)
        free_message(event);
    else if (event)
        event_free(event);
}
