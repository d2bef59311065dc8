/* Where a program's hosts come from: -H and -f, else the batch system, else this host alone. */
#ifndef RUNTIME_PLAN_HOSTSOURCE_H
#define RUNTIME_PLAN_HOSTSOURCE_H

#include <stdbool.h>

#include "help/help.h"
#include "runtime/plan/hostlist.h"
#include "runtime/plan/request.h"

/* Fills an empty list with at least one slot. Given both, -H picks among the hosts of -f. With
 * `slots_are_limits`, no host of a list takes more than its slots. The caller clears the list,
 * also after a failure. */
bool hostsource_read(struct hostlist *list, const struct app_request *request,
                     bool slots_are_limits, char *const *environment, struct help_report **error);

#endif
