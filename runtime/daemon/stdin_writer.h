/* Writes the client's standard input to those of a host's ranks that get it, at the slowest one's
 * pace, and tells the client how much of the peeked input they have read. */
#ifndef RUNTIME_DAEMON_STDIN_WRITER_H
#define RUNTIME_DAEMON_STDIN_WRITER_H

#include <stdint.h>

#include <ev.h>

#include "runtime/messages/stdio.h"

struct stdin_writer;

struct stdin_writer *stdin_writer_new(struct ev_loop *loop, struct channel *channel,
                                      const struct stdio_settings *settings);

/* Takes the descriptor, which is a pipe's, or with --pty a pseudo-terminal's. */
void stdin_writer_add(struct stdin_writer *writer, uint32_t rank, int descriptor);

/* No more ranks will be added. Input is kept until then. */
void stdin_writer_seal(struct stdin_writer *writer);

/* A rank has ended. What it left running must not hold up the other ranks' input. */
void stdin_writer_close(struct stdin_writer *writer, uint32_t rank);

void stdin_writer_free(struct stdin_writer *writer);

#endif
