/* The jobs on a daemon's host. Each is handed to a shell, while its ranks' streams stay here. */
#ifndef RUNTIME_DAEMON_DAEMON_JOBS_H
#define RUNTIME_DAEMON_DAEMON_JOBS_H

#include "runtime/daemon/shells.h"

struct daemon_jobs;

/* Serves each channel that the root opens from now on. `emptied` is called when the last has
 * closed.
 */
struct daemon_jobs *daemon_jobs_new(struct ev_loop *loop, struct node *node,
                                    struct first_shell first, void (*emptied)(void *context),
                                    void *context);

/* Has each job end as if by that signal to its client. Gives how long that can take, or 0 if there
 * are none. */
double daemon_jobs_signal(struct daemon_jobs *jobs, int number);

/* Kills them. Call it once, after node_stop(). `stopped` comes from the loop when nothing is left.
 */
void daemon_jobs_stop(struct daemon_jobs *jobs, void (*stopped)(void *context), void *context);

/* After `stopped`. */
void daemon_jobs_free(struct daemon_jobs *jobs);

#endif
