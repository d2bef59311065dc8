/* A queue of bytes that a thread writes out, so that a blocked reader never blocks oobrun's loop.
 * A sink lasts as long as the process. */
#ifndef RUNTIME_CLIENT_SINK_H
#define RUNTIME_CLIENT_SINK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <ev.h>

struct sink;

/* `changed` is called from the loop when the sink has room again or has failed, and when it has
 * become empty after sink_is_empty() said that it was not. */
struct sink *sink_new(struct ev_loop *loop, int descriptor, void (*changed)(void *), void *context);

/* Queues `size` bytes for the sink's descriptor, or for the end of the file at `path` if that is
 * not NULL. A full sink still takes them; one that has failed drops them. */
void sink_write(struct sink *sink, const char *path, const void *data, size_t size);

bool sink_is_full(struct sink *sink);
bool sink_is_empty(struct sink *sink);

/* Bytes written so far. */
uint64_t sink_progress(struct sink *sink);

/* 0, or the errno of the write that failed, and its path. */
int sink_error(struct sink *sink, const char **path);

#endif
