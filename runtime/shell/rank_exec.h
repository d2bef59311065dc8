/* Puts together all that a rank of this host starts with, and starts it. */
#ifndef RUNTIME_SHELL_RANK_EXEC_H
#define RUNTIME_SHELL_RANK_EXEC_H

#include <stdbool.h>
#include <sys/types.h>

#include "runtime/messages/fault.h"
#include "runtime/messages/job.h"
#include "runtime/plan/binding.h"
#include "runtime/plan/plan.h"
#include "runtime/wireup/wireup.h"

struct rank_exec {
    /* Set by the caller, who keeps them. */
    struct channel *channel;
    const struct plan *plan;
    struct job_settings settings;
    json_int_t id;
    int restarts;
    struct wireup *wireup;
    const char *preload_folder; /* or NULL */

    /* Set by the caller, and freed by rank_exec_clear(). */
    struct host_share share; /* without slots if the job has the whole host */
    struct strv host_environment;
    struct strv meeting_point; /* variables, with --rank-env */

    /* Set by rank_exec_prepare(). */
    struct binding *binding;
    bool folder_noticed;
};

/* Makes sure that the host can hold `count` ranks. False with a report. */
bool rank_exec_prepare(struct rank_exec *exec, uint32_t count, struct help_report **error);

/* Gives -1 with the fault's kind and code; or, for FAULT_HOST, with a report in `error`. */
pid_t rank_exec_start(struct rank_exec *exec, uint32_t rank, uint32_t local_rank,
                      struct fault *fault, struct help_report **error);

/* Adds whole lines to a rank's standard error. `droppable` ones are lost if that is held up. */
void rank_exec_say(const struct rank_exec *exec, uint32_t rank, const char *lines, bool droppable);

void rank_exec_clear(struct rank_exec *exec);

#endif
