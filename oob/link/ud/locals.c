#include "oob/link/ud/locals.h"

#include <limits.h>
#include <netinet/ip.h>

#include "oob/link/ip.h"
#include "oob/link/ud/device.h"

#define GID_BITS 128
#define SUBNET_PREFIX_SIZE 8
#define IPV4_PREFIX_SIZE 12 /* of ::ffff:a.b.c.d */

/* The fields of a rank, from the least significant. */
#define SPEED_MAX 4095U /* Gbit/s */
#define DISTANCE_SHIFT 12
#define REACH_SHIFT 17
#define PREFERENCE_SHIFT 19
#define PREFERENCE_MAX 1023U
#define SECOND_BEST (1U << 29)
#define ALSO_OURS                                                                  \
    (1U << 30) /* the peer is on this host, or both have such an address (docker0) \
                */

void ud_locals_free(struct ud_locals *locals)
{
    free(locals->all);
}

/* A RoCE handle holds on to its GID's entry, which may come back at another index. */
static void withdraw(struct ud_local *local)
{
    if (local->is_present && local->gid.kind != LINK_INFINIBAND)
        ud_handles_expire(&local->port->device->handles, local->listing.id);
    local->is_present = false;
}

void ud_locals_withdraw(struct ud_locals *locals, const struct ud_port *port)
{
    for (size_t id = 0; id < locals->count; id++)
        if (locals->all[id].port == port)
            withdraw(&locals->all[id]);
}

void ud_locals_renumber(struct ud_locals *locals, const struct ud_port *port)
{
    for (size_t id = 0; id < locals->count; id++)
        if (locals->all[id].port == port)
            locals->all[id].listing.address.port = port->qp->qp_num;
}

static bool is_same_gid(const struct ud_gid *first, const struct ud_gid *second)
{
    return first->kind == second->kind &&
           memcmp(first->value, second->value, sizeof(first->value)) == 0;
}

static struct ud_local *find_or_add(struct ud_locals *locals, struct ud_port *port,
                                    const struct ud_gid *gid)
{
    for (size_t id = 0; id < locals->count; id++) {
        struct ud_local *local = &locals->all[id];

        if (local->port == port && is_same_gid(&local->gid, gid))
            return local;
    }

    if (locals->count > UINT16_MAX)
        return NULL;
    struct ud_local *all = reallocarray(locals->all, locals->count + 1, sizeof(*all));
    if (!all)
        return NULL;
    locals->all = all;

    struct ud_local *local = memset(&all[locals->count], 0, sizeof(*all));
    local->port = port;
    local->gid = *gid;
    local->listing.id = (uint16_t)locals->count++;
    local->listing.port_number = port->number;
    local->listing.address.kind = gid->kind;
    memcpy(local->listing.address.host, gid->value, sizeof(gid->value));
    memcpy(local->listing.device, port->device->name, sizeof(local->listing.device));
    return local;
}

static bool is_in_place(const struct ud_local *local, const struct ud_port_facts *facts)
{
    for (const struct ud_gid *gid = facts->gids; gid < facts->gids + facts->gid_count; gid++)
        if (gid->obstacle == UD_USABLE && gid->index == local->gid.index &&
            is_same_gid(gid, &local->gid))
            return true;
    return false;
}

int ud_locals_update(struct ud_locals *locals, struct ud_port *port,
                     const struct ud_port_facts *facts)
{
    for (size_t id = 0; id < locals->count; id++)
        if (locals->all[id].port == port && !is_in_place(&locals->all[id], facts))
            withdraw(&locals->all[id]);

    for (size_t i = 0; i < facts->gid_count; i++) {
        const struct ud_gid *gid = &facts->gids[i];
        if (gid->obstacle != UD_USABLE)
            continue;

        struct ud_local *local = find_or_add(locals, port, gid);
        if (!local)
            return ENOMEM;

        /* Two interfaces on one port can have the same address. */
        if (local->is_present && local->gid.index != gid->index)
            continue;

        struct link_address *address = &local->listing.address;

        local->gid = *gid;
        local->is_present = true;
        address->port = port->qp->qp_num;
        address->lid = gid->kind == LINK_INFINIBAND ? facts->attributes.lid : 0;
        address->partition = port->partition.key;
        address->mtu = ud_mtu_bytes(&facts->attributes);
    }
    return 0;
}

