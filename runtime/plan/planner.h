/* Makes a plan from a request. */
#ifndef RUNTIME_PLAN_PLANNER_H
#define RUNTIME_PLAN_PLANNER_H

#include "runtime/plan/plan.h"

/* Reads the host lists, from the request or else a batch system's variables in `environment`, and
 * places the ranks. NULL with a report on a mistake, which is a usage error. */
struct plan *plan_make(const struct plan_request *request, char *const *environment,
                       struct help_report **error);

/* Reads just the hosts of the request, into an empty list. If it names none, this host has a slot
 * for each processor. */
bool plan_read_hosts(const struct plan_request *request, char *const *environment,
                     struct hostlist *hosts, struct help_report **error);

#endif
