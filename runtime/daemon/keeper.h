/* A killed process cannot clean up, so a daemon is two. The keeper only waits for the worker, which
 * does all the work. Whichever survives ends the host's processes and removes its temporary files.
 */
#ifndef RUNTIME_DAEMON_KEEPER_H
#define RUNTIME_DAEMON_KEEPER_H

#include <stdbool.h>

/* Forks, and returns true in the worker alone; false, with errno, if there can be none. The worker
 * starts with every signal blocked, and gets SIGTERM when the keeper is told to end or dies. */
bool keeper_start(void);

/* The worker's last act. */
void keeper_clean_up(void);

/* For the worker, once its ranks have started. Linux can share the processors out by session, and
 * ranks that spin would then hold up the daemon's answers to them and to its peers. */
void keeper_leave_session(void);

#endif
