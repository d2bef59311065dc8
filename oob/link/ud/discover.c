#include "oob/link/ud/discover.h"

#include <endian.h>
#include <errno.h>
#include <ifaddrs.h>
#include <limits.h>
#include <net/if.h>
#include <netpacket/packet.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "oob/link/ip.h"

#define GID_TABLE_MAX 1024 /* entries in use, on all ports of a device */

/* Reading a P_Key is a command to the firmware, and subnet managers fill a table from its start. */
#define EMPTY_KEYS_TO_END 8

/* Of an IP network that no interface tells of. */
#define USUAL_V4_PREFIX_BITS 120
#define USUAL_V6_PREFIX_BITS 64

#define BLANKS " \t"

static bool entry_names(const char *entry, const char *device, unsigned port)
{
    size_t length = strcspn(entry, ":," BLANKS);

    if (length != strlen(device) || memcmp(entry, device, length) != 0)
        return false;
    return entry[length] != ':' || port == 0 || strtoul(entry + length + 1, NULL, 10) == port;
}

int ud_device_preference(const char *list, const char *device, unsigned port)
{
    int place = 0;

    for (list += strspn(list, "," BLANKS); *list; list += strspn(list, "," BLANKS)) {
        if (entry_names(list, device, port))
            return place;
        list += strcspn(list, "," BLANKS);
        place++;
    }
    return place == 0 ? 0 : -1;
}

enum ud_obstacle ud_device_obstacle(const struct ibv_device *device,
                                    const struct link_options *options)
{
    if (ud_device_preference(options->devices, device->name, 0) < 0)
        return UD_NOT_CHOSEN;

    /* EFA leaves its transport unspecified. iWARP and usNIC have no UD of the verbs' kind. */
    if (device->transport_type != IBV_TRANSPORT_IB &&
        device->transport_type != IBV_TRANSPORT_UNSPECIFIED)
        return UD_NO_DATAGRAMS;
    return UD_USABLE;
}

bool ud_device_is_far(const struct ibv_device *device)
{
    char path[PATH_MAX];
    char line[sizeof("-2147483648")];
    unsigned our_node;

    snprintf(path, sizeof(path), "%s/device/numa_node", device->ibdev_path);
    FILE *file = fopen(path, "re");
    if (!file)
        return false;

    long node = fgets(line, sizeof(line), file) ? strtol(line, NULL, 10) : -1;
    fclose(file);
    return node >= 0 && getcpu(NULL, &our_node) == 0 && node != our_node;
}

/* Keeps the highest keys, so full memberships first, and one key for each partition. */
static void add_partition(struct ud_port_facts *facts, uint16_t key, uint16_t index)
{
    struct ud_partition *partitions = facts->partitions;
    size_t place = 0;

    while (place < facts->partition_count && !ud_same_partition(partitions[place].key, key))
        place++;
    if (place == UD_PARTITIONS_MAX)
        place--;
    if (place == facts->partition_count)
        facts->partition_count++;
    else if (partitions[place].key >= key)
        return;

    for (; place > 0 && partitions[place - 1].key < key; place--)
        partitions[place] = partitions[place - 1];
    partitions[place] = (struct ud_partition){.key = key, .index = index};
}

static int read_partitions(struct ibv_context *context, uint8_t port, uint16_t wanted,
                           struct ud_port_facts *facts)
{
    uint16_t end = facts->attributes.pkey_tbl_len;
    unsigned empty_count = 0;

    /* Only InfiniBand has partitions. The others have one key, for form's sake. */
    if (facts->attributes.link_layer != IBV_LINK_LAYER_INFINIBAND) {
        wanted = 0;
        end = MIN(end, 1);
    }

