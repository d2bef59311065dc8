#include "oob/link/udp/interfaces.h"

#include <errno.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/udp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

/* For IFF_LOWER_UP; it must follow <net/if.h>. */
#include <linux/if.h>

#include "oob/link/ip.h"

/* An address that returns within so many scans has its old id, so its routes work again. */
#define SCANS_REMEMBERED 64

/* Hosts have these by the hundred, and they seldom lead anywhere that a better address does not. */
#define SERVICE_ADDRESSES_MAX 32
#define LINK_LOCAL_ADDRESSES_MAX 8

struct scan {
    struct udp_interfaces *interfaces;
    int fd;           /* any socket, to ask the kernel through */
    size_t next_slot; /* where to go on looking for one that is free */

    const char *name; /* of the interface that `adapter` describes, or NULL */
    struct udp_adapter adapter;
};

static struct udp_address *with_id(const struct udp_interfaces *interfaces, uint16_t id)
{
    return &interfaces->addresses[id - 1];
}

static int compare_host(const struct udp_address *address, const uint8_t host[16])
{
    return memcmp(address->local.address.host, host, sizeof address->local.address.host);
}

/* Where in `by_host` the entries of this address begin. */
static size_t first_with(const struct udp_interfaces *interfaces, const uint8_t host[16])
{
    size_t low = 0;
    size_t high = interfaces->known_count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (compare_host(with_id(interfaces, interfaces->by_host[middle]), host) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The entry at `*place` in `by_host` if it has this address, or else NULL. Moves on by one. */
static struct udp_address *next_with(const struct udp_interfaces *interfaces,
                                     const uint8_t host[16], size_t *place)
{
    if (*place == interfaces->known_count)
        return NULL;

    struct udp_address *address = with_id(interfaces, interfaces->by_host[(*place)++]);

    return compare_host(address, host) == 0 ? address : NULL;
}

static bool is_forgotten(const struct udp_interfaces *interfaces, const struct udp_address *address)
{
    return interfaces->scans - address->last_scan > SCANS_REMEMBERED;
}

static bool grow_ids(uint16_t **ids, size_t capacity)
{
    uint16_t *grown = reallocarray(*ids, capacity, sizeof *grown);

    if (grown != NULL)
        *ids = grown;
    return grown != NULL;
}

static bool add_slot(struct udp_interfaces *interfaces)
{
    if (interfaces->count == interfaces->capacity) {
        size_t capacity = MIN(2 * interfaces->capacity + 4, UINT16_MAX);

        if (capacity == interfaces->count || !grow_ids(&interfaces->by_host, capacity) ||
            !grow_ids(&interfaces->ranked, capacity))
            return false;

        struct udp_address *grown = reallocarray(interfaces->addresses, capacity, sizeof *grown);

        if (grown == NULL)
            return false;
        interfaces->addresses = grown;
        interfaces->capacity = capacity;
    }
    interfaces->count++;
    return true;
}

/* A known address has its old slot. NULL without memory or ids. */
static struct udp_address *slot_for(struct scan *scan, const char *name,
                                    const struct link_address *address)
{
    struct udp_interfaces *interfaces = scan->interfaces;
    size_t place = first_with(interfaces, address->host);
    struct udp_address *slot;

    while ((slot = next_with(interfaces, address->host, &place)) != NULL)
        if (strcmp(slot->local.device, name) == 0)
            return slot;

    while (scan->next_slot < interfaces->count &&
           !is_forgotten(interfaces, &interfaces->addresses[scan->next_slot]))
        scan->next_slot++;
    if (scan->next_slot == interfaces->count && !add_slot(interfaces))
        return NULL;

    slot = &interfaces->addresses[scan->next_slot++];
    *slot = (struct udp_address){.local = {.address = *address, .id = (uint16_t)scan->next_slot}};
    snprintf(slot->local.device, sizeof slot->local.device, "%s", name);
    return slot;
}

static uint16_t largest_datagram(int interface_mtu, const uint8_t host[16])
{
    size_t headers =
        sizeof(struct udphdr) + (ip_is_v4(host) ? sizeof(struct iphdr) : sizeof(struct ip6_hdr));

    return (uint16_t)MIN(MAX(interface_mtu - (int)headers, 0), LINK_MTU_MAX);
}

/* All that passes is UDP_SURPLUS until it is listed. */
static enum udp_use judge(const struct udp_interfaces *interfaces,
                          const struct udp_address *address)
{
    if (address->place < 0)
        return UDP_NOT_PICKED;
    if (!(address->adapter.flags & IFF_UP))
        return UDP_DOWN;

    /* IFF_RUNNING follows the carrier up to a second late. */
    if (!(address->adapter.flags & IFF_LOWER_UP))
        return UDP_NO_CARRIER;
    if (address->local.address.mtu < LINK_MTU_MIN)
        return UDP_MTU_TOO_SMALL;
    if (*interfaces->wanted == '\0' && ip_is_loopback(address->local.address.host))
        return UDP_LOOPBACK;
    return UDP_SURPLUS;
}

static int take_address(struct scan *scan, const struct ifaddrs *entry)
{
    struct link_address found;

    if (entry->ifa_addr == NULL || !ip_from_socket_address(entry->ifa_addr, &found))
        return 0;

    /* An interface's addresses follow one another. */
    if (scan->name == NULL || strcmp(scan->name, entry->ifa_name) != 0) {
        scan->name = NULL;
        if (!udp_adapter_read(&scan->adapter, scan->fd, entry->ifa_name, entry->ifa_flags))
            return 0;
        scan->name = entry->ifa_name;
    }

    struct udp_address *address = slot_for(scan, entry->ifa_name, &found);

    if (address == NULL)
        return ENOMEM;
    address->adapter = scan->adapter;
    address->local.address.mtu = largest_datagram(scan->adapter.mtu, found.host);
    address->prefix_bits = ip_prefix_bits(entry->ifa_netmask);
    address->place = ip_interfaces_match(scan->interfaces->wanted, entry->ifa_name, found.host);
    address->refuses_gso = false;
    address->last_scan = scan->interfaces->scans;
    address->use = judge(scan->interfaces, address);
    return 0;
}

/* Negative if the first is the likelier to lead to a peer, and at the higher speed. */
static int compare_merit(const struct udp_address *first, const struct udp_address *second)
{
    const uint8_t *first_host = first->local.address.host;
    const uint8_t *second_host = second->local.address.host;
    const int differences[] = {
        first->place - second->place,
        second->leads_to_peer - first->leads_to_peer,
        ip_is_link_local(first_host) - ip_is_link_local(second_host),
        (int)first->adapter.role - (int)second->adapter.role,
        second->adapter.speed_mbps - first->adapter.speed_mbps,
        ip_is_v4(second_host) - ip_is_v4(first_host),
    };

    for (size_t i = 0; i < sizeof differences / sizeof *differences; i++)
        if (differences[i] != 0)
            return differences[i];
    return first->local.id - second->local.id;
}

static const struct udp_address *element(const void *id, const void *interfaces)
{
    return with_id(interfaces, *(const uint16_t *)id);
}

static int by_use_and_merit(const void *first_id, const void *second_id, void *interfaces)
{
    const struct udp_address *first = element(first_id, interfaces);
    const struct udp_address *second = element(second_id, interfaces);

    return first->use != second->use ? (int)first->use - (int)second->use
                                     : compare_merit(first, second);
}

static int by_host_and_merit(const void *first_id, const void *second_id, void *interfaces)
{
    const struct udp_address *first = element(first_id, interfaces);
    const struct udp_address *second = element(second_id, interfaces);
    int order = compare_host(first, second->local.address.host);

    return order != 0 ? order : compare_merit(first, second);
}

static bool same_place(const struct udp_address *address, const uint8_t host[16],
                       unsigned interface_index)
{
    return compare_host(address, host) == 0 &&
           (!ip_is_link_local(host) || address->adapter.index == interface_index);
}

/* Of the working interfaces that have one address, only the best keeps it. */
static void index_by_host(struct udp_interfaces *interfaces)
{
    const struct udp_address *kept = NULL;

    interfaces->known_count = 0;
    for (size_t i = 0; i < interfaces->count; i++)
        if (!is_forgotten(interfaces, &interfaces->addresses[i]))
            interfaces->by_host[interfaces->known_count++] = interfaces->addresses[i].local.id;
    qsort_r(interfaces->by_host, interfaces->known_count, sizeof(uint16_t), by_host_and_merit,
            interfaces);

    for (size_t i = 0; i < interfaces->known_count; i++) {
        struct udp_address *address = with_id(interfaces, interfaces->by_host[i]);

        if (address->use > UDP_SURPLUS)
            continue;
        if (kept != NULL && same_place(kept, address->local.address.host, address->adapter.index))
            address->use = UDP_DUPLICATE;
        else
            kept = address;
    }
}

static void sort_ranked(struct udp_interfaces *interfaces)
{
    qsort_r(interfaces->ranked, interfaces->usable_count, sizeof(uint16_t), by_use_and_merit,
            interfaces);
}

static void list_best(struct udp_interfaces *interfaces, enum udp_use use)
{
    /* Without the `iface` option one socket serves all, so there is room for any number. */
    size_t room = *interfaces->wanted == '\0' ? SIZE_MAX : LINK_LOCALS_MAX;
    size_t services = 0;
    size_t link_locals = 0;

    for (size_t i = 0; i < interfaces->usable_count && interfaces->listed_count < room; i++) {
        struct udp_address *address = udp_interfaces_ranked(interfaces, i);

        if (address->use != use)
            continue;

        bool is_one_too_many =
            ip_is_link_local(address->local.address.host)
                ? ++link_locals > LINK_LOCAL_ADDRESSES_MAX
                : address->adapter.role == UDP_ROLE_SERVICE && ++services > SERVICE_ADDRESSES_MAX;

        address->is_first = interfaces->listed_count < LINK_LOCALS_FIRST;
        if (address->is_first || !is_one_too_many) {
            address->use = UDP_LISTED;
            interfaces->listed_count++;
        }
    }
}

void udp_interfaces_choose(struct udp_interfaces *interfaces)
{
    interfaces->listed_count = interfaces->usable_count = 0;
    for (size_t i = 0; i < interfaces->count; i++) {
        struct udp_address *address = &interfaces->addresses[i];

        if (address->use == UDP_LISTED)
            address->use = judge(interfaces, address);
        address->is_first = false;
        address->usable = address->use <= UDP_SURPLUS;
        if (address->usable)
            interfaces->ranked[interfaces->usable_count++] = address->local.id;
    }

    sort_ranked(interfaces);
    list_best(interfaces, UDP_SURPLUS);
    if (interfaces->listed_count == 0)
        list_best(interfaces, UDP_LOOPBACK);
    sort_ranked(interfaces);

    /* With the `iface` option, only the listed ones have sockets. */
    while (*interfaces->wanted != '\0' && interfaces->usable_count > interfaces->listed_count)
        udp_interfaces_ranked(interfaces, --interfaces->usable_count)->usable = false;
}

int udp_interfaces_scan(struct udp_interfaces *interfaces)
{
    struct scan scan = {interfaces, .fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0)};
    struct ifaddrs *entries;
    int error = 0;

    if (scan.fd < 0)
        return errno;
    if (getifaddrs(&entries) != 0) {
        error = errno;
        close(scan.fd);
        return error;
    }

    for (size_t i = 0; i < interfaces->count; i++)
        interfaces->addresses[i].use = UDP_GONE;

    /* A new address that finds no memory must not cost the known ones their place. */
    for (const struct ifaddrs *entry = entries; entry != NULL; entry = entry->ifa_next)
        if (take_address(&scan, entry) != 0)
            error = ENOMEM;
    freeifaddrs(entries);
    close(scan.fd);

    interfaces->scans++;
    if (interfaces->count > 0) {
        index_by_host(interfaces);
        udp_interfaces_choose(interfaces);
    }
    return error;
}

void udp_interfaces_free(struct udp_interfaces *interfaces)
{
    free(interfaces->addresses);
    free(interfaces->by_host);
    free(interfaces->ranked);
}

const struct udp_address *udp_interfaces_find(const struct udp_interfaces *interfaces,
                                              const uint8_t host[16], unsigned interface_index)
{
    static const uint8_t localhost[16] = {[10] = 0xff, 0xff, IN_LOOPBACKNET, 0, 0, 1};
    size_t place = first_with(interfaces, host);
    const struct udp_address *address;

    while ((address = next_with(interfaces, host, &place)) != NULL)
        if (address->usable && same_place(address, host, interface_index))
            return address;

    /* All of 127.0.0.0/8 is this host's, though only 127.0.0.1 is written down. */
    if (ip_is_v4(host) && ip_is_loopback(host) && memcmp(host, localhost, sizeof localhost) != 0)
        return udp_interfaces_find(interfaces, localhost, interface_index);
    return NULL;
}

bool udp_interfaces_have(const struct udp_interfaces *interfaces, const uint8_t host[16])
{
    size_t place = first_with(interfaces, host);
    const struct udp_address *address;

    while ((address = next_with(interfaces, host, &place)) != NULL)
        if (address->use != UDP_GONE)
            return true;
    return false;
}
