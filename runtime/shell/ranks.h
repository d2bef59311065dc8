/* The life of a job's ranks on this host: starting them, signalling them, and telling the daemon
 * and the manager how they ended. */
#ifndef RUNTIME_SHELL_RANKS_H
#define RUNTIME_SHELL_RANKS_H

#include <ev.h>

#include "runtime/shell/rank_exec.h"

struct ranks;

struct ranks_events {
    void (*ended)(void *context); /* all of them */

    /* The ranks have been sent KILL: do the same to what they left running. True if there was any.
     */
    bool (*killing)(void *context);

    void *context;
};

/* `exec`, and all that it points to, must outlive the ranks. */
struct ranks *ranks_new(struct ev_loop *loop, struct rank_exec *exec,
                        const struct ranks_events *events);

/* Starts them from the loop, one a turn, unless the job is already ending. */
void ranks_start(struct ranks *ranks);

/* In place of that, for a job that only stores files: this host has finished. */
void ranks_omit(struct ranks *ranks);

/* Tells the manager that the job must end, unless it already is, and starts no more ranks. */
void ranks_fail(struct ranks *ranks, int status, const struct help_report *report);

/* STOP and CONT go to all that the ranks started too; other signals to the ranks alone. */
void ranks_signal(struct ranks *ranks, int number);

/* Sends INT to each rank's process group, and MESSAGE_INTERRUPTED when the next one ends. */
void ranks_interrupt(struct ranks *ranks);

/* Signals each rank's process group, unless `number` is 0, and kills all that is left after
 * `grace_s`. The ranks count as ended only once what they started has too. From now on, how a rank
 * ends is no failure. */
void ranks_terminate(struct ranks *ranks, int number, double grace_s);

bool ranks_have_ended(const struct ranks *ranks);
bool ranks_are_terminating(const struct ranks *ranks);

struct rank_process {
    uint32_t rank;
    pid_t process; /* 0 if it has not been started, or could not be */
    bool ended;
};

uint32_t ranks_count(const struct ranks *ranks);
struct rank_process ranks_get(const struct ranks *ranks, uint32_t local_rank);

/* Kills the ranks that still run, without a word to anyone. Accepts NULL. */
void ranks_free(struct ranks *ranks);

#endif
