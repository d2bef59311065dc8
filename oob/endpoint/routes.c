#include "oob/endpoint/routes.h"

#include <errno.h>
#include <stdlib.h>

/* The most that shares a packet with a list of addresses, in bytes. */
#define ROUTES_NEIGHBOURS 200

static void unpack(const struct peer *peer, struct address_list *list)
{
    list->count = 0;
    address_unpack(peer->addresses, peer->addresses_size, list);
}

/* Keeps the best ROUTES_A_LINK, in order of rank and then of arrival. Returns their number. */
static size_t insert(struct link_candidate *ranked, size_t count,
                     const struct link_candidate *candidate)
{
    size_t place = count;

    while (place > 0 && ranked[place - 1].rank > candidate->rank)
        place--;
    if (place == ROUTES_A_LINK)
        return count;
    count = MIN(count + 1, ROUTES_A_LINK);
    memmove(ranked + place + 1, ranked + place, (count - 1 - place) * sizeof *ranked);
    ranked[place] = *candidate;
    return count;
}

/* `active` is the route in use if it is of this link, or else NULL. */
static size_t list_on(struct link *link, const struct address_list *list,
                      const struct link_route *active, struct link_route *routes)
{
    struct link_candidate ranked[ROUTES_A_LINK];
    struct link_candidate found[LINK_LOCALS_MAX];
    size_t ranked_count = 0;
    size_t count = 0;

    for (size_t i = 0; i < list->count; i++) {
        size_t ways = link->operations->candidates(link, &list->items[i], found, LINK_LOCALS_MAX);

        for (size_t way = 0; way < ways; way++)
            ranked_count = insert(ranked, ranked_count, &found[way]);
    }

    for (size_t i = 0; active && i < ranked_count; i++)
        if (route_equal(&ranked[i].route, active))
            active = NULL;

    /* The peer chose it, and may know better. */
    if (active) {
        routes[count] = *active;
        routes[count++].mtu = active->remote.mtu;
    }
    for (size_t i = 0; i < ranked_count && count < ROUTES_A_LINK; i++)
        routes[count++] = ranked[i].route;
    return count;
}

static size_t list_all(const oob_endpoint *endpoint, const struct address_list *list,
                       const struct link_route *active, struct link_route routes[ROUTES_MAX])
{
    size_t count = 0;

    for (size_t i = 0; i < LINKS; i++) {
        bool is_here = active && active->remote.kind && link_index_of(&active->remote) == i;

        if (endpoint->links.open[i])
            count +=
                list_on(endpoint->links.open[i], list, is_here ? active : NULL, routes + count);
    }
    return count;
}

size_t routes_list(const struct peer *peer, struct link_route routes[ROUTES_MAX])
{
    struct address_list list;

    unpack(peer, &list);
    return list_all(endpoint_of(peer), &list, &peer->route, routes);
}

const struct link_local *routes_local(const oob_endpoint *endpoint, const struct link_route *route)
{
    struct link *link = link_of(endpoint, route);
    size_t count;
    const struct link_local *locals = link->operations->locals(link, &count);

    for (size_t i = 0; i < count; i++)
        if (locals[i].id == route->local)
            return &locals[i];
    return NULL;
}

void routes_reconsider(struct peer *peer)
{
    peer->improve_at = 0;
    peer->backoff = 0;
    peer->paths_changed = true;
}

void routes_refresh(oob_endpoint *endpoint)
{
    bool is_news = links_read_addresses(&endpoint->links, endpoint->protocol.incarnation);

    for (uint32_t slot = 0; slot < endpoint->peers.slot_count; slot++) {
        struct peer *peer = peers_in_slot(&endpoint->peers, slot);

        if (!peer)
            continue;
        routes_reconsider(peer);
        if (is_news)
            connection_make_due(&peer->connection, DUE_ROUTES);
        if (peer->connection.traffic)
            peer_touch(peer);
    }
}

