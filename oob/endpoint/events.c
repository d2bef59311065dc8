#include "oob/endpoint/events.h"

#include <stdlib.h>

oob_event *event_new(int type, oob_peer peer)
{
    oob_event *event = malloc(sizeof *event);

    if (event)
        *event = (oob_event){.type = (int8_t)type, .peer = peer};
    return event;
}

void events_raise(struct event_queue *queue, oob_event *event)
{
    event->next = NULL;
    if (queue->first)
        queue->last->next = event;
    else
        queue->first = event;
    queue->last = event;
    if (event->type == OOB_EVENT_CONNECTED)
        queue->ahead = event;
    queue->raised = true;
    wakeup_announce(queue->wakeup);
}

void events_raise_urgent(struct event_queue *queue, oob_event *event)
{
    oob_event **place = queue->ahead ? &queue->ahead->next : &queue->first;

    event->next = *place;
    *place = queue->ahead = event;
    if (!event->next)
        queue->last = event;
    queue->raised = true;
    wakeup_announce(queue->wakeup);
}

void events_notice(struct event_queue *queue, struct help_report *report)
{
    oob_event *event = event_new(OOB_EVENT_NOTICE, OOB_PEER_NONE);

    if (!event) {
        help_report_free(report);
        return;
    }
    event->report = report;
    events_raise(queue, event);
}

void events_writable(struct event_queue *queue)
{
    if (queue->writable)
        events_raise(queue, queue->writable);
    queue->writable = NULL;
}

oob_event *events_take(struct event_queue *queue)
{
    oob_event *event = queue->first;

    if (!event)
        return NULL;
    queue->first = event->next;
    if (queue->ahead == event)
        queue->ahead = NULL;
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

void *oob_event_peer_context(const oob_event *event)
{
    return event->peer_context;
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

void event_free(oob_event *event)
{
    if (has_report(event))
        help_report_free(event->report);
    free(event);
}
