/* Channels between a process on the overlay and one beside it: the root and a client, or a daemon
 * and a shell.
 *
 * The process on the overlay opens a channel for each job and joins it to the job's own with
 * ipc_relay(). The other process then uses it as if it were on the overlay itself. */
#ifndef RUNTIME_IPC_IPC_H
#define RUNTIME_IPC_IPC_H

#include <ev.h>

#include "runtime/overlay/channel.h"

/* As a target and as a source: the process at the other end of the socket. */
#define CHANNEL_PEER (-100)

struct ipc;

/* Any of these, and any handler, may free the ipc. */
struct ipc_events {
    /* Beside the overlay only; NULL on it. The channel is freed when `closed` returns. */
    void (*opened)(void *context, struct channel *channel);
    void (*closed)(void *context, struct channel *channel);

    /* The other process has gone, or has sent a malformed message. Free the ipc. */
    void (*ended)(void *context);

    void *context;
};

/* Takes over a connected Unix stream socket. */
struct ipc *ipc_new(struct ev_loop *loop, int socket, const struct ipc_events *events);

/* Frees its channels too, without a call to `closed`. Accepts NULL. */
void ipc_free(struct ipc *ipc);

/* Writes what the socket takes, without waiting for the loop. True if nothing is left. */
bool ipc_flush(struct ipc *ipc);

/* The channel for what concerns no one job. It lasts as long as the ipc. */
struct channel *ipc_channel(struct ipc *ipc);

/* Opens a channel, for channel_close(), which stands in for `overlay` at the other end: it gets the
 * kinds that `overlay` has no handler for, and what it sends goes on unless that is for
 * CHANNEL_PEER. Close it before `overlay`. */
struct channel *ipc_relay(struct ipc *ipc, struct channel *overlay);

/* Whether a relay has passed on bulk data since the last call, or is holding some up. */
bool ipc_relay_is_busy(struct channel *channel);

/* Sends to CHANNEL_PEER with up to three descriptors, which it takes over. */
void ipc_send_descriptors(struct channel *channel, const struct message *message,
                          const int *descriptors, size_t count);

/* In that message's handler: takes over one of them. -1 if this process had no room for it. */
int ipc_take_descriptor(size_t index);

#endif
