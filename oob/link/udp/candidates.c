/* Which of this host's addresses to try a remote one from. */
#include <string.h>
#include <sys/param.h>

#include "oob/link/ip.h"
#include "oob/link/udp/interfaces.h"

/* A rank is made of these, the user's order of interfaces, and the interface's speed. */
#define RANK_SHIFT 28
#define PLACE_SHIFT 20
#define PLACE_MAX 255
#define SPEED_MAX_MBPS ((1 << PLACE_SHIFT) - 1)

enum rank {
    RANK_LOOPBACK,
    RANK_SAME_SUBNET,
    RANK_ROUTED,
    RANK_LINK_LOCAL,

    /* Either the peer is on this host, and all its addresses rank so, or both hosts have such an
     * address (docker0), and it leads back to us. */
    RANK_ALSO_OURS
};

struct search {
    const struct udp_interfaces *interfaces;
    const struct link_address *remote;
    struct link_candidate *candidates;
    size_t capacity;
    size_t count;
};

typedef bool address_test(const struct udp_address *address, const uint8_t remote[16]);

static bool is_same(const struct udp_address *address, const uint8_t remote[16])
{
    return memcmp(address->local.address.host, remote, sizeof address->local.address.host) == 0;
}

static bool is_same_scope(const struct udp_address *address, const uint8_t remote[16])
{
    const uint8_t *host = address->local.address.host;

    return ip_is_v4(host) == ip_is_v4(remote) && ip_is_link_local(host) == ip_is_link_local(remote);
}

static bool is_same_subnet(const struct udp_address *address, const uint8_t remote[16])
{
    return ip_common_bits(address->local.address.host, remote) >= address->prefix_bits &&
           is_same_scope(address, remote);
}

static bool may_leave_host(const struct udp_address *address, const uint8_t remote[16])
{
    /* A router takes any source that it can answer, so the best few will do. */
    bool is_worth_trying =
        ip_is_link_local(remote) ? address->use == UDP_LISTED : address->is_first;

    return is_worth_trying && !ip_is_loopback(address->local.address.host) &&
           is_same_scope(address, remote);
}

static void add(struct search *search, const struct udp_address *address, enum rank rank)
{
    uint16_t mtu = address->local.address.mtu;

    if (search->count == search->capacity)
        return;

    /* Of an interface's link-local addresses, one is as good as another. */
    for (size_t i = 0; rank == RANK_LINK_LOCAL && i < search->count; i++) {
        uint16_t id = search->candidates[i].route.local;

        if (search->interfaces->addresses[id - 1].adapter.index == address->adapter.index)
            return;
    }

    if (search->remote->mtu != 0 && search->remote->mtu < mtu)
        mtu = search->remote->mtu;
    search->candidates[search->count++] = (struct link_candidate){
        .route = {.remote = *search->remote, .local = address->local.id, .mtu = mtu},
        .rank = (uint32_t)rank << RANK_SHIFT |
                (uint32_t)MIN(address->place, PLACE_MAX) << PLACE_SHIFT |
                (uint32_t)(SPEED_MAX_MBPS - MIN(address->adapter.speed_mbps, SPEED_MAX_MBPS))};
}

/* Adds the usable addresses that pass the test, best first. False if there are none. */
static bool add_all(struct search *search, address_test *test, enum rank rank)
{
    const struct udp_interfaces *interfaces = search->interfaces;
    size_t before = search->count;

    for (size_t i = 0; i < interfaces->usable_count; i++) {
        const struct udp_address *address = udp_interfaces_ranked(interfaces, i);

        if (test(address, search->remote->host))
            add(search, address, rank);
    }
    return search->count > before;
}

/* Within a host any source will do, and one is enough. */
static void add_within_host(struct search *search, enum rank rank)
{
    if (search->capacity > 1)
        search->capacity = 1;
    if (!add_all(search, is_same, rank) && !add_all(search, is_same_subnet, rank))
        add_all(search, is_same_scope, rank);
}

size_t udp_candidates(const struct udp_interfaces *interfaces, const struct link_address *remote,
                      struct link_candidate *candidates, size_t capacity)
{
    struct search search = {interfaces, remote, candidates, capacity, 0};

    if (remote->kind != LINK_UDP || remote->port == 0 || remote->port > UINT16_MAX)
        return 0;

    if (ip_is_loopback(remote->host))
        add_within_host(&search, RANK_LOOPBACK);
    else if (udp_interfaces_have(interfaces, remote->host))
        add_within_host(&search, RANK_ALSO_OURS);
    else if (ip_is_link_local(remote->host))
        add_all(&search, may_leave_host, RANK_LINK_LOCAL);
    else if (!add_all(&search, is_same_subnet, RANK_SAME_SUBNET))
        add_all(&search, may_leave_host, RANK_ROUTED);
    return search.count;
}
