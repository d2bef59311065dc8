/* The endpoint's turn: poll, receive, run timers, send. And the rule that its descriptor is
 * readable whenever a turn has work. */
#ifndef OOB_ENDPOINT_PROGRESS_H
#define OOB_ENDPOINT_PROGRESS_H

#include "oob/endpoint/state.h"

/* These enclose whatever needs the time or may send, under the endpoint's lock. */
void progress_enter(oob_endpoint *endpoint);
void progress_leave(oob_endpoint *endpoint);

/* Takes one turn between those, without sleeping. */
void progress_turn(oob_endpoint *endpoint);

/* The same after sleeping until there is work or `until` has come. Other threads may have the
 * endpoint meanwhile. False if a signal handler ran. */
bool progress_wait(oob_endpoint *endpoint, uint64_t until);

/* When a wait of `timeout_ms` ends, or NEVER if that is negative. */
uint64_t progress_deadline(const oob_endpoint *endpoint, int timeout_ms);

#endif
