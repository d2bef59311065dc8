/* One process that starts daemons and lives as long as they do: ssh, srun, or a local oobd.
 *
 * Its standard input carries the info and then stays open as the lifeline. Its standard output,
 * where login scripts chatter, is discarded. The end of its standard error is kept for reports. */
#ifndef RUNTIME_BOOTSTRAP_AGENT_H
#define RUNTIME_BOOTSTRAP_AGENT_H

#include <sys/types.h>

#include <ev.h>

#include "runtime/bootstrap/bootstrap_info.h"

struct agent;

struct agent_events {
    void (*noted)(void *context, const struct note *note);
    void (*exited)(void *context, int wait_status); /* the last call: it may free the agent */
};

/* Raises the limit on descriptors, if so many agents need that. */
void agent_reserve(size_t agents);

/* NULL, with errno set, if the command cannot be run. */
struct agent *agent_start(struct ev_loop *loop, char *const *command, const char *info,
                          const struct agent_events *events, void *context);

pid_t agent_process(const struct agent *agent);

/* Its last lines, or an empty text. */
const char *agent_last_lines(const struct agent *agent);

void agent_cut_lifeline(struct agent *agent);

/* For one whose daemon has no job yet, and which may be stuck short of reading its input. */
void agent_terminate(struct agent *agent);

/* Replaces any earlier deadline. */
void agent_kill_after(struct agent *agent, double seconds);

/* Accepts NULL. A process that still runs is left to notice the end of its lifeline. */
void agent_free(struct agent *agent);

#endif
