/* What `oob each` has been asked to run, and where. */
#ifndef RUNTIME_CLIENT_EACH_SETTINGS_H
#define RUNTIME_CLIENT_EACH_SETTINGS_H

#include "runtime/client/each/joblog.h"
#include "runtime/client/each/task_source.h"
#include "runtime/client/session.h"
#include "runtime/copy/source.h"

struct ensemble_settings {
    struct session *session;
    struct plan *plan; /* of one program, whose arguments each task replaces */
    struct job_settings job;
    const char *pmix_library;        /* or NULL */
    const struct copy_source *files; /* to preload for each task, or NULL */

    struct task_source_settings source;
    struct joblog *log; /* or NULL */
    uint32_t retries;
    uint32_t tasks_at_once; /* 0: as many as fit */
    bool halt;
    double timeout_s; /* of an attempt; 0: none */
};

#endif
