/* What is known of the ways to a peer: its addresses, their order, and the route in use. */
#ifndef OOB_ENDPOINT_ROUTES_H
#define OOB_ENDPOINT_ROUTES_H

#include "oob/endpoint/ranking.h"
#include "oob/endpoint/state.h"

#define ROUTES_MAX ((size_t)LINKS * RANKING_BATCH)

/* What is assumed of an address that packets come from, but that its peer does not list. */
#define ROUTE_MTU_UNLISTED 1024

/* Lists each link's best routes, best first, each with the most that both ends allow. The one in
 * use is among them. */
size_t routes_list(const struct peer *peer, struct link_route routes[ROUTES_MAX]);

/* As ranking_take() and ranking_find(), for the routes that routes_list() has no room for. */
size_t routes_take_ranked(const struct peer *peer, enum link_index index, uint64_t from,
                          struct ranked_route best[RANKING_BATCH]);
bool routes_find_ranked(const struct peer *peer, unsigned id, struct link_route *route);

/* Our end of a route, valid until the next call into the link, or NULL if it is gone. */
const struct link_local *routes_local(const oob_endpoint *endpoint, const struct link_route *route);

/* Replace the peer's addresses, and take its ROUTES frame. False without memory. */
bool routes_store(struct peer *peer, const struct address_list *list);
bool routes_take(struct peer *peer, const struct wire_frame *frame);

/* As routes_store(). Of more addresses than a peer has room for, it keeps those that lead there. */
bool routes_store_target(struct peer *peer, const struct target *target);

/* The routes may be others now: look for the best one again. */
void routes_reconsider(struct peer *peer);

/* Takes up the links' present addresses, and tells the peers if those have changed. */
void routes_refresh(oob_endpoint *endpoint);

/* A protocol's describe_routes(). */
void routes_describe_own(struct protocol *protocol, struct wire_frame *frame, size_t capacity);

/* Offers the link our address on the silent route in use, in case the peer has lost us too. */
void routes_send_news(struct peer *peer);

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

/* Some devices get the high bits of a sender's queue pair number wrong. Returns `source`, or
 * `corrected` with the number that the peer has listed. */
const struct link_route *routes_correct_source(const struct peer *peer,
                                               const struct link_route *source,
                                               struct link_route *corrected);

/* Where to answer a packet: at its source, or where the network hides that, at one of the addresses
 * that it lists. `remote.kind` is 0 if there is no way. */
struct link_route routes_way_back(const oob_endpoint *endpoint, const struct link_route *source,
                                  const struct wire_frame *addresses);

#endif
