/* Where the time of a launch went, for --timing. */
#ifndef RUNTIME_CLIENT_TIMING_H
#define RUNTIME_CLIENT_TIMING_H

#include <stdbool.h>
#include <stdio.h>

#include <jansson.h>

#include "runtime/messages/session.h"

struct timing {
    double began_s;
    double reached_s[PHASES]; /* 0 if never */
};

void timing_begin(struct timing *timing);

/* Only the first call for a phase counts. */
void timing_reach(struct timing *timing, enum job_phase phase);

/* A table, or one JSON object on a line. Phases that were not reached are left out. `counters` are
 * those of node_counters(), or NULL for a job in an instance. */
void timing_print(const struct timing *timing, json_t *counters, bool as_json, FILE *stream);

#endif
