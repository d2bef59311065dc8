/* One job in a shell: what it is started with, and what the manager asks of it. */
#ifndef RUNTIME_SHELL_SHELL_JOB_H
#define RUNTIME_SHELL_SHELL_JOB_H

#include "runtime/shell/ranks.h"

struct shell_job;

/* Starts the job of a MESSAGE_START, and handles its channel from then on. NULL if the message is
 * malformed. */
struct shell_job *shell_job_new(struct ev_loop *loop, struct wireup_host *wireup,
                                struct channel *channel, const struct message *message,
                                const struct ranks_events *events);

bool shell_job_has_ended(const struct shell_job *job);
bool shell_job_is_terminating(const struct shell_job *job);

/* This host was told to end, by that signal. Tells the manager, and terminates the ranks. */
void shell_job_leave(struct shell_job *job, int number);

/* Kills the ranks that still run, without a word to anyone. Both accept NULL. */
void shell_job_kill(struct shell_job *job);
void shell_job_free(struct shell_job *job);

#endif
