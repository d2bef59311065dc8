/* The order in which one link's routes to a peer are tried.
 *
 * Between two hosts of 32 ports there are thousands, so they are never all held: a caller takes the
 * best few, or the next few after those. Ports on like rails come first, and among those the link's
 * own ranks decide. */
#ifndef OOB_ENDPOINT_RANKING_H
#define OOB_ENDPOINT_RANKING_H

#include "oob/endpoint/address.h"

#define RANKING_BATCH 16
#define RANKING_ID_MASK 0x7fff

struct ranked_route {
    struct link_route route;
    uint64_t key; /* lower is better; its bits in RANKING_ID_MASK tell the route from the others */
};

/* The best routes whose keys are at least `from`, in order. Returns how many. `favoured`, unless it
 * is NULL, goes before the routes that are no better for both ends. */
size_t ranking_take(struct link *link, const struct address_list *remotes,
                    const struct link_route *favoured, uint64_t from,
                    struct ranked_route best[RANKING_BATCH]);

/* The route with this id, as long as neither end's addresses have changed. */
bool ranking_find(struct link *link, const struct address_list *remotes, unsigned id,
                  struct link_route *route);

/* Whether the link would try this route. If so, sets its MTU to the most that both ends allow. */
bool ranking_has(struct link *link, const struct address_list *remotes, struct link_route *route);

/* The link's best rank for any way to one address, or UINT32_MAX if it has none. */
uint32_t ranking_best_rank(struct link *link, const struct link_address *remote);

static inline bool route_equal(const struct link_route *first, const struct link_route *second)
{
    return first->local == second->local && address_equal(&first->remote, &second->remote);
}

#endif
