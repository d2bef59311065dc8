/* Ctrl-Z. Only oobrun stops, so only its own connections must be taught to bear silence. */
#ifndef RUNTIME_BOOTSTRAP_SUSPENSION_H
#define RUNTIME_BOOTSTRAP_SUSPENSION_H

#include <ev.h>
#include <oob.h>

#include "runtime/overlay/tree.h"

struct suspension {
    struct ev_loop *loop;
    struct tree *tree;
    oob_endpoint *endpoint;
    int peer_timeout_ms;

    ev_timer wait;
    int unanswered; /* children */
    void (*ready)(void *context);
    void *context;
};

/* On every node, with the first four fields set. */
void suspension_serve(struct suspension *suspension);

/* On the root: as node_suspend() and node_resume(). */
void suspension_begin(struct suspension *suspension, void (*ready)(void *context), void *context);
void suspension_end(struct suspension *suspension);

/* `ready` will not be called. */
void suspension_cancel(struct suspension *suspension);

#endif
