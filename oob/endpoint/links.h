/* An endpoint's links as one set, and the addresses that they give it. */
#ifndef OOB_ENDPOINT_LINKS_H
#define OOB_ENDPOINT_LINKS_H

#include "oob/endpoint/address.h"
#include "oob/endpoint/config.h"

/* What one link knows of its endpoint. */
struct link_context {
    struct link_host host;
    oob_endpoint *endpoint;
};

struct link_set {
    struct worker *worker;
    struct link_context contexts[LINKS];
    struct link *open[LINKS]; /* NULL if not open */
    bool receivable[LINKS];
    bool changed; /* links_read_addresses() is due */
    uint64_t packets_sent;
    bool holds_packets; /* links_flush() is due */

    uint32_t addresses_version;
    size_t addresses_size;
    uint8_t addresses[ADDRESSES_PACKED_MAX];
    char *address_text; /* may list more */
    size_t address_text_size;
};

static inline enum link_index link_index_of(const struct link_address *address)
{
    return address->kind == LINK_UDP ? ON_UDP : ON_UD;
}

static inline struct link *links_for(const struct link_set *links, const struct link_route *route)
{
    return links->open[link_index_of(&route->remote)];
}

/* As a link's room() and send(). `packets` is how many the train has. */
int links_room(const struct link_set *links, const struct link_route *route);
int links_send(struct link_set *links, const struct link_route *route,
               const struct link_train *train, size_t packets);
int links_send_one(struct link_set *links, const struct link_route *route, const uint8_t *bytes,
                   size_t size);

void links_flush(struct link_set *links);

/* Takes up the links' present addresses, and returns whether they have changed. */
bool links_read_addresses(struct link_set *links, uint64_t incarnation);

void links_close(struct link_set *links);

#endif
