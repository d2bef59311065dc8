/* Serves the ready peers in turn: sends what each has, and sets its next deadline. */
#ifndef OOB_ENDPOINT_SCHEDULER_H
#define OOB_ENDPOINT_SCHEDULER_H

#include "oob/endpoint/state.h"

/* Serves a bounded number of ready peers, then flushes the links. */
void scheduler_run(oob_endpoint *endpoint);

/* The same with one more peer, which need not join the line if there is none. */
void scheduler_run_with(oob_endpoint *endpoint, struct peer *peer);

/* Sends what a peer has, as far as it can go now, ahead of the connection's end. */
void scheduler_drain(struct peer *peer);

#endif
