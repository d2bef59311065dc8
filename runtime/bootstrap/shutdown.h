/* The wait of a node that has stopped for the daemons below it to end: for their agents to exit,
 * and for those without an agent here, such as adopted ones, to hang up. */
#ifndef RUNTIME_BOOTSTRAP_SHUTDOWN_H
#define RUNTIME_BOOTSTRAP_SHUTDOWN_H

#include <ev.h>

#include "runtime/bootstrap/spawner.h"

struct shutdown {
    struct ev_loop *loop;
    struct tree *tree;
    struct spawner *spawner;

    /* Private. */
    bool agents_ended;
    ev_timer deadline;
    void (*done)(void *context);
    void *context;
};

/* With the first three fields set: as node_stop() has it. */
void shutdown_await(struct shutdown *shutdown, double timeout_s, void (*done)(void *context),
                    void *context);

/* After a connection has ended. */
void shutdown_review(struct shutdown *shutdown);

void shutdown_cancel(struct shutdown *shutdown);

#endif
