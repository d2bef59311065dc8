#include "oob/endpoint/links.h"

#include <errno.h>
#include <string.h>

#include "oob/proto/time.h"

#define RECHECK_INTERVAL (500 * MILLISECOND)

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
    for (size_t i = 0; i < LINKS; i++)
        if (links->open[i])
            links->open[i]->operations->flush(links->open[i]);
}

void links_close(struct link_set *links)
{
    for (size_t i = 0; i < LINKS; i++)
        if (links->open[i])
            links->open[i]->operations->close(links->open[i]);
}

/* While there are none, the last ones are the best guess. */
bool links_read_addresses(struct link_set *links, uint64_t incarnation)
{
    struct address_list list = {0};
    uint8_t packed[ADDRESSES_PACKED_MAX];

    links->changed = false;
    for (size_t i = 0; i < LINKS; i++) {
        struct link *link = links->open[i];
        size_t count = 0;
        const struct link_local *locals = link ? link->operations->locals(link, &count) : NULL;

        for (size_t local = 0; local < count; local++)
            address_add(&list, &locals[local].address);
    }

    size_t size = address_pack(list.items, list.count, packed);
    if (links->addresses_version > 0 &&
        (size == 0 ||
         (size == links->addresses_size && memcmp(packed, links->addresses, size) == 0)))
        return false;
    memcpy(links->addresses, packed, size);
    links->addresses_size = size;
    links->addresses_version++;
    address_format(incarnation, &list, links->address_text);
    return true;
}

void links_recheck(struct link_set *links, uint64_t now)
{
    if (now < links->recheck_at)
        return;
    links->recheck_at = now + RECHECK_INTERVAL;
    for (size_t i = 0; i < LINKS; i++)
        if (links->open[i])
            links->open[i]->operations->recheck(links->open[i]);
}
