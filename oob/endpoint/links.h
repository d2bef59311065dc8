/* An endpoint's links: opening them, what they may ask of it, and the addresses that they give it.
 */
#ifndef OOB_ENDPOINT_LINKS_H
#define OOB_ENDPOINT_LINKS_H

#include "oob/endpoint/state.h"

/* After a failure too, links_close() is due. */
int links_open(oob_endpoint *endpoint, oob_error **error);
void links_close(oob_endpoint *endpoint);

/* Takes up the links' present addresses, and tells the peers if those have changed. */
void links_refresh(oob_endpoint *endpoint);

/* Has the links look for changes that come without an event, unless they just did. */
void links_recheck(oob_endpoint *endpoint);

/* A protocol's describe_routes(). */
void links_describe(struct protocol *protocol, struct wire_frame *frame, size_t capacity);

#endif
