/* Hands packets to the links: those of the ready peers, and single ones that are never repeated. */
#ifndef OOB_ENDPOINT_OUTPUT_H
#define OOB_ENDPOINT_OUTPUT_H

#include "oob/endpoint/state.h"

/* Serves a bounded number of ready peers, then flushes the links. */
void output_run(oob_endpoint *endpoint);

/* Sends what a peer has, as far as it can go now, ahead of the connection's end. */
void output_drain(struct peer *peer);

/* Sends a packet, or keeps a copy until the link has room. Returns 0, or an errno if it is known to
 * be lost. */
int output_packet(oob_endpoint *endpoint, const struct link_route *route, const uint8_t *bytes,
                  size_t size);

/* The same for a connection_transmit_frame(). */
int output_frame(struct peer *peer, const struct link_route *route, const struct wire_frame *frame,
                 size_t size);

void output_flush(oob_endpoint *endpoint);

/* Drops the copies that still wait. */
void output_close(oob_endpoint *endpoint);

#endif
