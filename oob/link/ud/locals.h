/* This host's UD addresses, and the routes between them and other hosts'. */
#ifndef OOB_LINK_UD_LOCALS_H
#define OOB_LINK_UD_LOCALS_H

#include "oob/link/ud/discover.h"
#include "oob/link/ud/port.h"

/* A GID of a port, in one partition. It is known by its value, since its index may move. */
struct ud_local {
    struct link_local listing;
    struct ud_port *port;
    struct ud_gid gid;
    bool is_present;
};

struct ud_locals {
    struct ud_local *all; /* by id: every one that was ever seen */
    size_t count;

    struct link_local best[LINK_LOCALS_MAX];
    size_t best_count;
};

void ud_locals_free(struct ud_locals *locals);

/* Marks a port's addresses as gone. */
void ud_locals_withdraw(struct ud_locals *locals, const struct ud_port *port);

/* Replaces the addresses of a started port. Returns 0 or ENOMEM. */
int ud_locals_update(struct ud_locals *locals, struct ud_port *port,
                     const struct ud_port_facts *facts);

/* Follows a port that has a new queue pair. */
void ud_locals_renumber(struct ud_locals *locals, const struct ud_port *port);

/* Draws up `best` anew, and returns whether it changed. */
bool ud_locals_rank(struct ud_locals *locals);

size_t ud_locals_candidates(const struct ud_locals *locals, const struct link_address *remote,
                            struct link_candidate *candidates, size_t capacity);

/* Works out the way back to the sender of a datagram. */
void ud_locals_source(const struct ud_locals *locals, const struct ud_port *port,
                      const struct ibv_wc *completion, struct link_route *source);

/* NULL if that address does not work now. */
static inline const struct ud_local *ud_locals_get(const struct ud_locals *locals, uint16_t id)
{
    return id < locals->count && locals->all[id].is_present ? &locals->all[id] : NULL;
}

/* A route that goes by LID alone has no GID. */
static inline bool ud_has_gid(const struct link_address *address)
{
    static const uint8_t none[sizeof(address->host)];

    return memcmp(address->host, none, sizeof(none)) != 0;
}

#endif
