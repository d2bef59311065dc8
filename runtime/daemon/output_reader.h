/* Reads what a host's ranks write, and sends it to the client as the channel has room. */
#ifndef RUNTIME_DAEMON_OUTPUT_READER_H
#define RUNTIME_DAEMON_OUTPUT_READER_H

#include <stdbool.h>
#include <stdint.h>

#include <ev.h>

#include "runtime/daemon/holders.h"
#include "runtime/messages/stdio.h"

struct output_reader;

/* `emptied` is called whenever the last open source has ended. */
struct output_reader *output_reader_new(struct ev_loop *loop, struct channel *channel,
                                        void (*emptied)(void *context), void *context);

/* Takes that source's descriptor, which is a pipe's or a pseudo-terminal's. */
void output_reader_add(struct output_reader *reader, int number, int descriptor);

bool output_reader_is_empty(const struct output_reader *reader);

/* Bytes read so far. */
uint64_t output_reader_progress(const struct output_reader *reader);

/* Whether the channel has lacked room since the last call. */
bool output_reader_was_blocked(struct output_reader *reader);

/* Looks for the processes that keep the sources open. */
void output_reader_find_holders(const struct output_reader *reader, struct holders *holders);

/* Ends each source once what is in it now has been read. */
void output_reader_cut(struct output_reader *reader);

void output_reader_free(struct output_reader *reader);

#endif
