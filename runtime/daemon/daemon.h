/* The daemon of one host: a node of the overlay, which runs each job that comes in a shell. */
#ifndef RUNTIME_DAEMON_DAEMON_H
#define RUNTIME_DAEMON_DAEMON_H

#include "runtime/daemon/shells.h"

/* Joins the overlay, and returns an exit status once it is released and its jobs are gone. The
 * caller has every signal blocked. */
int daemon_run(struct first_shell first);

#endif
