#include "oob/endpoint/output.h"

int output_packet(oob_endpoint *endpoint, const struct link_route *route, const uint8_t *bytes,
                  size_t size)
{
    return replies_send(&endpoint->replies, &endpoint->links, route, bytes, size);
}

int output_frame(struct peer *peer, const struct link_route *route, const struct wire_frame *frame,
                 size_t size)
{
    oob_endpoint *endpoint = endpoint_of(peer);
    struct burst burst;

    connection_transmit_frame(&peer->connection, frame, size, endpoint->now, &burst);
    return output_packet(endpoint, route, burst.whole.iov_base, burst.whole.iov_len);
}
