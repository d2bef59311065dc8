/* One process that starts daemons and lives as long as they do: ssh, srun, or a local oobd.
 *
 * Its standard input carries the bootstrap info and then stays open as the lifeline. Its standard
 * output, where login scripts chatter, is discarded unless a tunnel may need it. Its standard error
 * carries notes, and the end of the rest is kept for reports. */
#ifndef RUNTIME_BOOTSTRAP_AGENT_H
#define RUNTIME_BOOTSTRAP_AGENT_H

#include <sys/types.h>

#include <ev.h>

#include "runtime/bootstrap/bootstrap_info.h"

/* For a daemon that nobody needs any more to clean up, before its agent is killed. */
#define AGENT_ABANDONED_S 2.0

struct agent;

struct agent_events {
    void (*noted)(void *context, const struct note *note);
    void (*claimed)(void *context, const struct claim *claim); /* may be NULL */
    void (*exited)(void *context, int wait_status); /* the last call: it may free the agent */
};

/* What becomes of an agent that stays after its daemon has exited, as ssh does while a background
 * process of the login holds its output. */
enum agent_lingering {
    AGENT_AWAITED,
    AGENT_ENDED, /* after a moment it counts as exited, and is terminated */
    AGENT_LEFT   /* likewise, but is left running: it may be the master of others' connections */
};

struct agent_request {
    char *const *command;
    char *const *environment; /* NULL for this process's */
    const struct bootstrap_info *info;
    enum agent_lingering lingering;
};

/* Raises the limit on descriptors, if so many agents need that. */
void agent_reserve(size_t agents);

/* NULL, with errno set, if the command cannot be run. */
struct agent *agent_start(struct ev_loop *loop, const struct agent_request *request,
                          const struct agent_events *events, void *context);

/* Once, if info->may_tunnel: the pipes from and to the daemon, which are the caller's to close. The
 * lifeline holds until `*output` is closed too. */
void agent_take_pipes(struct agent *agent, int *input, int *output);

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
