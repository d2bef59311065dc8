/* oob-ping --sweep: latency and throughput by size. */
#ifndef OOB_TOOLS_PING_SWEEP_H
#define OOB_TOOLS_PING_SWEEP_H

#include <jansson.h>

#include "oob/tools/ping/probe.h"

/* An array with a row for each size that was finished; without --json, each is also printed.
 * Adds all that was sent to `total`. */
json_t *sweep_run(struct probe *probe, struct outcome *total);

#endif
