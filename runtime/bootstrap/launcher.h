/* One process that starts daemons and lives as long as they do: ssh, srun, or a local oobd.
 *
 * Its standard input carries the ticket and then stays open as the lifeline. Its standard output,
 * where login scripts chatter, is discarded. The end of its standard error is kept for reports. */
#ifndef RUNTIME_BOOTSTRAP_LAUNCHER_H
#define RUNTIME_BOOTSTRAP_LAUNCHER_H

#include <sys/types.h>

#include <ev.h>

#include "runtime/bootstrap/ticket.h"

struct launcher;

struct launcher_events {
    void (*noted)(void *context, const struct note *note);
    void (*exited)(void *context, int wait_status); /* the last call: it may free the launcher */
};

/* Raises the limit on descriptors, if so many launchers need that. */
void launcher_reserve(size_t launchers);

/* NULL, with errno set, if the command cannot be run. */
struct launcher *launcher_start(struct ev_loop *loop, char *const *command, const char *ticket,
                                const struct launcher_events *events, void *context);

pid_t launcher_process(const struct launcher *launcher);

/* Its last lines, or an empty text. */
const char *launcher_words(const struct launcher *launcher);

void launcher_cut_lifeline(struct launcher *launcher);

/* For one whose daemon has no job yet, and which may be stuck short of reading its input. */
void launcher_terminate(struct launcher *launcher);

/* Replaces any earlier deadline. */
void launcher_kill_after(struct launcher *launcher, double seconds);

/* Accepts NULL. A process that still runs is left to notice the end of its lifeline. */
void launcher_free(struct launcher *launcher);

#endif
