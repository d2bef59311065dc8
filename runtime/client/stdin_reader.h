/* Reads our standard input on request, or peeks at it, in a thread. */
#ifndef RUNTIME_CLIENT_STDIN_READER_H
#define RUNTIME_CLIENT_STDIN_READER_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#include <ev.h>

struct stdin_reader;

/* `size` is 0 at the end, or an errno negated. The bytes live until the next request. */
typedef void stdin_handler(void *context, const char *bytes, ssize_t size);

struct stdin_reader *stdin_reader_new(struct ev_loop *loop, stdin_handler *handler, void *context);

bool stdin_reader_can_peek(const struct stdin_reader *reader);

/* The handler is called once, from the loop. Make no other request or skip until then. A peek gives
 * at most PEEK_BYTES_MAX, and leaves them to be read again. */
void stdin_reader_request(struct stdin_reader *reader, bool peek);

/* Consumes that much of what was peeked at, without blocking. */
void stdin_reader_skip(struct stdin_reader *reader, size_t size);

/* A read that is blocked is left to its thread. Accepts NULL. */
void stdin_reader_free(struct stdin_reader *reader);

#endif
