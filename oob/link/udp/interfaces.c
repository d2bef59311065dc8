#include "oob/link/udp/interfaces.h"

#include <errno.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/udp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

/* For IFF_LOWER_UP; it must follow <net/if.h>. */
#include <linux/if.h>

#include "oob/link/ip.h"

/* An address seen before has its old slot. NULL without memory or ids. */
static struct udp_address *slot_for(struct udp_interfaces *interfaces, const char *name,
                                    const struct link_address *address)
{
    for (size_t i = 0; i < interfaces->count; i++) {
        struct link_local *local = &interfaces->addresses[i].local;

        if (memcmp(local->address.host, address->host, sizeof address->host) == 0 &&
            strcmp(local->device, name) == 0)
            return &interfaces->addresses[i];
    }

    if (interfaces->count == UINT16_MAX)
        return NULL;

    struct udp_address *grown =
        reallocarray(interfaces->addresses, interfaces->count + 1, sizeof *grown);

    if (grown == NULL)
        return NULL;
    interfaces->addresses = grown;

    struct udp_address *slot = &grown[interfaces->count++];

    *slot = (struct udp_address){.local = {.address = *address, .id = (uint16_t)interfaces->count}};
    snprintf(slot->local.device, sizeof slot->local.device, "%s", name);
    return slot;
}

static unsigned prefix_bits(const struct sockaddr *netmask)
{
    struct link_address mask;
    uint8_t ones[sizeof mask.host];

    memset(ones, 0xff, sizeof ones);
    if (netmask == NULL || !ip_from_socket_address(netmask, &mask))
        return ip_common_bits(ones, ones);
    if (netmask->sa_family == AF_INET)
        memset(mask.host, 0xff, sizeof mask.host - sizeof(struct in_addr));
    return ip_common_bits(mask.host, ones);
}

static uint16_t largest_datagram(int interface_mtu, const uint8_t host[16])
{
    size_t headers =
        sizeof(struct udphdr) + (ip_is_v4(host) ? sizeof(struct iphdr) : sizeof(struct ip6_hdr));

    return (uint16_t)MIN(MAX(interface_mtu - (int)headers, 0), LINK_MTU_MAX);
}

/* All that passes is UDP_SURPLUS until choose() lists it. */
static enum udp_use judge(const struct udp_interfaces *interfaces,
                          const struct udp_address *address)
{
    if (address->place < 0)
        return UDP_NOT_PICKED;
    if (!(address->interface_flags & IFF_UP))
        return UDP_DOWN;

    /* IFF_RUNNING follows the carrier up to a second late. */
    if (!(address->interface_flags & IFF_LOWER_UP))
        return UDP_NO_CARRIER;
    if (address->local.address.mtu < LINK_MTU_MIN)
        return UDP_MTU_TOO_SMALL;
    if (*interfaces->wanted == '\0' && ip_is_loopback(address->local.address.host))
        return UDP_LOOPBACK;
    return UDP_SURPLUS;
}

/* `fd` is any socket, to ask the kernel through. */
static int take_address(struct udp_interfaces *interfaces, const struct ifaddrs *entry, int fd)
{
    struct link_address found;
    struct ifreq mtu = {0};

    if (entry->ifa_addr == NULL || !ip_from_socket_address(entry->ifa_addr, &found))
        return 0;
    snprintf(mtu.ifr_name, sizeof mtu.ifr_name, "%s", entry->ifa_name);

    struct ifreq index = mtu;

    /* These fail when the interface has just gone. */
    if (ioctl(fd, SIOCGIFMTU, &mtu) != 0 || ioctl(fd, SIOCGIFINDEX, &index) != 0)
        return 0;

    struct udp_address *address = slot_for(interfaces, entry->ifa_name, &found);

    if (address == NULL)
        return ENOMEM;
    address->local.address.mtu = largest_datagram(mtu.ifr_mtu, found.host);
    address->interface_index = (unsigned)index.ifr_ifindex;
    address->interface_flags = entry->ifa_flags;
    address->prefix_bits = prefix_bits(entry->ifa_netmask);
    address->place = ip_interfaces_match(interfaces->wanted, entry->ifa_name, found.host);
    address->use = judge(interfaces, address);
    return 0;
}

