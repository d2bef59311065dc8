/* The peers' deadlines, earliest first. One only ever moves earlier until it comes: a peer that is
 * woken for nothing then sets its real one, which is cheaper than sorting at every packet. */
#ifndef OOB_ENDPOINT_DEADLINES_H
#define OOB_ENDPOINT_DEADLINES_H

#include "oob/endpoint/state.h"

void deadline_set(oob_endpoint *endpoint, struct peer *peer, uint64_t deadline);
void deadline_cancel(oob_endpoint *endpoint, struct peer *peer);

/* NEVER if there is none. */
uint64_t deadline_first(const oob_endpoint *endpoint);

/* Cancels a deadline that has come and returns its peer, or returns NULL. */
struct peer *deadline_take(oob_endpoint *endpoint);

#endif
