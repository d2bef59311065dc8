#include "oob/endpoint/address.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <stdio.h>

#include "oob/endpoint/quantity.h"
#include "oob/link/ip.h"
#include "oob/proto/bytes.h"

#define PREFIX "oob1/"
#define INCARNATION_DIGITS 16
#define QUEUE_PAIR_MAX 0xffffff
#define ROUTE_TEXT_MAX 128 /* bytes, more than the known fields take */
#define BLANKS " \t\r\n"

/* A packed address opens with its kind and the size of the rest. */
#define PACKED_HEAD_SIZE 2
#define PACKED_UDP4_SIZE 8
#define PACKED_UDP6_SIZE 20
#define PACKED_UD_SIZE 26

static const char *const kind_names[] = {[LINK_INFINIBAND] = "ib",
                                         [LINK_ROCE_V1] = "roce1",
                                         [LINK_ROCE_V2] = "roce2",
                                         [LINK_UDP] = "udp"};

static bool is_valid(const struct link_address *address)
{
    if (address->kind == LINK_UDP && (address->port == 0 || address->port > UINT16_MAX))
        return false;
    return address->port <= QUEUE_PAIR_MAX && address->mtu >= LINK_MTU_MIN;
}

static void set_ipv4(uint8_t host[16], const void *bytes)
{
    host[10] = host[11] = 0xff;
    memcpy(host + 12, bytes, 4);
}

static bool take_host(char **fields, uint8_t host[16])
{
    const char *text = strsep(fields, ",");
    struct in_addr ipv4;

    if (!text || inet_pton(AF_INET, text, &ipv4) != 1)
        return text && inet_pton(AF_INET6, text, host) == 1;
    set_ipv4(host, &ipv4);
    return true;
}

static bool take_number(char **fields, int base, uint64_t most, uint64_t *value)
{
    const char *text = strsep(fields, ",");

    return text && quantity_number(text, base, most, value);
}

/* Kinds and trailing fields that we do not know are a later release's, and are passed over. */
static bool parse_route(char *fields, struct address_list *list)
{
    const char *name = strsep(&fields, ",");
    struct link_address address = {.kind = LINK_INFINIBAND};
    uint64_t port = 0;
    uint64_t mtu = 0;
    uint64_t partition = 0;
    uint64_t lid = 0;

    while (address.kind <= LINK_UDP && strcmp(kind_names[address.kind], name) != 0)
        address.kind++;
    if (address.kind > LINK_UDP)
        return fields;

    if (!take_host(&fields, address.host) || !take_number(&fields, 10, UINT32_MAX, &port) ||
        !take_number(&fields, 10, UINT16_MAX, &mtu) ||
        (address.kind != LINK_UDP && !take_number(&fields, 16, UINT16_MAX, &partition)) ||
        (address.kind == LINK_INFINIBAND && !take_number(&fields, 10, UINT16_MAX, &lid)))
        return false;
    address.port = (uint32_t)port;
    address.mtu = (uint16_t)mtu;
    address.partition = (uint16_t)partition;
    address.lid = (uint16_t)lid;
    address_add(list, &address);
    return is_valid(&address);
}

static const char *parse_full(char *rest, const char *original, struct target *target)
{
    const char *start = rest;
    const char *name = strsep(&rest, "/");

    if (strlen(name) != INCARNATION_DIGITS ||
        !quantity_number(name, 16, UINT64_MAX, &target->incarnation) || target->incarnation == 0)
        return "the endpoint's name after \"" PREFIX "\" is not 16 hexadecimal digits";
    if (!rest)
        return "it lists no route";
    while (rest) {
        if (target->addresses.count == ADDRESSES_MAX && !target->surplus)
            target->surplus = original + (rest - start) - 1;
        if (!parse_route(strsep(&rest, "/"), &target->addresses))
            return "one of its routes is malformed or cut short";
    }
    return NULL;
}

bool address_next(const char **surplus, struct link_address *address)
{
    struct address_list one;
    char fields[ROUTE_TEXT_MAX];

    while (*surplus && **surplus == '/') {
        int length = (int)strcspn(++*surplus, "/" BLANKS);

        snprintf(fields, sizeof fields, "%.*s", length, *surplus);
        *surplus += length;
        one.count = 0;
        if (parse_route(fields, &one) && one.count > 0) {
            *address = one.items[0];
            return true;
        }
    }
    return false;
}

static const char *parse_listener(char *host, struct target *target)
{
    char *colon = strrchr(host, ':');
    uint64_t port;

    if (!colon || strchr(colon, ']'))
        return "it has no port";
    if (!quantity_number(colon + 1, 10, UINT16_MAX, &port) || port == 0)
        return "its port is not a number from 1 to 65535";
    *colon = '\0';

    if (host[0] == '[' && colon[-1] == ']') {
        host++;
        colon[-1] = '\0';
    } else if (strchr(host, ':')) {
        return "an IPv6 address needs brackets, as in [fd00::1]:7470";
    }
    if (!*host || strpbrk(host, BLANKS "[]") ||
        snprintf(target->host, ADDRESS_HOST_MAX, "%s", host) >= ADDRESS_HOST_MAX)
        return "its host is empty, too long or malformed";
    target->port = (uint16_t)port;
    return NULL;
}

