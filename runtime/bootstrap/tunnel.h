/* The overlay's frames on a pair of pipes: a daemon's standard input and output, which ssh carries.
 *
 * A login script and its background processes write to the same output. So frames travel in records
 * that a pipe takes whole, each opens with a mark, and what lies between records is skipped. ssh
 * does the encrypting. SIGPIPE must be ignored or blocked. */
#ifndef RUNTIME_BOOTSTRAP_TUNNEL_H
#define RUNTIME_BOOTSTRAP_TUNNEL_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/uio.h>

#include <ev.h>

#include "runtime/overlay/loss.h"

struct tunnel;

/* All are called from the loop, and may free the tunnel. */
struct tunnel_events {
    void (*frame)(void *context, uint32_t tag, const void *data, size_t size);
    void (*writable)(void *context);
    void (*answered)(void *context); /* a ping */

    /* After this, or after tunnel_hang_up(), only `input_ended` can come. */
    void (*ended)(void *context, enum loss_reason reason, const char *cause);
    void (*input_ended)(void *context);
};

/* The descriptors stay the caller's. Nothing is written until one of the two ends sends. */
struct tunnel *tunnel_new(struct ev_loop *loop, int input, int output,
                          const struct tunnel_events *events, void *context);

/* Copies a frame. False if it must wait for `writable`. */
bool tunnel_send(struct tunnel *tunnel, uint32_t tag, const struct iovec *parts, size_t count);

void tunnel_ping(struct tunnel *tunnel);

/* Ends the tunnel after so long a silence; never, unless `timeout_ms` is positive. */
void tunnel_watch(struct tunnel *tunnel, int timeout_ms);

/* Waits a limited time for the pipe to take what is queued. */
void tunnel_flush(struct tunnel *tunnel, int timeout_ms);

/* Tells the other end, if it has ever been written to and the pipe has room. */
void tunnel_hang_up(struct tunnel *tunnel);

void tunnel_free(struct tunnel *tunnel);

#endif
