/* How long a client waits for a reader that does not read. As in a pipeline, that is for ever,
 * until a signal or --timeout cancels the job. The manager sees to hosts that do not answer. */
#ifndef RUNTIME_CLIENT_DRAIN_H
#define RUNTIME_CLIENT_DRAIN_H

#include <stdbool.h>

#include <ev.h>

struct drain {
    /* Set by the caller. */
    struct ev_loop *loop;
    void (*expired)(void *context); /* at most once */
    void *context;

    ev_timer timer;
    bool cancelled;
    bool has_expired;
    double kill_at_s; /* 0 unless the job is being ended */
};

/* The ranks get KILL in `grace_s`, or when an earlier call said if that is sooner. */
void drain_begin(struct drain *drain, double grace_s, bool cancelled);

/* The job has been started again, or all is over. */
void drain_stop(struct drain *drain);

#endif
