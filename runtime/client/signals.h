/* What the signals that a client gets mean for its jobs. */
#ifndef RUNTIME_CLIENT_SIGNALS_H
#define RUNTIME_CLIENT_SIGNALS_H

#include <ev.h>

#include "runtime/client/session.h"

struct signals {
    /* Set by the caller. */
    struct session *session;

    /* Pass it on to the jobs. Ctrl-C on a terminal is ORDER_INTERRUPT. Any other INT, TERM, HUP or
     * QUIT is ORDER_TERMINATE, with KILL for the number from the second on. USR1 and USR2 are
     * ORDER_SIGNAL, and so are STOP and CONT round the time for which Ctrl-Z stops this process. */
    void (*order)(void *context, enum job_order order, int number);
    void *context;

    ev_io arrivals;
    double terminated_at_s;
};

/* Blocks those signals, and unblocks all others. Call it before any thread is started. */
void signals_watch(struct signals *signals, struct ev_loop *loop);

/* Call it last. In a script, if Ctrl-C is the cause of this exit status, the process dies of INT.
 * Otherwise bash would take the key for handled, and go on with the next command. */
void signals_die_if_interrupted(int status);

#endif
