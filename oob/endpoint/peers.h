/* The table of peers: their making, their handles, and the lists of those with work to do. */
#ifndef OOB_ENDPOINT_PEERS_H
#define OOB_ENDPOINT_PEERS_H

#include <utlist.h>

#include "oob/endpoint/deadlines.h"
#include "oob/endpoint/wakeup.h"

/* A place in the table: a peer, or the way to the next free place. */
union peer_slot {
    struct peer *peer;
    uintptr_t free; /* odd: the next free slot's number plus 1, doubled, plus 1 */
};

struct peer_table {
    struct protocol *protocol;
    const struct wakeup *wakeup;

    union peer_slot *slots;
    uint32_t slot_count, slot_capacity;
    uint32_t first_free; /* its number plus 1, or 0 */
    uint64_t count;      /* without aliases */

    struct peer **buckets; /* by incarnation: as many as there is room for slots */
    struct peer *ready, *blocked;
    struct deadlines deadlines;
};

/* Both are NULL without memory. */
struct peer *peers_new(struct peer_table *table, bool initiator);
struct peer *peers_new_identified(struct peer_table *table, uint64_t incarnation, bool initiator);

void peers_identify(struct peer_table *table, struct peer *peer, uint64_t incarnation);

/* The next three take a peer whose hello and path probe have been freed. */

/* Makes a peer that was never identified, and whose messages are gone, another's second handle. */
void peers_make_alias(struct peer_table *table, struct peer *peer, struct peer *principal);

/* Frees all that belongs to a peer. It keeps its slot, and `connection` is the caller's to reuse.
 */
void peers_end(struct peer_table *table, struct peer *peer, uint64_t now);

/* Ends and frees a peer that was never heard. Accepts NULL. */
void peers_discard(struct peer_table *table, struct peer *peer);

/* Takes an ended peer out of the table. Its memory is left to the caller. */
void peers_remove(struct peer_table *table, struct peer *peer);

/* Frees a table whose peers have all ended, and those peers. */
void peers_free(struct peer_table *table);

/* Each is NULL if there is none, and gives neither an alias nor an ended peer. */
struct peer *peers_find(const struct peer_table *table, oob_peer handle);
struct peer *peers_in_slot(const struct peer_table *table, uint32_t slot);
struct peer *peers_by_incarnation(const struct peer_table *table, uint64_t incarnation);

/* The peer that has this very handle, even an alias or an ended one; or NULL. */
struct peer *peers_named(const struct peer_table *table, oob_peer handle);

/* OOB_CLOSED for a handle that may once have named a peer, else OOB_INVALID. */
int peers_missing_status(const struct peer_table *table, oob_peer handle);

void peers_enlist(struct peer_table *table, struct peer *peer, enum peer_list list);

/* Puts a peer on the ready list, and asks for a turn. */
void peers_make_ready(struct peer_table *table, struct peer *peer);

/* Takes the first peer off the ready list, which must have one. */
static inline struct peer *peers_take_ready(struct peer_table *table)
{
    struct peer *peer = table->ready;

    DL_DELETE(table->ready, peer);
    peer->list = PEER_IDLE;
    return peer;
}

#endif
