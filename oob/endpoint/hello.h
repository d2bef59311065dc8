/* Turns a HOST:PORT into a peer: looks the host up, then sends it hellos until an endpoint with our
 * key answers with its name and addresses. */
#ifndef OOB_ENDPOINT_HELLO_H
#define OOB_ENDPOINT_HELLO_H

#include "oob/endpoint/state.h"

/* Returns 0 or an errno. */
int hello_start(struct peer *peer, const struct target *target);

/* Does nothing to a peer that has no hello. */
void hello_free(struct peer *peer);

/* Sends hellos again after each silence. */
void hello_serve(struct peer *peer);

/* Take an authentic answer, and one of our own hellos that has come back to us. */
void hello_take_answer(oob_endpoint *endpoint, const struct wire_header *header,
                       const struct wire_frame *addresses, const struct link_route *source);
void hello_take_own(oob_endpoint *endpoint, const struct wire_header *header);

/* Why the host could not be looked up, or NULL. A peer that fails so gets a deadline at once. */
const char *hello_failure(const struct peer *peer);

/* For reports: the host, the HOST:PORT, the addresses that are tried, and a line on each. */
const char *hello_host(const struct peer *peer);
const char *hello_name(const struct peer *peer);
const struct address_list *hello_listeners(const struct peer *peer);
void hello_describe(const struct peer *peer, char *text, size_t size);

/* Why the latest hello to one of the listeners did not leave this host, or NULL. */
const char *hello_refusal(const struct peer *peer, enum link_index index, size_t listener);

#endif
