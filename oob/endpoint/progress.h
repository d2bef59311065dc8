/* The endpoint's turn: poll, receive, run timers, send. And the rule that its descriptor is
 * readable whenever a turn has work. */
#ifndef OOB_ENDPOINT_PROGRESS_H
#define OOB_ENDPOINT_PROGRESS_H

#include "oob/endpoint/state.h"

/* These enclose a public call that needs the time or may send. */
void progress_enter(oob_endpoint *endpoint);
void progress_leave(oob_endpoint *endpoint);

/* Takes one turn between those two, first sleeping until there is work or `until` has come. False
 * if a signal handler ran. */
bool progress_turn(oob_endpoint *endpoint, uint64_t until);

/* When a wait of `timeout_ms` ends, or NEVER if that is negative. */
uint64_t progress_deadline(const oob_endpoint *endpoint, int timeout_ms);

#endif
