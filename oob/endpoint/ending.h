/* How a connection ends: what the peer is told, and what the user is. */
#ifndef OOB_ENDPOINT_ENDING_H
#define OOB_ENDPOINT_ENDING_H

#include "oob/endpoint/state.h"

/* Ends the connection. Its handles raise OOB_EVENT_DISCONNECTED. */
void ending_run(struct peer *peer, enum connection_end end);

/* The same at the user's wish. `handle` raises no event; if it is OOB_PEER_NONE, none does. */
void ending_close(struct peer *peer, oob_peer handle);

/* Closes every connection, with no event for its end. */
void ending_close_all(oob_endpoint *endpoint);

/* As ending_run(), for a peer that nobody waits for, which has been silent for so long. */
void ending_idle(struct peer *peer, uint64_t silence);

/* As ending_run(), for a HOST:PORT whose host could not be looked up. */
void ending_unknown_host(struct peer *peer);

#endif
