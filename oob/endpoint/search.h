/* Finds out which routes work, and how much each carries, by probing them.
 *
 * A search runs when the route in use has gone quiet, when data flows on less than the best route
 * or MTU, and when the user asks with oob_ping(). Probes go out in rounds; a while after an answer,
 * the best route that answered is taken. */
#ifndef OOB_ENDPOINT_SEARCH_H
#define OOB_ENDPOINT_SEARCH_H

#include "oob/endpoint/state.h"

/* What probes have shown of one route. */
struct trial {
    struct link_route route;
    uint16_t carried; /* the largest probe that was answered, or 0 */
    uint16_t proven;  /* the same, since the last decision */
    uint16_t span;    /* of the sizes that the next round explores; 0 to start with all */
    uint8_t refusal;  /* the link's errno, or 0 */
    bool tried;
    uint32_t rtt_us;
};

/* Sets the peer's route and MTU by what is known now. */
void search_steer(struct peer *peer);

/* Starts, advances and ends the peer's search as its state requires. */
void search_probe(struct peer *peer);

/* When those two must be called again, or NEVER. */
uint64_t search_deadline(const struct peer *peer);

/* The list of routes that a search is working through is no longer right. */
void search_outdate(struct peer *peer);

/* Take a PROBE and a PROBE_ANSWER. */
void search_take_probe(struct peer *peer, const struct wire_frame *probe, size_t packet_size);
void search_take_answer(struct peer *peer, const struct wire_frame *answer);

/* Starts an oob_ping() of `handle`, ending any earlier one. False without memory. */
bool search_ping(struct peer *peer, oob_peer handle, uint64_t timeout);

/* Passes the oob_ping() of a peer that is becoming an alias to its principal. */
void search_hand_over(struct peer *peer, struct peer *principal);

/* Ends any oob_ping() with its event. */
void search_free(struct peer *peer);

/* Whether the route in use seems dead. */
bool search_is_troubled(const struct peer *peer);

/* NULL if the route is in no search. */
const struct trial *search_trial(const struct peer *peer, const struct link_route *route);

#endif
