/* The rank map as --dry-run shows it, and the hosts as --display-allocation does. */
#ifndef RUNTIME_PLAN_DESCRIBE_H
#define RUNTIME_PLAN_DESCRIBE_H

#include <stdbool.h>
#include <stdio.h>

#include "runtime/plan/plan.h"

/* Writes a table or one JSON object, and flushes. False, with errno, if the stream failed. */
bool describe_plan(FILE *stream, const struct plan *plan, bool json);

/* Writes a table of hosts and their slots, likewise. */
bool describe_hosts(FILE *stream, const struct hostlist *hosts);

#endif
