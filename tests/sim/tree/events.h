/* What is going to happen in a simulated cluster, in the order of time. */
#ifndef TESTS_SIM_TREE_EVENTS_H
#define TESTS_SIM_TREE_EVENTS_H

#include "runtime/overlay/transport.h"

enum sim_event_type {
    /* Of connections. */
    EVENT_ARRIVE,
    EVENT_DELIVER,
    EVENT_CLOSED,
    EVENT_SILENCE,
    EVENT_WRITABLE,
    EVENT_RECOVERY, /* of a host or a link, from a pause or a cut */

    /* Of processes. */
    EVENT_BOOT,
    EVENT_START_OVERDUE,
    EVENT_DAEMON_EXIT,
    EVENT_SSH_EXIT,
    EVENT_LIFELINE_END,
    EVENT_ORPHANS_OVERDUE,
    EVENT_ALARM
};

struct sim_event {
    double time_s;
    uint64_t order;
    enum sim_event_type type;
    int from;
    int to;
    uint32_t version; /* of the connection or the timer */
    struct tree_frame frame;
};

struct sim_events {
    struct sim_event *heap;
    size_t count;
    size_t capacity;
    uint64_t made;
};

/* Events of the same time keep the order of their first adding. Takes the frame's reference. */
void events_add(struct sim_events *events, struct sim_event event);

/* There must be one. */
struct sim_event events_take(struct sim_events *events);

void events_clear(struct sim_events *events);

#endif
