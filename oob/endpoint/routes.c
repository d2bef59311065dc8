#include "oob/endpoint/routes.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* The most that shares a packet with a list of addresses, in bytes. */
#define ROUTES_NEIGHBOURS 204

/* The bits of a sender's queue pair number that every device reports rightly. */
#define QUEUE_PAIR_SURE_BITS 0xffff

static void unpack(const struct peer *peer, struct address_list *list)
{
    list->count = 0;
    address_unpack(peer->addresses, peer->addresses_size, list);
}

/* Each end has its own idea of the nearest device. So that the two do not pull a connection to and
 * fro, the one that has followed is content with any route that is as good for both. */
static const struct link_route *favourite(const struct peer *peer)
{
    return peer->follows ? &peer->route : NULL;
}

static size_t list_on(const struct peer *peer, enum link_index index,
                      const struct address_list *list, struct link_route *routes)
{
    struct link *link = endpoint_of(peer)->links.open[index];
    struct ranked_route best[RANKING_BATCH];
    size_t count = link ? ranking_take(link, list, favourite(peer), 0, best) : 0;
    struct link_route active = peer->route;
    bool is_missing = link && active.remote.kind && link_index_of(&active.remote) == index;

    for (size_t i = 0; i < count; i++) {
        routes[i] = best[i].route;
        is_missing &= !route_equal(&routes[i], &active);
    }
    if (!is_missing)
        return count;

    if (count == RANKING_BATCH && ranking_has(link, list, &active)) {
        routes[count - 1] = active;
        return count;
    }

    /* We would not have tried it. But the peer chose it, and may know better. */
    count = MIN(count + 1, RANKING_BATCH);
    memmove(routes + 1, routes, (count - 1) * sizeof *routes);
    routes[0] = active;
    routes[0].mtu = active.remote.mtu;
    return count;
}

size_t routes_list(const struct peer *peer, struct link_route routes[ROUTES_MAX])
{
    struct address_list list;
    size_t count = 0;

    unpack(peer, &list);
    for (enum link_index index = 0; index < LINKS; index++)
        count += list_on(peer, index, &list, routes + count);
    return count;
}

size_t routes_take_ranked(const struct peer *peer, enum link_index index, uint64_t from,
                          struct ranked_route best[RANKING_BATCH])
{
    struct link *link = endpoint_of(peer)->links.open[index];
    struct address_list list;

    unpack(peer, &list);
    return link ? ranking_take(link, &list, favourite(peer), from, best) : 0;
}