/* Every port's first partition comes before any port's second. */
static bool is_better(const struct ud_local *first, const struct ud_local *second)
{
    unsigned first_place = first->port->partition.place;
    unsigned second_place = second->port->partition.place;

    return first_place != second_place ? first_place < second_place
                                       : ud_compare_gids(&first->gid, &second->gid) < 0;
}

static bool listings_equal(const struct link_local *first, const struct link_local *second)
{
    return first->id == second->id &&
           memcmp(&first->address, &second->address, sizeof(first->address)) == 0;
}

bool ud_locals_rank(struct ud_locals *locals)
{
    const struct ud_local *best[LINK_LOCALS_MAX + 1];
    size_t count = 0;

    for (size_t id = 0; id < locals->count; id++) {
        const struct ud_local *local = &locals->all[id];
        size_t place = count;

        if (!local->is_present)
            continue;
        for (; place > 0 && is_better(local, best[place - 1]); place--)
            best[place] = best[place - 1];
        best[place] = local;
        count = MIN(count + 1, LINK_LOCALS_MAX);
    }

    size_t listed = 0;
    bool has_changed = false;

    for (size_t i = 0; i < count; i++) {
        if (!ud_is_listed(&best[i]->gid, listed))
            continue;
        has_changed |= !listings_equal(&locals->best[listed], &best[i]->listing);
        locals->best[listed++] = best[i]->listing;
    }
    has_changed |= listed != locals->best_count;
    locals->best_count = listed;
    return has_changed;
}

/* Two limited members of a partition cannot hear each other. */
static bool partitions_meet(uint16_t ours, uint16_t theirs)
{
    return theirs == 0 || (ud_same_partition(ours, theirs) && (ours | theirs) & UD_PARTITION_FULL);
}

static bool can_meet(const struct link_address *ours, const struct link_address *theirs)
{
    if (ours->kind != theirs->kind || !partitions_meet(ours->partition, theirs->partition))
        return false;

    /* Crossing an InfiniBand router would take a path record from the subnet manager. */
    if (ours->kind == LINK_INFINIBAND)
        return (ours->lid == 0) == (theirs->lid == 0) &&
               (ours->lid == 0 || !ud_has_gid(theirs) ||
                memcmp(ours->host, theirs->host, SUBNET_PREFIX_SIZE) == 0);

    return ip_is_v4(ours->host) == ip_is_v4(theirs->host) &&
           ip_is_link_local(ours->host) == ip_is_link_local(theirs->host);
}

/* 0 within a network. Beyond it, the bytes that differ: a routed rail's addresses share a prefix.
 */
static unsigned distance(const struct ud_local *local, const struct link_address *remote)
{
    if (local->gid.kind == LINK_INFINIBAND)
        return 0;

    unsigned common = ip_common_bits(local->gid.value, remote->host);
    return common >= local->gid.prefix_bits ? 0 : howmany(GID_BITS - common, CHAR_BIT);
}

static struct link_candidate candidate_for(const struct ud_local *local,
                                           const struct link_address *remote)
{
    const struct link_address *ours = &local->listing.address;
    bool is_ours =
        ours->kind != LINK_INFINIBAND && memcmp(ours->host, remote->host, sizeof(ours->host)) == 0;

    return (struct link_candidate){
        .route.remote = *remote,
        .route.local = local->listing.id,
        .route.mtu = remote->mtu ? MIN(ours->mtu, remote->mtu) : ours->mtu,
        .rank = (is_ours ? ALSO_OURS : 0) | (local->gid.is_second_best ? SECOND_BEST : 0) |
                MIN(local->gid.preference, PREFERENCE_MAX) << PREFERENCE_SHIFT |
                local->gid.reach << REACH_SHIFT | distance(local, remote) << DISTANCE_SHIFT |
                (SPEED_MAX - MIN(ud_speed(&local->port->attributes), SPEED_MAX)),
        .is_far = local->port->device->is_far,
    };
}

