/* Sends single packets that are never repeated, outside a connection's stream. */
#ifndef OOB_ENDPOINT_OUTPUT_H
#define OOB_ENDPOINT_OUTPUT_H

#include "oob/endpoint/state.h"

/* Sends a packet, or keeps a copy until the link has room. Returns 0, or an errno if it is known to
 * be lost. */
int output_packet(oob_endpoint *endpoint, const struct link_route *route, const uint8_t *bytes,
                  size_t size);

/* The same for a connection_transmit_frame(). */
int output_frame(struct peer *peer, const struct link_route *route, const struct wire_frame *frame,
                 size_t size);

#endif
