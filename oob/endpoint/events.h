/* The queue of events, and the credit that a message holds until it is freed.
 *
 * An event that is promised is allocated when the promise is made, so that raising it cannot fail.
 */
#ifndef OOB_ENDPOINT_EVENTS_H
#define OOB_ENDPOINT_EVENTS_H

#include "oob/endpoint/state.h"

/* One allocation, which starts with this. A message's bytes follow it. */
struct oob_event {
    _Alignas(max_align_t) oob_event *next;
    oob_peer peer;
    size_t size;
    union {
        struct account *account;    /* MESSAGE */
        void *context;              /* SENT */
        struct help_report *report; /* DISCONNECTED, NOTICE */
    };
    uint32_t tag;
    int16_t type, status;
};

/* False without memory. */
bool events_open(oob_endpoint *endpoint);

/* Drops the queue. Events that were taken live on. */
void events_close(oob_endpoint *endpoint);

/* NULL without memory. */
oob_event *event_new(int type, oob_peer peer);

void event_raise(oob_endpoint *endpoint, oob_event *event);

/* An inbox_reader's deliver(). */
void event_deliver(void *connection, void *block, uint32_t tag, size_t size);

/* Takes the report over. */
void event_notice(oob_endpoint *endpoint, struct help_report *report);

/* Raises OOB_EVENT_WRITABLE, if one is owed. */
void event_writable(oob_endpoint *endpoint);

#endif