void routes_describe_own(struct protocol *protocol, struct wire_frame *frame, size_t capacity)
{
    const oob_endpoint *endpoint = CONTAINER_OF(protocol, oob_endpoint, protocol);
    size_t size = address_fit(endpoint->links.addresses, endpoint->links.addresses_size, capacity);

    *frame = (struct wire_frame){.type = WIRE_ROUTES,
                                 .sequence = 2 * endpoint->links.addresses_version +
                                             (size == endpoint->links.addresses_size),
                                 .bytes = endpoint->links.addresses,
                                 .size = size};
}

bool routes_store(struct peer *peer, const struct address_list *list)
{
    uint8_t packed[ADDRESSES_PACKED_MAX];
    size_t size = address_pack(list->items, list->count, packed);

    if (size == 0 || (size == peer->addresses_size && memcmp(packed, peer->addresses, size) == 0))
        return true;

    uint8_t *copy = realloc(peer->addresses, size);
    if (!copy)
        return false;
    peer->addresses = memcpy(copy, packed, size);
    peer->addresses_size = (uint16_t)size;
    routes_reconsider(peer);
    return true;
}

bool routes_take(struct peer *peer, const struct wire_frame *frame)
{
    struct address_list list = {0};
    bool is_whole = frame->sequence % 2;

    if (frame->sequence <= peer->addresses_sequence)
        return true;
    address_unpack(frame->bytes, frame->size, &list);
    if (!is_whole)
        address_unpack(peer->addresses, peer->addresses_size, &list);
    if (!routes_store(peer, &list))
        return false;
    peer->addresses_sequence = frame->sequence;
    return true;
}

void routes_widen(struct peer *peer, uint16_t mtu)
{
    if (mtu <= peer->route.mtu)
        return;

    /* The peer may have had only a part of our addresses. */
    if (peer->route.mtu < endpoint_of(peer)->links.addresses_size + ROUTES_NEIGHBOURS)
        connection_make_due(&peer->connection, DUE_ROUTES);
    peer->route.mtu = mtu;
}

void routes_narrow(struct peer *peer)
{
    peer->connection.traffic->flight.strikes = 0;
    if (peer->route.mtu == LINK_MTU_MIN)
        return;
    peer->route.mtu = LINK_MTU_MIN;
    routes_reconsider(peer);
}

void routes_adopt(struct peer *peer, const struct link_route *route, bool failed)
{
    if (peer->route.remote.kind) {
        endpoint_of(peer)->paths.route_changes++;
        routes_widen(peer, route->mtu);
    }
    peer->route = *route;
    peer->refusal = 0;
    if (peer->improve_at == NEVER)
        peer->improve_at = 0;
    connection_reroute(&peer->connection, failed);
    peer->paths_changed = true;
}

void routes_adopt_source(struct peer *peer, const struct link_route *source)
{
    struct link_route route = *source;
    struct address_list list;
    uint16_t mtu = ROUTE_MTU_UNLISTED;

    unpack(peer, &list);
    for (size_t i = 0; i < list.count; i++)
        if (address_equal(&list.items[i], &source->remote))
            mtu = list.items[i].mtu;
    route.mtu = route.remote.mtu = MIN(mtu, source->mtu);
    routes_adopt(peer, &route, false);
}

bool routes_adopt_best(struct peer *peer)
{
    struct link_route routes[ROUTES_MAX];

    if (routes_list(peer, routes) == 0)
        return false;
    routes_adopt(peer, &routes[0], false);
    return true;
}

uint8_t routes_refusal(int failure)
{
    return failure == EPERM || failure == ENOBUFS || failure == ENOMEM ? 0 : (uint8_t)failure;
}

void routes_note_send(struct peer *peer, int failure)
{
    if (failure == EMSGSIZE) {
        flight_lose_all(&peer->connection.traffic->flight);
        failure = peer->route.mtu == LINK_MTU_MIN ? failure : 0;
        routes_narrow(peer);
    }
    peer->refusal = routes_refusal(failure);
}

struct link_route routes_way_back(const oob_endpoint *endpoint, const struct link_route *source,
                                  const struct wire_frame *addresses)
{
    struct link_route routes[ROUTES_MAX];
    struct address_list list;

    if (source->remote.kind)
        return *source;
    list.count = 0;
    address_unpack(addresses->bytes, addresses->size, &list);
    return list_all(endpoint, &list, NULL, routes) > 0 ? routes[0] : *source;
}
