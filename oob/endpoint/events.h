/* Events, and the queue in which they wait for the program.
 *
 * An event that is promised is allocated when the promise is made, so that raising it cannot fail.
 */
#ifndef OOB_ENDPOINT_EVENTS_H
#define OOB_ENDPOINT_EVENTS_H

#include "help/help.h"
#include "oob/endpoint/wakeup.h"
#include "oob/oob.h"

/* One allocation, which starts with this. A message's bytes follow it. */
struct oob_event {
    _Alignas(max_align_t) oob_event *next;
    oob_peer peer;
    size_t size;
    union {
        struct lock *lock;          /* MESSAGE */
        void *context;              /* SENT */
        struct help_report *report; /* DISCONNECTED, NOTICE */
    };
    void *peer_context; /* filled in when it is taken */
    uint32_t tag;
    int16_t status;
    int8_t type;
    bool is_urgent; /* MESSAGE */
};

struct event_queue {
    const struct wakeup *wakeup;
    oob_event *first, *last;
    oob_event *ahead;    /* the last that an urgent message may not overtake, or NULL */
    oob_event *writable; /* made at OOB_AGAIN, raised later */
    bool raised;         /* an event has come that the program has not been told of */
};

/* NULL without memory. */
oob_event *event_new(int type, oob_peer peer);

/* Frees an event's memory. A message's credit is the caller's business. */
void event_free(oob_event *event);

void events_raise(struct event_queue *queue, oob_event *event);

/* Puts a message before all events but earlier urgent ones, and those that announce a peer. */
void events_raise_urgent(struct event_queue *queue, oob_event *event);

/* Takes the report over. */
void events_notice(struct event_queue *queue, struct help_report *report);

/* Raises OOB_EVENT_WRITABLE, if one is owed. */
void events_writable(struct event_queue *queue);

/* The oldest, or NULL. */
oob_event *events_take(struct event_queue *queue);

#endif
