/* Events on their way to the program: the pointer that it keeps with their peer, and the credit
 * that a message holds until it is freed. */
#ifndef OOB_ENDPOINT_DELIVERY_H
#define OOB_ENDPOINT_DELIVERY_H

#include "oob/endpoint/state.h"

/* Drops the queue of events. Those that were taken live on. */
void delivery_close(oob_endpoint *endpoint);

/* An inbox_reader's deliver(). */
void delivery_add(void *connection, void *block, uint32_t tag, size_t size, bool is_urgent);

#endif