    for (uint16_t i = 0; i < end && empty_count < EMPTY_KEYS_TO_END; i++) {
        __be16 stored;

        if (ibv_query_pkey(context, port, i, &stored) != 0)
            return errno ? errno : EIO;

        uint16_t key = be16toh(stored);
        bool is_empty = ud_same_partition(key, 0);

        empty_count = is_empty && facts->partition_count > 0 ? empty_count + 1 : 0;
        if (!is_empty && (!wanted || ud_same_partition(key, wanted)))
            add_partition(facts, key, i);
    }

    for (size_t i = 0; i < facts->partition_count; i++)
        facts->partitions[i].place = (unsigned)i;
    return 0;
}

/* The link-local GID that every interface gets from its MAC address, even without IPv6. */
static bool is_default_gid_of(const struct sockaddr_ll *hardware, const struct ibv_gid_entry *entry)
{
    const uint8_t *mac = hardware->sll_addr;
    const uint8_t identifier[] = {mac[0] ^ 2, mac[1], mac[2], 0xff, 0xfe, mac[3], mac[4], mac[5]};

    return ip_is_link_local(entry->gid.raw) &&
           memcmp(&entry->gid.global.interface_id, identifier, sizeof(identifier)) == 0;
}

/* The table also lists the addresses of the containers on a port's interface, which cannot be sent
 * from here. Returns NULL for those, or else the entry that has the GID. */
static const struct ifaddrs *find_owner(const struct ifaddrs *own,
                                        const struct ibv_gid_entry *entry)
{
    for (; own; own = own->ifa_next) {
        struct link_address address;

        if (!own->ifa_addr)
            continue;
        if (own->ifa_addr->sa_family == AF_PACKET
                ? is_default_gid_of((const struct sockaddr_ll *)own->ifa_addr, entry)
                : ip_from_socket_address(own->ifa_addr, &address) &&
                      memcmp(address.host, entry->gid.raw, sizeof(address.host)) == 0)
            break;
    }
    return own;
}

static struct ud_gid describe_roce_gid(const struct ibv_gid_entry *entry, const char *interfaces,
                                       const struct ifaddrs *own)
{
    const struct ifaddrs *owner = find_owner(own, entry);
    struct ud_gid gid = {.kind = LINK_ROCE_V2};
    char name[IF_NAMESIZE] = "";

    if (entry->gid_type != IBV_GID_TYPE_ROCE_V2)
        gid = (struct ud_gid){.kind = LINK_ROCE_V1, .reach = UD_REACH_ROCE_V1};
    else if (ip_is_link_local(entry->gid.raw))
        gid.reach = UD_REACH_LINK_LOCAL;
    else if (!ip_is_v4(entry->gid.raw))
        gid.reach = UD_REACH_IPV6;

    gid.prefix_bits = ip_is_v4(entry->gid.raw) ? USUAL_V4_PREFIX_BITS : USUAL_V6_PREFIX_BITS;
    if (owner && owner->ifa_netmask)
        gid.prefix_bits = ip_prefix_bits(owner->ifa_netmask);

    if (*interfaces)
        if_indextoname(entry->ndev_ifindex, name);

    int place = ip_interfaces_match(interfaces, name, entry->gid.raw);
    if (!owner && entry->ndev_ifindex != 0)
        gid.obstacle = UD_OTHER_NAMESPACE;
    else if (place < 0)
        gid.obstacle = UD_OTHER_INTERFACE;
    else
        gid.preference = (unsigned)place;
    return gid;
}

static void add_gid(struct ud_port_facts *facts, const struct ibv_gid_entry *entry,
                    const char *interfaces, const struct ifaddrs *own)
{
    struct ud_gid gid = {.kind = LINK_INFINIBAND};

    if (facts->attributes.link_layer == IBV_LINK_LAYER_ETHERNET)
        gid = describe_roce_gid(entry, interfaces, own);
    else if (facts->gid_count > 0)
        gid.obstacle = UD_SPARE_GID;

    memcpy(gid.value, entry->gid.raw, sizeof(gid.value));
    gid.index = (uint8_t)entry->gid_index;
    facts->gids[facts->gid_count++] = gid;
}

