/* Which devices, ports, GIDs and partitions can be used, and in what order. It only queries. */
#ifndef OOB_LINK_UD_DISCOVER_H
#define OOB_LINK_UD_DISCOVER_H

#include <infiniband/verbs.h>

#include "oob/link/link.h"

#define UD_PARTITION_FULL 0x8000U /* the membership bit of a P_Key */
#define UD_PARTITIONS_MAX 16      /* that a port is used in */

/* Why something is not used. A later one comes closer to working. */
enum ud_obstacle {
    UD_USABLE,
    UD_NOT_CHOSEN,
    UD_NO_DATAGRAMS,
    UD_PORT_DOWN,
    UD_NO_PARTITION,
    UD_NO_GID,
    UD_OTHER_INTERFACE,
    UD_OTHER_NAMESPACE,
    UD_SPARE_GID
};

/* How well a GID can be expected to reach another host, best first. */
enum ud_reach {
    UD_REACH_FABRIC, /* InfiniBand, and RoCE v2 on IPv4 */
    UD_REACH_IPV6,
    UD_REACH_LINK_LOCAL,
    UD_REACH_ROCE_V1
};

struct ud_gid {
    uint8_t value[16];
    uint8_t index;
    uint16_t kind; /* enum link_kind */
    enum ud_obstacle obstacle;

    unsigned preference; /* from the user's lists of devices and interfaces; lower is better */
    enum ud_reach reach;
    bool is_second_best;  /* the port has a better one that the user likes as much */
    unsigned prefix_bits; /* of its IP network */
};

struct ud_partition {
    uint16_t key;
    uint16_t index; /* in the port's table */
    unsigned place; /* among the port's partitions */
};

struct ud_port_facts {
    struct ibv_port_attr attributes;
    enum ud_obstacle obstacle;
    struct ud_partition partitions[UD_PARTITIONS_MAX]; /* highest key first */
    size_t partition_count;
    struct ud_gid *gids; /* for free() */
    size_t gid_count;
};

/* The place of a port in the `device` option: 0 if that is empty, and -1 if it leaves the port out.
 * Port 0 stands for any of the device's. */
int ud_device_preference(const char *list, const char *device, unsigned port);

enum ud_obstacle ud_device_obstacle(const struct ibv_device *device,
                                    const struct link_options *options);

/* Whether it hangs on another NUMA node than the one that this thread runs on. */
bool ud_device_is_far(const struct ibv_device *device);

/* Returns 0 or an errno. */
int ud_inspect_port(struct ibv_context *context, uint8_t port, const struct link_options *options,
                    struct ud_port_facts *facts);

/* Negative if the first is to be preferred. */
int ud_compare_gids(const struct ud_gid *first, const struct ud_gid *second);

/* In Gbit/s, or 0 if the port does not say. */
unsigned ud_speed(const struct ibv_port_attr *attributes);

/* Whether an endpoint lists an address that has this place in the order of preference. */
static inline bool ud_is_listed(const struct ud_gid *gid, size_t place)
{
    return place < (gid->is_second_best ? LINK_LOCALS_FIRST : LINK_LOCALS_MAX);
}

static inline bool ud_same_partition(uint16_t first, uint16_t second)
{
    return ((first ^ second) & ~UD_PARTITION_FULL) == 0;
}

static inline uint16_t ud_mtu_bytes(const struct ibv_port_attr *attributes)
{
    return (uint16_t)(LINK_MTU_MIN << (attributes->active_mtu - IBV_MTU_256));
}

#endif