size_t ud_locals_candidates(const struct ud_locals *locals, const struct link_address *remote,
                            struct link_candidate *candidates, size_t capacity)
{
    const struct ud_local *able[LINK_LOCALS_MAX];
    size_t able_count = 0;
    unsigned least = UINT_MAX;
    size_t count = 0;
    uint8_t rails = 0;

    for (size_t i = 0; i < locals->best_count; i++) {
        const struct ud_local *local = &locals->all[locals->best[i].id];

        if (can_meet(&local->listing.address, remote)) {
            able[able_count++] = local;
            least = MIN(least, distance(local, remote));
        }
    }

    for (size_t i = 0; i < able_count; i++) {
        struct link_candidate candidate = candidate_for(able[i], remote);

        candidate.is_across = distance(able[i], remote) > least;
        candidate.rail = rails;
        rails += !candidate.is_across;

        /* By LID alone first. Only trying shows whether the other port insists on a GRH. */
        if (!able[i]->port->needs_grh && count < capacity) {
            candidates[count] = candidate;
            memset(candidates[count++].route.remote.host, 0, sizeof(remote->host));
            candidate.rank |= SECOND_BEST;
        }
        if (ud_has_gid(remote) && count < capacity)
            candidates[count++] = candidate;
    }

    for (size_t i = 0; i < count; i++)
        candidates[i].rail_count = rails;
    return count;
}

/* With IPv4, the first half of the 40 bytes is undefined and the second is the IP header. In a GRH
 * those same bytes would be the middle of the two GIDs. */
static bool read_ipv4_source(const struct ud_local *local, const uint8_t *header, uint8_t host[16])
{
    struct iphdr ip;

    memcpy(&ip, header + UD_NETWORK_HEADER_SIZE - sizeof(ip), sizeof(ip));
    if (ip.version != IPVERSION || ip.protocol != IPPROTO_UDP ||
        memcmp(&ip.daddr, local->gid.value + IPV4_PREFIX_SIZE, sizeof(ip.daddr)) != 0)
        return false;

    memcpy(host, local->gid.value, IPV4_PREFIX_SIZE);
    memcpy(host + IPV4_PREFIX_SIZE, &ip.saddr, sizeof(ip.saddr));
    return true;
}

static bool read_grh_source(const struct ud_local *local, const uint8_t *header, uint8_t host[16])
{
    struct ibv_grh grh;

    memcpy(&grh, header, sizeof(grh));
    if (memcmp(grh.dgid.raw, local->gid.value, sizeof(grh.dgid)) != 0 ||
        (grh.next_hdr == IPPROTO_UDP) != (local->gid.kind == LINK_ROCE_V2))
        return false;

    memcpy(host, grh.sgid.raw, sizeof(grh.sgid));
    return true;
}

/* Returns false if the datagram was not sent to this address, or does not say where it is from. */
static bool read_source(const struct ud_local *local, const struct ibv_wc *completion,
                        uint8_t host[16])
{
    const uint8_t *header = ud_buffer_of(completion)->network_header;

    if (!(completion->wc_flags & IBV_WC_GRH))
        return !local->port->needs_grh;
    if (local->gid.kind == LINK_ROCE_V2 && ip_is_v4(local->gid.value))
        return read_ipv4_source(local, header, host);
    return read_grh_source(local, header, host);
}

void ud_locals_source(const struct ud_locals *locals, const struct ud_port *port,
                      const struct ibv_wc *completion, struct link_route *source)
{
    *source = (struct link_route){.mtu = LINK_MTU_MIN};

    for (size_t i = 0; i < locals->best_count; i++) {
        const struct ud_local *local = &locals->all[locals->best[i].id];
        const struct link_address *ours = &local->listing.address;

        if (local->port != port)
            continue;

        source->local = local->listing.id;
        source->mtu = ours->mtu;
        if (read_source(local, completion, source->remote.host)) {
            source->remote.kind = ours->kind;
            source->remote.port = completion->src_qp;
            source->remote.lid = ours->lid ? completion->slid : 0;
            source->remote.partition = ours->partition | UD_PARTITION_FULL;
            return;
        }
    }
}
