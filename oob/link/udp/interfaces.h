/* This host's IP addresses: which there are, which the link may use, and in what order. */
#ifndef OOB_LINK_UDP_INTERFACES_H
#define OOB_LINK_UDP_INTERFACES_H

#include "oob/link/link.h"
#include "oob/link/udp/adapter.h"

/* The id of no address in particular: the kernel chooses where a datagram leaves from. */
#define UDP_LOCAL_ANY 0

enum udp_use {
    UDP_LISTED,   /* in locals() */
    UDP_LOOPBACK, /* works, but means nothing to another host */
    UDP_SURPLUS,  /* works, but enough better ones of its kind are listed */
    UDP_NOT_PICKED,
    UDP_DOWN,
    UDP_NO_CARRIER,
    UDP_MTU_TOO_SMALL,
    UDP_DUPLICATE,
    UDP_GONE
};

/* One address of one interface. */
struct udp_address {
    struct link_local local; /* its port is left 0 */
    struct udp_adapter adapter;
    unsigned prefix_bits; /* of the 16-byte form */
    int place;            /* in the `iface` option */
    enum udp_use use;
    bool usable;        /* the link sends from it and listens on it */
    bool is_first;      /* among the LINK_LOCALS_FIRST best */
    bool leads_to_peer; /* another host has used it although it was not, so it ranks first */
    bool refuses_gso;   /* its interface cannot cut trains; forgotten at the next scan */
    unsigned last_scan; /* that found it */
};

/* An address's slot is its id less one. One that has gone keeps its slot for a number of scans. */
struct udp_interfaces {
    const char *wanted; /* the `iface` option */
    struct udp_address *addresses;
    size_t count, capacity;
    unsigned scans;

    uint16_t *by_host; /* ids, in the order of their addresses */
    size_t known_count;

    uint16_t *ranked; /* ids of the usable ones: the listed, best first, and then the others */
    size_t listed_count, usable_count;
};

/* Brings the table up to date. Returns 0 or an errno. */
int udp_interfaces_scan(struct udp_interfaces *interfaces);
void udp_interfaces_free(struct udp_interfaces *interfaces);

/* Orders and lists the addresses anew. */
void udp_interfaces_choose(struct udp_interfaces *interfaces);

/* NULL for UDP_LOCAL_ANY. */
static inline struct udp_address *udp_interfaces_get(const struct udp_interfaces *interfaces,
                                                     uint16_t id)
{
    return id == UDP_LOCAL_ANY || id > interfaces->count ? NULL : &interfaces->addresses[id - 1];
}

static inline struct udp_address *udp_interfaces_ranked(const struct udp_interfaces *interfaces,
                                                        size_t place)
{
    return &interfaces->addresses[interfaces->ranked[place] - 1];
}

/* The usable address that a datagram to `host` on this interface came to, or NULL. */
const struct udp_address *udp_interfaces_find(const struct udp_interfaces *interfaces,
                                              const uint8_t host[16], unsigned interface_index);

/* Whether any interface has this address, working or not. */
bool udp_interfaces_have(const struct udp_interfaces *interfaces, const uint8_t host[16]);

/* As a link's candidates(). */
size_t udp_candidates(const struct udp_interfaces *interfaces, const struct link_address *remote,
                      struct link_candidate *candidates, size_t capacity);

/* Says for a report what the host has: a line an address, with its use. */
void udp_describe(const struct udp_interfaces *interfaces, char *text, size_t size);

#endif
