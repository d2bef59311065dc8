/* Runs the tasks of `oob each` as jobs of an instance: as many at once as it has slots for, and
 * each again if it fails and may be retried. */
#ifndef RUNTIME_CLIENT_EACH_ENSEMBLE_H
#define RUNTIME_CLIENT_EACH_ENSEMBLE_H

#include "runtime/client/each/joblog.h"
#include "runtime/client/each/task_source.h"
#include "runtime/client/session.h"

struct ensemble_settings {
    struct session *session;
    struct plan *plan; /* of one program, whose arguments each task replaces */
    struct job_settings job;
    const char *pmix_library; /* or NULL */

    struct task_source_settings source;
    struct joblog *log; /* or NULL */
    uint32_t retries;
    uint32_t tasks_at_once; /* 0: as many as fit */
    bool halt;
    double timeout_s; /* of an attempt; 0: none */
};

/* Runs the loop until all tasks have ended and their output is written, and if we started the
 * instance, until that has stopped. Returns the exit status. */
int ensemble_run(struct ev_loop *loop, const struct ensemble_settings *settings);

#endif