const char *address_parse(const char *text, struct target *target)
{
    char copy[ADDRESS_TEXT_MAX];

    target->incarnation = target->addresses.count = 0;
    target->surplus = NULL;

    /* An address that was read from a file or a pipe often comes with its newline. */
    text += strspn(text, BLANKS);
    size_t length = strnlen(text, sizeof copy);
    if (length == sizeof copy)
        return "it is longer than 32767 bytes";
    while (length > 0 && strchr(BLANKS, text[length - 1]))
        length--;
    *(char *)mempcpy(copy, text, length) = '\0';

    if (length == 0)
        return "it is empty";
    if (strncmp(copy, PREFIX, strlen(PREFIX)) == 0)
        return parse_full(copy + strlen(PREFIX), text + strlen(PREFIX), target);
    if (strchr(copy, '/'))
        return "it does not start with \"" PREFIX "\", so it is cut short or of another version";
    return parse_listener(copy, target);
}

size_t address_append(const struct link_address *address, char *text, size_t length, size_t size)
{
    char host[INET6_ADDRSTRLEN];
    char route[ROUTE_TEXT_MAX];
    char *end = route;

    end += sprintf(end, "/%s,%s,%" PRIu32 ",%u", kind_names[address->kind],
                   ip_format(address->host, host), address->port, address->mtu);
    if (address->kind != LINK_UDP)
        end += sprintf(end, ",%04x", address->partition);
    if (address->kind == LINK_INFINIBAND)
        end += sprintf(end, ",%u", address->lid);

    size_t added = (size_t)(end - route);
    if (length + added >= size)
        return length;
    memcpy(text + length, route, added + 1);
    return length + added;
}

size_t address_format(uint64_t incarnation, const struct address_list *list, char *text,
                      size_t size)
{
    size_t length = (size_t)snprintf(text, size, PREFIX "%016" PRIx64, incarnation);

    for (size_t i = 0; i < list->count; i++)
        length = address_append(&list->items[i], text, length, size);
    return length;
}

const char *address_name(const struct link_address *address, char name[ADDRESS_NAME_MAX])
{
    char host[INET6_ADDRSTRLEN];

    ip_format(address->host, host);
    if (address->kind == LINK_UDP)
        sprintf(name, ip_is_v4(address->host) ? "%s:%" PRIu32 : "[%s]:%" PRIu32, host,
                address->port);
    else if (address->lid)
        sprintf(name, "%s lid %u qpn %" PRIu32, host, address->lid, address->port);
    else
        sprintf(name, "%s qpn %" PRIu32, host, address->port);
    return name;
}

bool address_equal(const struct link_address *first, const struct link_address *second)
{
    return first->port == second->port && first->kind == second->kind &&
           first->lid == second->lid && memcmp(first->host, second->host, sizeof first->host) == 0;
}

void address_add(struct address_list *list, const struct link_address *address)
{
    for (size_t i = 0; i < list->count; i++)
        if (address_equal(&list->items[i], address))
            return;
    if (list->count < ADDRESSES_MAX)
        list->items[list->count++] = *address;
}

size_t address_pack(const struct link_address *addresses, size_t count, uint8_t *packed)
{
    uint8_t *place = packed;

    for (const struct link_address *address = addresses; address < addresses + count; address++) {
        bool is_udp = address->kind == LINK_UDP;
        size_t skipped = is_udp && ip_is_v4(address->host) ? 12 : 0;
        uint8_t *head = place;

        place = mempcpy(head + PACKED_HEAD_SIZE, address->host + skipped, 16 - skipped);
        place = bytes_put(bytes_put(place, address->port, is_udp ? 2 : 4), address->mtu, 2);
        if (!is_udp)
            place = bytes_put(bytes_put(place, address->partition, 2), address->lid, 2);
        head[0] = (uint8_t)address->kind;
        head[1] = (uint8_t)(place - head - PACKED_HEAD_SIZE);
    }
    return (size_t)(place - packed);
}

size_t address_fit(const uint8_t *packed, size_t size, size_t capacity)
{
    size_t fit = 0;

    if (size < capacity)
        capacity = size;
    while (capacity - fit >= PACKED_HEAD_SIZE &&
           capacity - fit - PACKED_HEAD_SIZE >= packed[fit + 1])
        fit += PACKED_HEAD_SIZE + packed[fit + 1];
    return fit;
}

static bool unpack_one(const uint8_t *place, size_t size, struct link_address *address)
{
    bool is_udp = address->kind == LINK_UDP;

    if (address->kind < LINK_INFINIBAND || address->kind > LINK_UDP)
        return false;
    if (is_udp && size == PACKED_UDP4_SIZE) {
        set_ipv4(address->host, place);
        place += 4;
    } else if (size >= (is_udp ? PACKED_UDP6_SIZE : PACKED_UD_SIZE)) {
        memcpy(address->host, place, 16);
        place += 16;
    } else {
        return false;
    }

    address->port = (uint32_t)bytes_take(&place, is_udp ? 2 : 4);
    address->mtu = (uint16_t)bytes_take(&place, 2);
    if (!is_udp)
        address->partition = (uint16_t)bytes_take(&place, 2);
    if (address->kind == LINK_INFINIBAND)
        address->lid = (uint16_t)bytes_take(&place, 2);
    return is_valid(address);
}

void address_unpack(const uint8_t *packed, size_t size, struct address_list *list)
{
    size_t whole = address_fit(packed, size, size);

    for (size_t at = 0; at < whole; at += PACKED_HEAD_SIZE + packed[at + 1]) {
        struct link_address address = {.kind = packed[at]};

        if (unpack_one(packed + at + PACKED_HEAD_SIZE, packed[at + 1], &address))
            address_add(list, &address);
    }
}
