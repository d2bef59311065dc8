/* Takes datagrams from the links: checks each, finds its peer, and opens connections. */
#ifndef OOB_ENDPOINT_INPUT_H
#define OOB_ENDPOINT_INPUT_H

#include "oob/endpoint/state.h"

void input_batch(oob_endpoint *endpoint, const struct link_datagram *datagrams, size_t count);

/* A protocol's routing(). */
bool input_routing(struct connection *connection, const struct wire_frame *frame,
                   size_t packet_size, const void *source);

/* As a link_host's answer_hello(). */
size_t input_answer_hello(oob_endpoint *endpoint, const struct link_address *local, uint8_t *bytes,
                          size_t size, uint8_t answer[LINK_HELLO_MAX]);

#endif
