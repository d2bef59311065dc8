/* What the signals that oobrun gets mean for the job. */
#ifndef RUNTIME_CLIENT_SIGNALS_H
#define RUNTIME_CLIENT_SIGNALS_H

#include <stdbool.h>

#include <ev.h>

#include "runtime/bootstrap/node.h"

#define SIGNALS_WATCHED 8

struct signals {
    /* Set by the caller. */
    struct node *node;                              /* NULL while there are no daemons to tell */
    void (*interrupted)(void *context, int number); /* the first INT, TERM, HUP or QUIT */
    void (*hurried)(void *context);                 /* a later one */
    void *context;

    struct ev_loop *loop;
    ev_signal watchers[SIGNALS_WATCHED];
    double interrupted_at_s;
    bool suspending;
};

/* USR1 and USR2 are passed on, and TSTP suspends the job and then oobrun, without a callback. */
void signals_watch(struct signals *signals, struct ev_loop *loop);

#endif