static int read_gids(struct ibv_context *context, uint8_t port, const char *interfaces,
                     struct ud_port_facts *facts)
{
    struct ibv_gid_entry *table = malloc(GID_TABLE_MAX * sizeof(*table));
    ssize_t count = table ? ibv_query_gid_table(context, table, GID_TABLE_MAX, 0) : -ENOMEM;
    struct ifaddrs *own = NULL;

    if (count > 0) {
        facts->gids = calloc((size_t)count, sizeof(*facts->gids));
        if (!facts->gids)
            count = -ENOMEM;
        else if (facts->attributes.link_layer == IBV_LINK_LAYER_ETHERNET && getifaddrs(&own) != 0)
            count = -errno;
    }

    /* An address handle has only one byte for the index. */
    for (ssize_t i = 0; i < count; i++)
        if (table[i].port_num == port && table[i].gid_index <= UINT8_MAX)
            add_gid(facts, &table[i], interfaces, own);

    if (own)
        freeifaddrs(own);
    free(table);
    return count < 0 ? (int)-count : 0;
}

static void rank_gids(struct ud_port_facts *facts, unsigned port_preference)
{
    struct ud_gid *end = facts->gids + facts->gid_count;

    for (struct ud_gid *gid = facts->gids; gid < end; gid++)
        for (const struct ud_gid *other = facts->gids; other < end; other++)
            gid->is_second_best |= other->obstacle == UD_USABLE &&
                                   other->preference == gid->preference &&
                                   other->reach < gid->reach;

    for (struct ud_gid *gid = facts->gids; gid < end; gid++)
        gid->preference += port_preference;
}

static enum ud_obstacle port_obstacle(const struct ud_port_facts *facts)
{
    if (facts->attributes.state != IBV_PORT_ACTIVE)
        return UD_PORT_DOWN;
    if (facts->partition_count == 0)
        return UD_NO_PARTITION;

    enum ud_obstacle obstacle = UD_NO_GID;
    for (size_t i = 0; i < facts->gid_count && obstacle != UD_USABLE; i++)
        if (facts->gids[i].obstacle == UD_USABLE || facts->gids[i].obstacle == UD_OTHER_INTERFACE)
            obstacle = facts->gids[i].obstacle;
    return obstacle;
}

int ud_inspect_port(struct ibv_context *context, uint8_t port, const struct link_options *options,
                    struct ud_port_facts *facts)
{
    int place = ud_device_preference(options->devices, context->device->name, port);

    *facts = (struct ud_port_facts){0};
    int error = ibv_query_port(context, port, &facts->attributes);
    if (!error)
        error = read_partitions(context, port, options->partition, facts);
    if (!error)
        error = read_gids(context, port, options->interfaces, facts);
    if (facts->gid_count > 0)
        rank_gids(facts, place < 0 ? 0 : (unsigned)place);

    facts->obstacle = place < 0 ? UD_NOT_CHOSEN : port_obstacle(facts);
    return error;
}

int ud_compare_gids(const struct ud_gid *first, const struct ud_gid *second)
{
    if (first->is_second_best != second->is_second_best)
        return first->is_second_best ? 1 : -1;
    if (first->preference != second->preference)
        return first->preference < second->preference ? -1 : 1;
    return (int)first->reach - (int)second->reach;
}

unsigned ud_speed(const struct ibv_port_attr *attributes)
{
    /* By the number of the one bit that is set in each field. */
    static const unsigned lanes[CHAR_BIT] = {1, 4, 8, 12, 2};
    static const unsigned lane_speeds[CHAR_BIT] = {2, 4, 8, 10, 14, 25, 50, 100};

    if (attributes->active_width == 0 || attributes->active_speed == 0)
        return 0;
    return lanes[__builtin_ctz(attributes->active_width)] *
           lane_speeds[__builtin_ctz(attributes->active_speed)];
}
