/* A job as one host's daemon sees it: the worker's whole life. */
#ifndef RUNTIME_DAEMON_DAEMON_H
#define RUNTIME_DAEMON_DAEMON_H

/* Joins the tree, runs the job that comes, and returns an exit status once it is released. The
 * caller has every signal blocked, and cleans up afterwards. */
int daemon_run(void);

#endif
