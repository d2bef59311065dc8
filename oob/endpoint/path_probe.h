/* Finds out which routes work, and how much each carries, by probing them.
 *
 * Probing starts when the route in use has gone quiet, when data flows on less than the best route
 * or MTU, and when the user asks with oob_ping(). Probes go out in rounds; a while after an answer,
 * the best route that answered is taken. */
#ifndef OOB_ENDPOINT_PATH_PROBE_H
#define OOB_ENDPOINT_PATH_PROBE_H

#include "oob/endpoint/paths.h"

/* Whether all is well on the best route, so that the next three calls have nothing to do. */
static inline bool path_probe_is_at_rest(const struct peer *peer)
{
    const struct traffic *traffic = peer->connection.traffic;

    return traffic && traffic->silences == 0 && traffic->flight.strikes == 0 && !peer->probe &&
           !peer->refusal && peer->improve_at == NEVER && peer->route.remote.kind;
}

/* Sets the peer's route and MTU by what is known now. */
void path_probe_steer(struct peer *peer);

/* Starts, advances and ends the peer's probing as its state requires. */
void path_probe_run(struct peer *peer);

/* When those two must be called again, or NEVER. */
uint64_t path_probe_deadline(const struct peer *peer);

/* Take a PROBE and a PROBE_ANSWER. */
void path_probe_answer(struct peer *peer, const struct wire_frame *frame, size_t packet_size,
                       const struct link_route *source);
void path_probe_take_answer(struct peer *peer, const struct wire_frame *answer);

/* Starts an oob_ping() of `handle`, ending any earlier one. False without memory. */
bool path_probe_ping(struct peer *peer, oob_peer handle, uint64_t timeout);

/* Passes the oob_ping() of a peer that is becoming an alias to its principal. */
void path_probe_hand_over(struct peer *peer, struct peer *principal);

/* Ends any oob_ping() with its event. */
void path_probe_free(struct peer *peer);

/* Whether the route in use seems dead. */
bool path_probe_is_troubled(const struct peer *peer);

/* NULL if the route is not being probed. */
const struct path *path_probe_result(const struct peer *peer, const struct link_route *route);

#endif
