/* The instance that a command's jobs run in: the one that OOB_INSTANCE names, or one that the
 * command starts for itself. */
#ifndef RUNTIME_CMD_INSTANCE_H
#define RUNTIME_CMD_INSTANCE_H

#include "runtime/client/session.h"
#include "runtime/cmd/options.h"

/* All zeros is none. */
struct instance {
    struct session *session;
    struct limits limits; /* ours, where they differ from those of one that we have joined */
    pid_t root;           /* if we started it */
    char *path;           /* of its socket then; NULL if there could be none */
};

enum instance_kind {
    INSTANCE_ONE_JOB,  /* it stops when its job has ended */
    INSTANCE_ENSEMBLE, /* it runs our jobs alone, until session_stop() */
    INSTANCE_STANDING  /* it runs the jobs of any client that names it */
};

/* The socket that OOB_INSTANCE names, or NULL. */
const char *instance_named(void);

/* Connects to that one, and makes its hosts those of the options' request. Gives 0, or prints a
 * report and gives an exit status. */
int instance_join(struct instance *instance, struct ev_loop *loop, struct options *options);

/* Likewise, starts one. With a plan, it has that plan's hosts and daemons only where they are
 * needed; otherwise it has the hosts that the options name, and makes them those of their request.
 * Call it before the loop has a watcher, or the process a thread. */
int instance_start(struct instance *instance, struct ev_loop *loop, struct options *options,
                   enum instance_kind kind, struct plan *plan);

/* What the options say of each job. */
struct job_settings instance_job_settings(const struct instance *instance,
                                          const struct options *options);

/* Kills our jobs that remain. If we started the instance, waits for its end. */
void instance_close(struct instance *instance);

#endif
