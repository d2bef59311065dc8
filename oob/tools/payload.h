/* Test payloads that cost nothing to make and one memcmp() to verify.
 *
 * Each is a window on one endless pattern, at an offset that follows from its sequence number. So
 * one constant buffer serves all messages in flight, and the receiver needs only one period. */
#ifndef OOB_TOOLS_PAYLOAD_H
#define OOB_TOOLS_PAYLOAD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A prime, so that no packet size maps the pattern onto itself; small enough to stay in cache. */
#define PAYLOAD_PERIOD_BYTES ((size_t)16381)

/* A buffer of `largest` + PAYLOAD_PERIOD_BYTES bytes, for free(); NULL without memory. */
unsigned char *payload_source_new(size_t largest);

const unsigned char *payload_of(const unsigned char *source, uint32_t sequence);

bool payload_is_intact(const void *data, size_t size, uint32_t sequence);

#endif
