/* The routes to one peer that are being probed: sending the probes, and booking their answers.
 * path_probe.c decides when, and what follows from them. */
#ifndef OOB_ENDPOINT_PATHS_H
#define OOB_ENDPOINT_PATHS_H

#include "oob/endpoint/routes.h"

#define PATHS_ROUNDS_TIMED 8

/* What probes have shown of one route. */
struct path {
    struct link_route route;
    uint16_t carried; /* the largest probe that was answered, or 0 */
    uint16_t proven;  /* the same, since the last decision */
    uint16_t span;    /* of the sizes that the next round explores; 0 to start with all */
    uint8_t refusal;  /* the link's errno, or 0 */
    bool tried;
    uint32_t rtt_us;
};

struct paths {
    uint16_t episode; /* tells the answers for this list from those for earlier ones */
    uint8_t round;
    uint64_t round_at[PATHS_ROUNDS_TIMED];

    size_t count;
    struct path items[ROUTES_MAX + 1]; /* best first; the last for one that a sweep finds */
};

/* Lists the peer's best routes anew. With `remember`, each keeps what it has shown so far. */
void paths_list(struct paths *paths, struct peer *peer, bool remember);

/* `count` if the route is not listed. */
size_t paths_place_of(const struct paths *paths, const struct link_route *route);

void paths_start_round(struct paths *paths, uint64_t now);

/* Sends a probe of the smallest size. */
void paths_knock(struct paths *paths, struct peer *peer, size_t place);

/* Likewise on one link's next batch of routes from `key` on, listed or not. Returns the key to go
 * on from, or 0 after the last. */
uint64_t paths_sweep(struct paths *paths, struct peer *peer, enum link_index index, uint64_t key);

/* Tries the sizes above `known`, which is what the route is known to carry, or 0. */
void paths_measure(struct paths *paths, struct peer *peer, size_t place, size_t known);

/* Returns the path that has answered, or NULL. With `follow_up`, a path's first answer to a small
 * probe is followed by a probe of the full size. */
const struct path *paths_take_answer(struct paths *paths, struct peer *peer,
                                     const struct wire_frame *answer, bool follow_up);

#endif
