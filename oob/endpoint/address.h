/* Addresses as text, for people and for other channels, and packed, for packets and idle peers.
 * docs/wire-format.md specifies both. */
#ifndef OOB_ENDPOINT_ADDRESS_H
#define OOB_ENDPOINT_ADDRESS_H

#include "oob/link/link.h"

#define ADDRESSES_MAX ((size_t)LINK_LOCALS_MAX + LINK_LOCALS_FIRST) /* kept of one peer */
#define ADDRESS_TEXT_MAX 32768                                      /* bytes, with the end */
#define ADDRESS_PACKED_MAX 28                                       /* bytes for one */
#define ADDRESSES_PACKED_MAX (ADDRESSES_MAX * ADDRESS_PACKED_MAX)
#define ADDRESS_NAME_MAX 80  /* bytes to show one to a person */
#define ADDRESS_HOST_MAX 256 /* bytes in a host's name, with the end */

struct address_list {
    size_t count;
    struct link_address items[ADDRESSES_MAX];
};

/* What oob_connect() was given: an endpoint and its addresses, or where one listens. */
struct target {
    uint64_t incarnation; /* 0 for HOST:PORT */
    struct address_list addresses;
    const char *surplus; /* in the text, where the routes start that did not fit; or NULL */
    char host[ADDRESS_HOST_MAX];
    uint16_t port;
};

/* NULL, or what is wrong with the text. */
const char *address_parse(const char *text, struct target *target);

/* Reads one of a target's surplus routes and moves on. False after the last. */
bool address_next(const char **surplus, struct link_address *address);

/* Writes as many of the routes as fit in `size` bytes with the end, and returns the length. */
size_t address_format(uint64_t incarnation, const struct address_list *list, char *text,
                      size_t size);

/* Adds a route to a text of `length`, if it fits, and returns the new length. */
size_t address_append(const struct link_address *address, char *text, size_t length, size_t size);

/* Returns `name`. */
const char *address_name(const struct link_address *address, char name[ADDRESS_NAME_MAX]);

/* Whether both lead to the same socket or queue pair. */
bool address_equal(const struct link_address *first, const struct link_address *second);

/* Appends the address, unless the list has it or is full. */
void address_add(struct address_list *list, const struct link_address *address);

/* Returns the size. */
size_t address_pack(const struct link_address *addresses, size_t count, uint8_t *packed);

/* The size of as many whole addresses as fit in `capacity`. */
size_t address_fit(const uint8_t *packed, size_t size, size_t capacity);

/* Appends to `list`, passing over whatever is unknown or malformed. */
void address_unpack(const uint8_t *packed, size_t size, struct address_list *list);

#endif
