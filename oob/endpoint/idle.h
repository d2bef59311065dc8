/* Frees peers that crashed while nobody waited for them, so that a service does not grow for ever.
 *
 * Only growth starts it: a new peer, on an endpoint that has many. So an endpoint whose peers stay
 * the same never wakes for it. Sweeps follow. One marks each idle peer, the next pings those that
 * have not been heard since, and the one after that ends those that still have not. */
#ifndef OOB_ENDPOINT_IDLE_H
#define OOB_ENDPOINT_IDLE_H

#include "oob/endpoint/state.h"

#define IDLE_PEERS_SPARED 64    /* so many are never swept */
#define IDLE_TIMEOUTS_A_SWEEP 5 /* the time between sweeps, in peer_timeouts */

void idle_sweep(oob_endpoint *endpoint);

/* When idle_run() must next be called, or NEVER. */
static inline uint64_t idle_deadline(const oob_endpoint *endpoint)
{
    return endpoint->idle.due_at ? endpoint->idle.due_at : NEVER;
}

static inline void idle_run(oob_endpoint *endpoint)
{
    if (endpoint->idle.last_serial != endpoint->protocol.last_serial ||
        endpoint->now >= idle_deadline(endpoint))
        idle_sweep(endpoint);
}

#endif
