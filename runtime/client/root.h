/* A job as oobrun sees it, from the start of the daemons to the exit status. oobrun runs no rank
 * itself, so if it is killed, the daemons are left to clean up. */
#ifndef RUNTIME_CLIENT_ROOT_H
#define RUNTIME_CLIENT_ROOT_H

#include <stdbool.h>

#include "runtime/bootstrap/node.h"
#include "runtime/client/preload.h"
#include "runtime/client/timing.h"
#include "runtime/messages/job.h"
#include "runtime/plan/plan.h"

struct root_settings {
    const struct plan *plan;
    struct node_settings node;
    struct job_settings job;
    struct preload *preload; /* or NULL */

    double timeout_s; /* 0: none */
    bool keep_going;

    struct timing *timing;
    bool show_timing;
    bool timing_as_json;
};

/* Runs one job and returns its exit status. The process must then exit, as threads may remain. */
int root_run(const struct root_settings *settings);

#endif
