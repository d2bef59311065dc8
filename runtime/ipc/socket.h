/* Frames, and the descriptors that go with them, on a Unix stream socket that never blocks. What is
 * written in one turn of the loop leaves together. */
#ifndef RUNTIME_IPC_SOCKET_H
#define RUNTIME_IPC_SOCKET_H

#include <ev.h>

#include "runtime/ipc/frame.h"

struct ipc_socket;

/* Either may free the socket. */
struct ipc_socket_events {
    /* Takes over the frame's descriptors; one that could not be received is -1. False if the frame
     * is malformed, which ends the socket. */
    bool (*received)(void *context, const struct frame *frame);

    /* The last call: the other end has closed, or has sent nonsense. */
    void (*ended)(void *context);

    void *context;
};

/* Takes over the descriptor. */
struct ipc_socket *ipc_socket_new(struct ev_loop *loop, int descriptor,
                                  const struct ipc_socket_events *events);

/* Fills in the header's sizes, copies the message, and takes over its head's reference and the
 * header's number of descriptors. */
void ipc_socket_write(struct ipc_socket *socket, struct frame_header header,
                      const struct message *message, const int *descriptors);

/* Writes what the socket takes now. True if nothing is left. */
bool ipc_socket_flush(struct ipc_socket *socket);

/* Flushes first. */
void ipc_socket_free(struct ipc_socket *socket);

#endif
