/* Puts together all that a rank of this host starts with, and starts it. */
#ifndef RUNTIME_SHELL_LAUNCH_H
#define RUNTIME_SHELL_LAUNCH_H

#include <stdbool.h>
#include <sys/resource.h>
#include <sys/types.h>

#include "runtime/bootstrap/node.h"
#include "runtime/daemon/job_stdio.h"
#include "runtime/messages/fault.h"
#include "runtime/messages/job.h"
#include "runtime/plan/plan.h"
#include "runtime/wireup/wireup.h"

struct launch {
    /* Set by the caller, who keeps them. */
    struct node *node;
    struct channel *channel; /* the node's */
    const struct plan *plan;
    struct job_settings settings;
    struct wireup *wireup;
    struct job_stdio *stdio;
    const char *preload_folder; /* or NULL */

    /* Set by launch_prepare(). */
    struct binding *binding;
    struct rlimit descriptor_limit; /* as we were given it */
    bool limit_raised;
    bool folder_noticed;
};

/* Makes sure that the host can hold `count` ranks. False with a report. */
bool launch_prepare(struct launch *launch, uint32_t count, struct help_report **error);

/* Gives -1 with the fault's kind and code; or, for FAULT_HOST, with a report in `error`. */
pid_t launch_rank(struct launch *launch, uint32_t rank, uint32_t local_rank, struct fault *fault,
                  struct help_report **error);

void launch_clear(struct launch *launch);

#endif
