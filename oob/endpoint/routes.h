/* What is known of the ways to a peer: its addresses, their order, and the route in use. */
#ifndef OOB_ENDPOINT_ROUTES_H
#define OOB_ENDPOINT_ROUTES_H

#include "oob/endpoint/state.h"

#define ROUTES_A_LINK 16
#define ROUTES_MAX ((size_t)LINKS * ROUTES_A_LINK)

/* What is assumed of an address that packets come from, but that its peer does not list. */
#define ROUTE_MTU_UNLISTED 1024

static inline bool route_equal(const struct link_route *first, const struct link_route *second)
{
    return first->local == second->local && address_equal(&first->remote, &second->remote);
}

/* Lists the routes, best first, each with the most that both ends allow. The one in use is among
 * them. */
size_t routes_list(const struct peer *peer, struct link_route routes[ROUTES_MAX]);

/* Our end of a route, valid until the next call into the link, or NULL if it is gone. */
const struct link_local *routes_local(const oob_endpoint *endpoint, const struct link_route *route);

/* Replace the peer's addresses, and take its ROUTES frame. False without memory. */
bool routes_store(struct peer *peer, const struct address_list *list);
bool routes_take(struct peer *peer, const struct wire_frame *frame);

/* The routes may be others now: look for the best one again. */
void routes_reconsider(struct peer *peer);

/* Takes up the links' present addresses, and tells the peers if those have changed. */
void routes_refresh(oob_endpoint *endpoint);

/* A protocol's describe_routes(). */
void routes_describe_own(struct protocol *protocol, struct wire_frame *frame, size_t capacity);

/* Moves to a route, trusting it with its `mtu`. `failed`: what was sent on the old one is lost. */
void routes_adopt(struct peer *peer, const struct link_route *route, bool failed);
void routes_adopt_source(struct peer *peer, const struct link_route *source);

/* False if there is no route. */
bool routes_adopt_best(struct peer *peer);

/* Trusts the route in use with larger packets, or with the smallest only. */
void routes_widen(struct peer *peer, uint16_t mtu);
void routes_narrow(struct peer *peer);

/* A send's errno, or 0 if it says no more than a lost packet does: a filter may drop one and pass
 * the next. */
uint8_t routes_refusal(int failure);

/* Takes the link's word, 0 or an errno, on a send by the route in use. */
void routes_note_send(struct peer *peer, int failure);

/* Where to answer a packet: at its source, or where the network hides that, at one of the addresses
 * that it lists. `remote.kind` is 0 if there is no way. */
struct link_route routes_way_back(const oob_endpoint *endpoint, const struct link_route *source,
                                  const struct wire_frame *addresses);

#endif
