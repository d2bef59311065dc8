#include "oob/endpoint/links.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

int links_room(const struct link_set *links, const struct link_route *route)
{
    struct link *link = route->remote.kind ? links_for(links, route) : NULL;

    return link ? link->operations->room(link, route) : -EHOSTUNREACH;
}

int links_send(struct link_set *links, const struct link_route *route,
               const struct link_train *train, size_t packets)
{
    struct link *link = links_for(links, route);

    links->packets_sent += packets;
    links->holds_packets = true;
    return link->operations->send(link, route, train);
}

int links_send_one(struct link_set *links, const struct link_route *route, const uint8_t *bytes,
                   size_t size)
{
    struct iovec piece = {(uint8_t *)bytes, size};
    struct link_train train = {.mtu = size, .pieces = &piece, .piece_count = 1, .length = size};

    return links_send(links, route, &train, 1);
}

void links_flush(struct link_set *links)
{
    if (!links->holds_packets)
        return;
    links->holds_packets = false;
    for (size_t i = 0; i < LINKS; i++)
        if (links->open[i])
            links->open[i]->operations->flush(links->open[i]);
}

void links_close(struct link_set *links)
{
    for (size_t i = 0; i < LINKS; i++)
        if (links->open[i])
            links->open[i]->operations->close(links->open[i]);
    free(links->address_text);
}

/* Appends a link's addresses with places from `first` and below `end`. */
static void add_locals(struct address_list *list, struct link *link, size_t first, size_t end)
{
    size_t count = 0;
    const struct link_local *locals = link ? link->operations->locals(link, &count) : NULL;

    for (size_t i = first; i < MIN(count, end); i++)
        address_add(list, &locals[i].address);
}

/* The text also has all further IP addresses, of which its reader picks those that lead here. */
static void write_text(struct link_set *links, uint64_t incarnation,
                       const struct address_list *list)
{
    struct link *udp = links->open[ON_UDP];
    size_t count = 0;
    const struct link_local *locals = udp ? udp->operations->locals(udp, &count) : NULL;
    size_t length =
        address_format(incarnation, list, links->address_text, links->address_text_size);

    for (size_t i = LINK_LOCALS_FIRST; i < count; i++)
        length = address_append(&locals[i].address, links->address_text, length,
                                links->address_text_size);
}

/* While there are none, the last ones are the best guess. */
bool links_read_addresses(struct link_set *links, uint64_t incarnation)
{
    struct address_list list = {0};
    uint8_t packed[ADDRESSES_PACKED_MAX];

    links->changed = false;
    add_locals(&list, links->open[ON_UD], 0, LINK_LOCALS_FIRST);
    add_locals(&list, links->open[ON_UDP], 0, LINK_LOCALS_FIRST);
    add_locals(&list, links->open[ON_UD], LINK_LOCALS_FIRST, LINK_LOCALS_MAX);
    if (list.count == 0 && links->addresses_version > 0)
        return false;
    write_text(links, incarnation, &list);

    size_t size = address_pack(list.items, list.count, packed);
    if (links->addresses_version > 0 && size == links->addresses_size &&
        memcmp(packed, links->addresses, size) == 0)
        return false;
    memcpy(links->addresses, packed, size);
    links->addresses_size = size;
    links->addresses_version++;
    return true;
}
