#include "oob/link/ud/discover.h"

#include <endian.h>
#include <errno.h>
#include <net/if.h>
#include <stdlib.h>
#include <string.h>

#include "oob/link/ip.h"

#define GID_TABLE_MAX 1024 /* entries in use, on all ports of a device */
#define PARTITION_DEFAULT 0xffff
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

/* Takes the highest key, so full membership first. Going by value lets hosts agree although their
 * tables are in different orders. */
static int choose_partition(struct ibv_context *context, uint8_t port, uint16_t wanted,
                            struct ud_port_facts *facts)
{
    unsigned best = wanted ? wanted | UD_PARTITION_FULL : PARTITION_DEFAULT;

    for (uint16_t i = 0; i < facts->attributes.pkey_tbl_len && facts->partition != best; i++) {
        __be16 stored;

        if (ibv_query_pkey(context, port, i, &stored) != 0)
            return errno ? errno : EIO;

        uint16_t key = be16toh(stored);
        bool is_allowed = wanted ? (key | UD_PARTITION_FULL) == best : key != UD_PARTITION_FULL;
        if (is_allowed && key > facts->partition) {
            facts->partition = key;
            facts->partition_index = i;
        }
    }
    return 0;
}

static struct ud_gid describe_roce_gid(const struct ibv_gid_entry *entry, const char *interfaces)
{
    struct ud_gid gid = {.kind = LINK_ROCE_V2};
    char name[IF_NAMESIZE] = "";

    if (entry->gid_type != IBV_GID_TYPE_ROCE_V2)
        gid = (struct ud_gid){.kind = LINK_ROCE_V1, .reach = UD_REACH_ROCE_V1};
    else if (ip_is_link_local(entry->gid.raw))
        gid.reach = UD_REACH_LINK_LOCAL;
    else if (!ip_is_v4(entry->gid.raw))
        gid.reach = UD_REACH_IPV6;

    if (*interfaces)
        if_indextoname(entry->ndev_ifindex, name);

    int place = ip_interfaces_match(interfaces, name, entry->gid.raw);
    if (place < 0)
        gid.obstacle = UD_OTHER_INTERFACE;
    else
        gid.preference = (unsigned)place;
    return gid;
}

static void add_gid(struct ud_port_facts *facts, const struct ibv_gid_entry *entry,
                    const char *interfaces, unsigned preference)
{
    struct ud_gid gid = {.kind = LINK_INFINIBAND};

    if (facts->attributes.link_layer == IBV_LINK_LAYER_ETHERNET)
        gid = describe_roce_gid(entry, interfaces);
    else if (facts->gid_count > 0)
        gid.obstacle = UD_SPARE_GID;

    memcpy(gid.value, entry->gid.raw, sizeof(gid.value));
    gid.index = (uint8_t)entry->gid_index;
    gid.preference += preference;
    facts->gids[facts->gid_count++] = gid;
}

static int read_gids(struct ibv_context *context, uint8_t port, const char *interfaces,
                     unsigned preference, struct ud_port_facts *facts)
{
    struct ibv_gid_entry *table = malloc(GID_TABLE_MAX * sizeof(*table));
    ssize_t count = table ? ibv_query_gid_table(context, table, GID_TABLE_MAX, 0) : -ENOMEM;

    if (count > 0) {
        facts->gids = calloc((size_t)count, sizeof(*facts->gids));
        if (!facts->gids)
            count = -ENOMEM;
    }

    /* An address handle has only one byte for the index. */
    for (ssize_t i = 0; i < count; i++)
        if (table[i].port_num == port && table[i].gid_index <= UINT8_MAX)
            add_gid(facts, &table[i], interfaces, preference);

    free(table);
    return count < 0 ? (int)-count : 0;
}

static enum ud_obstacle port_obstacle(const struct ud_port_facts *facts)
{
    if (facts->attributes.state != IBV_PORT_ACTIVE)
        return UD_PORT_DOWN;
    if (facts->partition == 0)
        return UD_NO_PARTITION;

    for (size_t i = 0; i < facts->gid_count; i++)
        if (facts->gids[i].obstacle == UD_USABLE)
            return UD_USABLE;
    return facts->gid_count > 0 ? UD_OTHER_INTERFACE : UD_NO_GID;
}

int ud_inspect_port(struct ibv_context *context, uint8_t port, const struct link_options *options,
                    struct ud_port_facts *facts)
{
    int place = ud_device_preference(options->devices, context->device->name, port);

    *facts = (struct ud_port_facts){0};
    int error = ibv_query_port(context, port, &facts->attributes);
    if (!error)
        error = choose_partition(context, port, options->partition, facts);
    if (!error)
        error =
            read_gids(context, port, options->interfaces, place < 0 ? 0 : (unsigned)place, facts);

    facts->obstacle = place < 0 ? UD_NOT_CHOSEN : port_obstacle(facts);
    return error;
}

int ud_compare_gids(const struct ud_gid *first, const struct ud_gid *second)
{
    if (first->preference != second->preference)
        return first->preference < second->preference ? -1 : 1;
    return (int)first->reach - (int)second->reach;
}