bool routes_find_ranked(const struct peer *peer, unsigned id, struct link_route *route)
{
    struct link *const *links = endpoint_of(peer)->links.open;
    struct address_list list;

    unpack(peer, &list);
    for (enum link_index index = 0; index < LINKS; index++)
        if (links[index] && ranking_find(links[index], &list, id, route))
            return true;
    return false;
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

void routes_send_news(struct peer *peer)
{
    const oob_endpoint *endpoint = endpoint_of(peer);
    struct link *link = peer->route.remote.kind ? link_of(endpoint, &peer->route) : NULL;
    const struct link_local *local =
        link && link->operations->send_news ? routes_local(endpoint, &peer->route) : NULL;
    uint8_t packed[ADDRESS_PACKED_MAX];
    struct burst burst;

    if (!local || endpoint->links.addresses_version == 1)
        return;

    struct wire_frame frame = {.type = WIRE_ROUTES,
                               .sequence = 2 * endpoint->links.addresses_version,
                               .bytes = packed,
                               .size = address_pack(&local->address, 1, packed)};
    connection_transmit_frame(&peer->connection, &frame, 0, endpoint->now, &burst);
    if (burst.whole.iov_len <= LINK_HELLO_MAX)
        link->operations->send_news(link, &peer->route,
                                    link_rendezvous_port(peer->connection.remote),
                                    (endpoint->now - peer->connection.answered_at) / MILLISECOND,
                                    burst.whole.iov_base, burst.whole.iov_len);
}

/* A datagram that came by LID alone does not tell its sender's GID. */
static bool could_be_sender(const struct link_address *listed, const struct link_address *seen)
{
    if (listed->kind != seen->kind || listed->lid != seen->lid ||
        (listed->port ^ seen->port) & QUEUE_PAIR_SURE_BITS)
        return false;
    return seen->lid != 0 || memcmp(listed->host, seen->host, sizeof seen->host) == 0;
}

/* The listed address that a datagram came from, or NULL. */
static const struct link_address *find_sender(const struct address_list *list,
                                              const struct link_address *seen)
{
    const struct link_address *found = NULL;

    for (const struct link_address *item = list->items; item < list->items + list->count; item++)
        if (could_be_sender(item, seen) && (!found || item->port == seen->port))
            found = item;
    return found;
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

    /* The route may have been taken from a datagram, before there was a list to correct it by. */
    const struct link_address *listed = peer->follows && peer->route.remote.kind != LINK_UDP
                                            ? find_sender(list, &peer->route.remote)
                                            : NULL;
    if (listed)
        peer->route.remote.port = listed->port;
    routes_reconsider(peer);
    return true;
}

static uint32_t rank_of(const struct peer *peer, const struct link_address *address)
{
    struct link *link = endpoint_of(peer)->links.open[link_index_of(address)];

    return link ? ranking_best_rank(link, address) : UINT32_MAX;
}

/* The peer's own order counts for the first places, and our view of the network for the last. */
bool routes_store_target(struct peer *peer, const struct target *target)
{
    if (!target->surplus)
        return routes_store(peer, &target->addresses);

    struct address_list list = target->addresses;
    struct link_address *open = &list.items[ADDRESSES_MAX - LINK_LOCALS_FIRST];
    uint32_t ranks[LINK_LOCALS_FIRST];
    struct link_address address;

    for (size_t i = 0; i < LINK_LOCALS_FIRST; i++)
        ranks[i] = rank_of(peer, &open[i]);

    for (const char *surplus = target->surplus; address_next(&surplus, &address);) {
        uint32_t rank = rank_of(peer, &address);
        size_t worst = 0;

        for (size_t i = 1; i < LINK_LOCALS_FIRST; i++)
            if (ranks[i] >= ranks[worst])
                worst = i;
        if (rank < ranks[worst]) {
            ranks[worst] = rank;
            open[worst] = address;
        }
    }
    return routes_store(peer, &list);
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
    flight_forget_path(&peer->connection.traffic->flight);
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
    peer->follows = false;
    if (peer->improve_at == NEVER)
        peer->improve_at = 0;
    connection_reroute(&peer->connection, failed);
    peer->paths_changed = true;
}

void routes_adopt_source(struct peer *peer, const struct link_route *source)
{
    struct link_route route = *source;
    struct address_list list;

    unpack(peer, &list);

    const struct link_address *sender = find_sender(&list, &source->remote);
    route.mtu = route.remote.mtu = MIN(sender ? sender->mtu : ROUTE_MTU_UNLISTED, source->mtu);
    routes_adopt(peer, &route, false);
    peer->follows = true;
}

const struct link_route *routes_correct_source(const struct peer *peer,
                                               const struct link_route *source,
                                               struct link_route *corrected)
{
    const struct link_address *sender = &peer->route.remote;
    struct address_list list;

    if (source->remote.port == sender->port || source->remote.kind == LINK_UDP ||
        !source->remote.kind)
        return source;

    if (!could_be_sender(sender, &source->remote)) {
        unpack(peer, &list);
        sender = find_sender(&list, &source->remote);
    }
    if (!sender)
        return source;
    *corrected = *source;
    corrected->remote.port = sender->port;
    return corrected;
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

/* The port that a datagram came in on is the one that is known to work. */
static bool guess_way_back(struct link *link, const struct address_list *list,
                           struct link_route *back)
{
    struct link_candidate ways[LINK_CANDIDATES_MAX];
    struct link_route first = {0};

    for (size_t i = 0; link && i < list->count; i++) {
        size_t count =
            link->operations->candidates(link, &list->items[i], ways, LINK_CANDIDATES_MAX);

        if (count > 0 && !first.remote.kind)
            first = ways[0].route;
        for (size_t way = 0; way < count; way++) {
            if (ways[way].route.local == back->local) {
                *back = ways[way].route;
                return true;
            }
        }
    }
    if (first.remote.kind)
        *back = first;
    return first.remote.kind;
}

struct link_route routes_way_back(const oob_endpoint *endpoint, const struct link_route *source,
                                  const struct wire_frame *addresses)
{
    struct link_route back = *source;
    struct address_list list;

    if (source->remote.kind == LINK_UDP)
        return back;
    list.count = 0;
    address_unpack(addresses->bytes, addresses->size, &list);

    if (source->remote.kind) {
        const struct link_address *sender = find_sender(&list, &source->remote);

        back.remote.port = sender ? sender->port : back.remote.port;
    } else if (!guess_way_back(endpoint->links.open[ON_UD], &list, &back)) {
        guess_way_back(endpoint->links.open[ON_UDP], &list, &back);
    }
    return back;
}
