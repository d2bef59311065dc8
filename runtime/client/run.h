/* One job as its client sees it, from its submission to the exit status. */
#ifndef RUNTIME_CLIENT_RUN_H
#define RUNTIME_CLIENT_RUN_H

#include "runtime/client/session.h"
#include "runtime/client/timing.h"
#include "runtime/copy/source.h"

struct run_settings {
    struct session *session;
    struct plan *plan;
    struct job_settings job;
    const struct job_wish *wish;
    const char *pmix_library;        /* or NULL */
    const struct copy_source *files; /* to send to the hosts, or NULL */
    double timeout_s;                /* 0: none */

    /* NULL, or gets the names of the plan's hosts that were lost, unless the job was cancelled. */
    struct strv *lost_hosts;

    struct timing *timing; /* shown if the job is `timed` */
    bool timing_as_json;
};

/* Runs the loop until the job has ended and its output is written, and if we started the instance,
 * until that has stopped. Returns the exit status. */
int run_job(struct ev_loop *loop, const struct run_settings *settings);

#endif
