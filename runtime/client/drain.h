/* How long a client waits for the last output of a job that is being ended. The manager sees to
 * hosts that do not answer; this is for a reader that does not read. */
#ifndef RUNTIME_CLIENT_DRAIN_H
#define RUNTIME_CLIENT_DRAIN_H

#include <ev.h>

#include "runtime/client/console.h"

struct drain {
    /* Set by the caller. */
    struct ev_loop *loop;
    struct console *console;
    void (*expired)(void *context); /* at most once */
    void *context;

    ev_timer check;
    bool cancelled; /* by a signal or --timeout, after which progress earns no more time */
    double kill_at_s;
    uint64_t progress;
    double progress_at_s;
};

/* The ranks get KILL in `grace_s`, or when an earlier call said if that is sooner. */
void drain_begin(struct drain *drain, double grace_s, bool cancelled);

/* There is something new to write, for which the reader has its whole time. */
void drain_renew(struct drain *drain);

/* The job has been started again, or all is over. */
void drain_stop(struct drain *drain);

#endif
