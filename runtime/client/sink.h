/* A queue of bytes that a thread writes out, so that a blocked reader never blocks the loop. */
#ifndef RUNTIME_CLIENT_SINK_H
#define RUNTIME_CLIENT_SINK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <ev.h>

#include "help/help.h"
#include "runtime/client/spool.h"

struct sink;

/* `changed` is called from the loop when the sink has room again or has failed, and when it has
 * become empty after sink_is_empty() said that it was not. */
struct sink *sink_new(struct ev_loop *loop, int descriptor, void (*changed)(void *), void *context);

/* Queues all of `bytes`, which is left empty, for the sink's descriptor; or for the end of the file
 * at `path` if that is not NULL. A full sink still takes them; one that has failed drops them. */
void sink_write(struct sink *sink, const char *path, struct spool *bytes);

bool sink_is_full(struct sink *sink);
bool sink_is_empty(struct sink *sink);

/* Blocks until it is empty. Only for a sink of files, which have no reader to wait for. */
void sink_flush(struct sink *sink);

/* Bytes written so far, and queued so far. */
uint64_t sink_progress(struct sink *sink);
uint64_t sink_queued(const struct sink *sink);

/* 0; or, once after a write has failed, the exit status for that. *report is then set, to NULL for
 * a closed pipe. */
int sink_take_failure(struct sink *sink, struct help_report **report);

/* Drops what is unwritten. A write that is blocked is left to its thread. Accepts NULL. */
void sink_free(struct sink *sink);

/* Whether our standard output and error are one file, which then needs a single sink. */
bool sink_streams_are_one(void);

#endif
