#include "oob/link/ip.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <net/if.h>
#include <stdlib.h>
#include <string.h>

#define HOST_BITS 128
#define V4_OFFSET 12 /* where the four bytes stand in ::ffff:a.b.c.d */
#define V4_BITS 32
#define ENTRY_SIZE (INET6_ADDRSTRLEN + sizeof "/128")

static const uint8_t v4_prefix[V4_OFFSET] = {[10] = 0xff, [11] = 0xff};

/* One entry of the `iface` option: an interface's name, or else a network. */
struct entry {
    char text[ENTRY_SIZE];
    bool is_network;
    uint8_t network[16];
    unsigned bits;
};

bool ip_is_v4(const uint8_t host[16])
{
    return memcmp(host, v4_prefix, sizeof v4_prefix) == 0;
}

bool ip_is_loopback(const uint8_t host[16])
{
    if (ip_is_v4(host))
        return host[V4_OFFSET] == IN_LOOPBACKNET;
    return memcmp(host, &in6addr_loopback, sizeof in6addr_loopback) == 0;
}

bool ip_is_link_local(const uint8_t host[16])
{
    return host[0] == 0xfe && (host[1] & 0xc0) == 0x80;
}

unsigned ip_common_bits(const uint8_t first[16], const uint8_t second[16])
{
    for (unsigned byte = 0; byte < HOST_BITS / 8; byte++) {
        unsigned difference = first[byte] ^ second[byte];

        if (difference != 0)
            return byte * 8 + (unsigned)__builtin_clz(difference << 24);
    }
    return HOST_BITS;
}

const char *ip_format(const uint8_t host[16], char text[INET6_ADDRSTRLEN])
{
    if (ip_is_v4(host))
        return inet_ntop(AF_INET, host + V4_OFFSET, text, INET6_ADDRSTRLEN);
    return inet_ntop(AF_INET6, host, text, INET6_ADDRSTRLEN);
}

bool ip_from_socket_address(const struct sockaddr *source, struct link_address *address)
{
    if (source->sa_family == AF_INET) {
        const struct sockaddr_in *v4 = (const struct sockaddr_in *)source;

        *address = (struct link_address){.kind = LINK_UDP, .port = ntohs(v4->sin_port)};
        memcpy(address->host, v4_prefix, sizeof v4_prefix);
        memcpy(address->host + V4_OFFSET, &v4->sin_addr, sizeof v4->sin_addr);
        return true;
    }

    if (source->sa_family == AF_INET6) {
        const struct sockaddr_in6 *v6 = (const struct sockaddr_in6 *)source;

        *address = (struct link_address){.kind = LINK_UDP, .port = ntohs(v6->sin6_port)};
        memcpy(address->host, &v6->sin6_addr, sizeof v6->sin6_addr);
        return true;
    }
    return false;
}

unsigned ip_prefix_bits(const struct sockaddr *netmask)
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

socklen_t ip_to_socket_address(const struct link_address *address, struct sockaddr_storage *target)
{
    uint16_t port = htons((uint16_t)address->port);

    if (ip_is_v4(address->host)) {
        struct sockaddr_in v4 = {.sin_family = AF_INET, .sin_port = port};

        memcpy(&v4.sin_addr, address->host + V4_OFFSET, sizeof v4.sin_addr);
        memcpy(target, &v4, sizeof v4);
        return sizeof v4;
    }

    struct sockaddr_in6 v6 = {.sin6_family = AF_INET6, .sin6_port = port};

    memcpy(&v6.sin6_addr, address->host, sizeof v6.sin6_addr);
    memcpy(target, &v6, sizeof v6);
    return sizeof v6;
}

/* `prefix` is what followed the slash, or NULL for a single address. */
static bool parse_network(struct entry *entry, const char *prefix)
{
    unsigned family_bits = HOST_BITS;

    if (inet_pton(AF_INET, entry->text, entry->network + V4_OFFSET) == 1) {
        memcpy(entry->network, v4_prefix, sizeof v4_prefix);
        family_bits = V4_BITS;
    } else if (inet_pton(AF_INET6, entry->text, entry->network) != 1) {
        return false;
    }

    entry->bits = HOST_BITS;
    if (prefix == NULL)
        return true;

    char *end;
    unsigned long bits = strtoul(prefix, &end, 10);

    if (!isdigit((unsigned char)*prefix) || *end != '\0' || bits > family_bits)
        return false;
    entry->bits = HOST_BITS - family_bits + (unsigned)bits;
    return true;
}

/* Reads one entry and moves `*list` on to the next, or to NULL after the last. */
static bool parse_entry(const char **list, struct entry *entry)
{
    const char *start = *list + strspn(*list, " \t");
    size_t length = strcspn(start, ", \t");
    const char *rest = start + length + strspn(start + length, " \t");

    *list = *rest == ',' ? rest + 1 : NULL;
    if (length == 0 || length >= sizeof entry->text || (*rest != ',' && *rest != '\0'))
        return false;
    memcpy(entry->text, start, length);
    entry->text[length] = '\0';

    char *prefix = entry->text;

    strsep(&prefix, "/");
    entry->is_network = parse_network(entry, prefix);
    return entry->is_network || (prefix == NULL && length < IFNAMSIZ);
}

static bool entry_matches(const struct entry *entry, const char *name, const uint8_t host[16])
{
    if (entry->is_network)
        return ip_is_v4(entry->network) == ip_is_v4(host) &&
               ip_common_bits(entry->network, host) >= entry->bits;

    /* An address with the label "eth0:1" belongs to eth0. */
    size_t length = strlen(entry->text);

    return strncmp(name, entry->text, length) == 0 && (name[length] == '\0' || name[length] == ':');
}

bool ip_interfaces_valid(const char *list)
{
    struct entry entry;

    if (*list == '\0')
        return true;
    while (list != NULL)
        if (!parse_entry(&list, &entry))
            return false;
    return true;
}

int ip_interfaces_match(const char *list, const char *name, const uint8_t host[16])
{
    struct entry entry;

    if (*list == '\0')
        return 0;
    for (int place = 0; list != NULL; place++)
        if (parse_entry(&list, &entry) && entry_matches(&entry, name, host))
            return place;
    return -1;
}
