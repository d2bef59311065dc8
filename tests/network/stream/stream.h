/* A stream of messages in which any loss, repeat, reordering or damage shows, for tests of faults.
 *
 *     stream receive [SENDERS [PAUSE-MICROSECONDS]]     prints its address, then a summary
 *     stream send ADDRESS [COUNT]                       without a count, until SIGUSR1
 *
 * Options come from OOB_* variables. A message's tag is its number, from which its size and bytes
 * follow. The last has the tag STREAM_END and holds the count. Either side exits with 1 at the
 * first thing that is wrong. */
#ifndef TESTS_NETWORK_STREAM_STREAM_H
#define TESTS_NETWORK_STREAM_STREAM_H

#include <oob.h>

#define STREAM_END UINT32_MAX

/* The message of this number, which stays valid and unchanged. */
struct iovec stream_message(uint32_t number);

/* Waits up to `timeout_ms` for an event, and returns NULL if none came. Notices are printed. */
oob_event *stream_next_event(oob_endpoint *endpoint, int timeout_ms);

/* Exits unless the status is OOB_OK. `error` may be NULL. */
void stream_check(int status, const oob_error *error);

void stream_send(oob_endpoint *endpoint, const char *address, uint32_t count);
void stream_receive(oob_endpoint *endpoint, size_t sender_count, unsigned pause_us);

#endif
