/* The life of a host's ranks: starting them, signalling them, and telling oobrun how they ended. */
#ifndef RUNTIME_SHELL_RANKS_H
#define RUNTIME_SHELL_RANKS_H

#include <ev.h>

#include "runtime/shell/launch.h"

struct ranks;

/* The launch, and all that it points to, must outlive the ranks. */
struct ranks *ranks_new(struct ev_loop *loop, struct launch *launch);

/* Starts them from the loop, one a turn, unless the job is already ending. */
void ranks_start(struct ranks *ranks);

/* Gives this host's part of MESSAGE_STARTED, as soon as that is true. Call it once at most. */
void ranks_call_roll(struct ranks *ranks);

/* Tells oobrun that the job must end, unless it already is, and starts no more ranks. */
void ranks_fail(struct ranks *ranks, int status, const struct help_report *report);

/* STOP and CONT go to all that the ranks started too; other signals to the ranks alone. */
void ranks_signal(struct ranks *ranks, int number);

/* Signals each rank's process group, and kills all that is left after the grace period. From now
 * on, how a rank ends is no failure. */
void ranks_terminate(struct ranks *ranks, int number);

/* Kills the ranks that still run, without a word to oobrun. Accepts NULL. */
void ranks_free(struct ranks *ranks);

#endif
