/* The table of peers: their making, their handles, and the list of those with work to do. */
#ifndef OOB_ENDPOINT_PEERS_H
#define OOB_ENDPOINT_PEERS_H

#include "oob/endpoint/state.h"

/* Both are NULL without memory. */
struct peer *peer_new(oob_endpoint *endpoint, bool initiator);
struct peer *peer_new_identified(oob_endpoint *endpoint, uint64_t incarnation, bool initiator);

/* False without memory. */
bool peer_identify(struct peer *peer, uint64_t incarnation);

/* Makes a peer that was never identified a second handle of another, which takes its messages. */
bool peer_merge(struct peer *peer, struct peer *principal);

/* Frees all that belongs to a peer, and takes it out of the table. Its own memory is left to the
 * caller. */
void peer_remove(oob_endpoint *endpoint, struct peer *peer);

/* Removes and frees a peer that nobody has heard of. Accepts NULL. */
void peer_discard(oob_endpoint *endpoint, struct peer *peer);

/* Each is NULL if there is none, and never gives an alias. */
struct peer *peer_find(const oob_endpoint *endpoint, oob_peer handle);
struct peer *peer_in_slot(const oob_endpoint *endpoint, uint32_t slot);
struct peer *peer_by_incarnation(const oob_endpoint *endpoint, uint64_t incarnation);

/* OOB_CLOSED for a handle that may once have named a peer, else OOB_INVALID. */
int peer_missing_status(const oob_endpoint *endpoint, oob_peer handle);

void peer_enlist(oob_endpoint *endpoint, struct peer *peer, enum peer_list list);

/* Marks a peer ready. */
void peer_touch(struct peer *peer);

#endif
