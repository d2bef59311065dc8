#include "oob/link/ud/locals.h"

#include <netinet/ip.h>

#include "oob/link/ip.h"
#include "oob/link/ud/device.h"

#define GID_BITS 128
#define SUBNET_PREFIX_SIZE 8
#define IPV4_PREFIX_SIZE 12 /* of ::ffff:a.b.c.d */

/* A rank is two bits of the user's preference, two of reach and four of distance. */
#define RANK_PREFERENCE_MAX 3U
#define RANK_PREFERENCE_SHIFT 6
#define RANK_REACH_SHIFT 4
#define RANK_DISTANCE_MAX 15U
#define BITS_PER_DISTANCE 4

void ud_locals_free(struct ud_locals *locals)
{
    free(locals->all);
}

void ud_locals_withdraw(struct ud_locals *locals, const struct ud_port *port)
{
    for (size_t id = 0; id < locals->count; id++)
        if (locals->all[id].port == port)
            locals->all[id].is_present = false;
}

static struct ud_local *find_or_add(struct ud_locals *locals, struct ud_port *port,
                                    const struct ud_gid *gid)
{
    for (size_t id = 0; id < locals->count; id++) {
        struct ud_local *local = &locals->all[id];

        if (local->port == port && local->gid.kind == gid->kind &&
            memcmp(local->gid.value, gid->value, sizeof(gid->value)) == 0)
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

static size_t count_present(const struct ud_locals *locals, const struct ud_port *port)
{
    size_t count = 0;

    for (size_t id = 0; id < locals->count; id++)
        count += locals->all[id].port == port && locals->all[id].is_present;
    return count;
}

int ud_locals_update(struct ud_locals *locals, struct ud_port *port,
                     const struct ud_port_facts *facts, bool *have_moved)
{
    size_t count_before = count_present(locals, port);

    ud_locals_withdraw(locals, port);
    for (size_t i = 0; i < facts->gid_count; i++) {
        const struct ud_gid *gid = &facts->gids[i];
        if (gid->obstacle != UD_USABLE)
            continue;

        struct ud_local *local = find_or_add(locals, port, gid);
        if (!local)
            return ENOMEM;
        if (local->is_present)
            continue;

        struct link_address *address = &local->listing.address;
        uint16_t lid = gid->kind == LINK_INFINIBAND ? facts->attributes.lid : 0;

        *have_moved |= local->gid.index != gid->index || address->lid != lid;
        local->gid = *gid;
        local->is_present = true;
        address->port = port->qp->qp_num;
        address->lid = lid;
        address->partition = facts->partition;
        address->mtu = ud_mtu_bytes(&facts->attributes);
    }

    *have_moved |= count_present(locals, port) != count_before;
    return 0;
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
        for (; place > 0 && ud_compare_gids(&local->gid, &best[place - 1]->gid) < 0; place--)
            best[place] = best[place - 1];
        best[place] = local;
        count = MIN(count + 1, LINK_LOCALS_MAX);
    }

    bool has_changed = count != locals->best_count;
    for (size_t i = 0; i < count; i++) {
        has_changed |= !listings_equal(&locals->best[i], &best[i]->listing);
        locals->best[i] = best[i]->listing;
    }
    locals->best_count = count;
    return has_changed;
}

/* Two limited members of a partition cannot hear each other. */
static bool partitions_meet(uint16_t ours, uint16_t theirs)
{
    return theirs == 0 ||
           (((ours ^ theirs) & ~UD_PARTITION_FULL) == 0 && (ours | theirs) & UD_PARTITION_FULL);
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

static struct link_candidate candidate_for(const struct ud_local *local,
                                           const struct link_address *remote)
{
    const struct link_address *ours = &local->listing.address;
    unsigned distance = 1;

    /* On a host with several rails, the port on the peer's own network comes first. */
    if (ours->kind != LINK_INFINIBAND)
        distance = (GID_BITS - ip_common_bits(ours->host, remote->host)) / BITS_PER_DISTANCE;

    return (struct link_candidate){
        .route.remote = *remote,
        .route.local = local->listing.id,
        .route.mtu = remote->mtu ? MIN(ours->mtu, remote->mtu) : ours->mtu,
        .rank = (uint8_t)(MIN(local->gid.preference, RANK_PREFERENCE_MAX) << RANK_PREFERENCE_SHIFT |
                          local->gid.reach << RANK_REACH_SHIFT | MIN(distance, RANK_DISTANCE_MAX)),
    };
}

size_t ud_locals_candidates(const struct ud_locals *locals, const struct link_address *remote,
                            struct link_candidate *candidates, size_t capacity)
{
    size_t count = 0;

    for (size_t i = 0; i < locals->best_count; i++) {
        const struct ud_local *local = &locals->all[locals->best[i].id];

        if (!can_meet(&local->listing.address, remote))
            continue;

        /* By LID alone first. Only trying shows whether the other port insists on a GRH. */
        if (!local->port->needs_grh && count < capacity) {
            candidates[count] = candidate_for(local, remote);
            memset(candidates[count].route.remote.host, 0, sizeof(remote->host));
            candidates[count++].rank--;
        }
        if (ud_has_gid(remote) && count < capacity)
            candidates[count++] = candidate_for(local, remote);
    }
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