/* The user's order first; then IPv4, routable IPv6, link-local IPv6. Lower is better. */
static int preference(const struct udp_address *address)
{
    enum {
        V4,
        V6,
        LINK_LOCAL,
        FAMILIES
    };
    const uint8_t *host = address->local.address.host;
    int v6_family = ip_is_link_local(host) ? LINK_LOCAL : V6;

    return address->place * FAMILIES + (ip_is_v4(host) ? V4 : v6_family);
}

static struct udp_address *best_with_use(const struct udp_interfaces *interfaces, enum udp_use use)
{
    struct udp_address *best = NULL;

    for (size_t i = 0; i < interfaces->count; i++) {
        struct udp_address *address = &interfaces->addresses[i];

        if (address->use == use && (best == NULL || preference(address) < preference(best)))
            best = address;
    }
    return best;
}

static bool same_place(const struct udp_address *address, const uint8_t host[16],
                       unsigned interface_index)
{
    return memcmp(address->local.address.host, host, sizeof address->local.address.host) == 0 &&
           (!ip_is_link_local(host) || address->interface_index == interface_index);
}

static bool already_listed(const struct udp_interfaces *interfaces,
                           const struct udp_address *address)
{
    for (size_t i = 0; i < interfaces->listed_count; i++)
        if (same_place(udp_interfaces_listed(interfaces, i), address->local.address.host,
                       address->interface_index))
            return true;
    return false;
}

static void list_all_with_use(struct udp_interfaces *interfaces, enum udp_use use)
{
    while (interfaces->listed_count < LINK_LOCALS_MAX) {
        struct udp_address *best = best_with_use(interfaces, use);

        if (best == NULL)
            return;
        best->use = already_listed(interfaces, best) ? UDP_DUPLICATE : UDP_LISTED;
        if (best->use == UDP_LISTED)
            interfaces->listed[interfaces->listed_count++] = best->local.id;
    }
}

static void choose(struct udp_interfaces *interfaces)
{
    bool wildcard = *interfaces->wanted == '\0';

    interfaces->listed_count = 0;
    list_all_with_use(interfaces, UDP_SURPLUS);
    if (interfaces->listed_count == 0)
        list_all_with_use(interfaces, UDP_LOOPBACK);

    for (size_t i = 0; i < interfaces->count; i++) {
        struct udp_address *address = &interfaces->addresses[i];

        address->usable = address->use == UDP_LISTED || address->use == UDP_LOOPBACK ||
                          (address->use == UDP_SURPLUS && wildcard);
    }
}

int udp_interfaces_scan(struct udp_interfaces *interfaces)
{
    struct ifaddrs *entries;
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    int error = 0;

    if (fd < 0)
        return errno;
    if (getifaddrs(&entries) != 0) {
        error = errno;
        close(fd);
        return error;
    }

    for (size_t i = 0; i < interfaces->count; i++)
        interfaces->addresses[i].use = UDP_GONE;

    /* A new address that finds no memory must not cost the known ones their place. */
    for (const struct ifaddrs *entry = entries; entry != NULL; entry = entry->ifa_next)
        if (take_address(interfaces, entry, fd) != 0)
            error = ENOMEM;
    choose(interfaces);

    freeifaddrs(entries);
    close(fd);
    return error;
}

void udp_interfaces_free(struct udp_interfaces *interfaces)
{
    free(interfaces->addresses);
}

const struct udp_address *udp_interfaces_find(const struct udp_interfaces *interfaces,
                                              const uint8_t host[16], unsigned interface_index)
{
    const struct udp_address *loopback = NULL;

    for (size_t i = 0; i < interfaces->count; i++) {
        const struct udp_address *address = &interfaces->addresses[i];

        if (!address->usable)
            continue;
        if (same_place(address, host, interface_index))
            return address;

        /* All of 127.0.0.0/8 is this host's, though only 127.0.0.1 is written down. */
        if (ip_is_loopback(address->local.address.host) &&
            ip_common_bits(address->local.address.host, host) >= address->prefix_bits)
            loopback = address;
    }
    return loopback;
}
