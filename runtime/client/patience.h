/* How long oobrun waits for the last output of a job that it has told to end. */
#ifndef RUNTIME_CLIENT_PATIENCE_H
#define RUNTIME_CLIENT_PATIENCE_H

#include <stdbool.h>
#include <stdint.h>

#include <ev.h>

#include "runtime/client/console.h"

struct patience {
    /* Set by the caller. */
    struct ev_loop *loop;
    struct console *console;
    void (*exhausted)(void *context); /* at most once */
    void *context;
    bool interrupted; /* by a signal or --timeout, after which progress earns no more time */

    ev_timer check;
    double kill_at_s;
    uint64_t progress;
    double progress_at_s;
};

/* The ranks get KILL in `grace_s`, or when an earlier call said if that is sooner. */
void patience_begin(struct patience *patience, double grace_s);
bool patience_has_begun(const struct patience *patience);

/* There is something new to write, for which the reader has its whole time. */
void patience_renew(struct patience *patience);

#endif
