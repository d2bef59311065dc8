#include "oob/endpoint/events.h"

#include <stdlib.h>

#include "oob/endpoint/peers.h"
#include "oob/endpoint/progress.h"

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

bool events_open(oob_endpoint *endpoint)
{
    endpoint->account = malloc(sizeof *endpoint->account);
    if (endpoint->account)
        *endpoint->account = (struct account){endpoint, 1};
    return endpoint->account;
}

void events_close(oob_endpoint *endpoint)
{
    oob_event *event;

    if (!endpoint->account)
        return;
    endpoint->account->endpoint = NULL;
    while ((event = oob_next_event(endpoint)))
        oob_event_free(event);
    free(endpoint->writable);
    release(endpoint->account);
}

oob_event *event_new(int type, oob_peer peer)
{
    oob_event *event = malloc(sizeof *event);

    if (event)
        *event = (oob_event){.type = (int16_t)type, .peer = peer};
    return event;
}

void event_raise(oob_endpoint *endpoint, oob_event *event)
{
    event->next = NULL;
    if (endpoint->first_event)
        endpoint->last_event->next = event;
    else
        endpoint->first_event = event;
    endpoint->last_event = event;
    endpoint->raised = true;
    progress_request(endpoint);
}

void event_deliver(void *connection, void *block, uint32_t tag, size_t size)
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
    event_raise(endpoint, event);
}

void event_notice(oob_endpoint *endpoint, struct help_report *report)
{
    oob_event *event = event_new(OOB_EVENT_NOTICE, OOB_PEER_NONE);

    if (!event) {
        help_report_free(report);
        return;
    }
    event->report = report;
    event_raise(endpoint, event);
}

void event_writable(oob_endpoint *endpoint)
{
    if (endpoint->writable)
        event_raise(endpoint, endpoint->writable);
    endpoint->writable = NULL;
}

oob_event *oob_next_event(oob_endpoint *endpoint)
{
    oob_event *event = endpoint->first_event;

    if (!event)
        return NULL;
    endpoint->first_event = event->next;
    __builtin_prefetch(event->next);
    return event;
}

int oob_event_type(const oob_event *event)
{
    return event->type;
}

oob_peer oob_event_peer(const oob_event *event)
{
    return event->peer;
}

uint32_t oob_event_tag(const oob_event *event)
{
    return event->tag;
}

const void *oob_event_data(const oob_event *event)
{
    return event->type == OOB_EVENT_MESSAGE ? event + 1 : NULL;
}

size_t oob_event_size(const oob_event *event)
{
    return event->size;
}

void *oob_event_context(const oob_event *event)
{
    return event->type == OOB_EVENT_SENT ? event->context : NULL;
}

int oob_event_status(const oob_event *event)
{
    return event->status;
}

static bool has_report(const oob_event *event)
{
    return event->type == OOB_EVENT_DISCONNECTED || event->type == OOB_EVENT_NOTICE;
}

const oob_error *oob_event_error(const oob_event *event)
{
    return has_report(event) ? (const oob_error *)event->report : NULL;
}

static void free_message(oob_event *message)
{
    oob_endpoint *endpoint = message->account->endpoint;
    struct peer *peer = endpoint ? peer_find(endpoint, message->peer) : NULL;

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
    if (!event)
        return;
    if (event->type == OOB_EVENT_MESSAGE) {
        free_message(event);
        return;
    }
    if (has_report(event))
        help_report_free(event->report);
    free(event);
}
