/* Where the time of a launch went, for --timing. */
#ifndef RUNTIME_CLIENT_TIMING_H
#define RUNTIME_CLIENT_TIMING_H

#include <stdbool.h>
#include <stdio.h>

#include <jansson.h>

/* Each is reached when it holds on every host. They overlap, as the start is pipelined. */
enum timing_phase {
    TIMING_PLAN,     /* options read, ranks placed */
    TIMING_DAEMONS,  /* every daemon has joined */
    TIMING_SPAWN,    /* every rank is started, after any preloading */
    TIMING_WIREUP,   /* the first fence is complete */
    TIMING_RUN,      /* every rank has ended */
    TIMING_SHUTDOWN, /* every daemon has exited */
    TIMING_PHASES
};

struct timing {
    double began_s;
    double reached_s[TIMING_PHASES]; /* 0 if never */
};

void timing_begin(struct timing *timing);

/* Only the first call for a phase counts. */
void timing_reach(struct timing *timing, enum timing_phase phase);

/* A table, or one JSON object on a line. Phases that were not reached are left out. Takes the
 * reference to `counters`, which are those of node_counters(). */
void timing_print(const struct timing *timing, json_t *counters, bool as_json, FILE *stream);

#endif
