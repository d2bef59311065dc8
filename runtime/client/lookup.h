/* Finds this user's jobs that were started from this host, and asks one about its ranks. Each call
 * runs the loop until it has its answer, or has waited long enough. */
#ifndef RUNTIME_CLIENT_LOOKUP_H
#define RUNTIME_CLIENT_LOOKUP_H

#include "runtime/client/session.h"

/* A new array, as `oob jobs --json` has it. With `only`, a socket's path, of that instance alone.
 */
json_t *lookup_jobs(struct ev_loop *loop, const char *only);

/* The job of that array that `id` names, or if that is NULL, the only one. NULL with a report. */
json_t *lookup_choose(json_t *jobs, const char *id, struct help_report **error);

/* A new array with an object for each line of the gather `what`. NULL with a report. */
json_t *lookup_ask(struct ev_loop *loop, json_t *job, const char *what, struct help_report **error);

#endif
