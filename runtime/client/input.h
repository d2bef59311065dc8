/* Reads our standard input and sends it to the ranks, as their channel has room.
 *
 * Of a file, a pipe or a socket, nothing is consumed until a rank reads some: the first part is
 * only peeked at. A terminal cannot be peeked at, and is read as its lines come. */
#ifndef RUNTIME_CLIENT_INPUT_H
#define RUNTIME_CLIENT_INPUT_H

#include <stdbool.h>

#include <ev.h>

#include "help/help.h"
#include "runtime/messages/stdio.h"

struct input;

struct input_events {
    void (*failed)(void *context, int error);
    void (*typed)(void *context); /* a person has given some */
    void (*kept)(void *context);  /* some has gone into a spool, for later attempts */
    void *context;
};

struct input *input_new(struct ev_loop *loop, const struct stdio_settings *settings,
                        const struct input_events *events);

/* `target` is a host or CHANNEL_ALL. With `restartable` set, each channel gets the input from its
 * start, unless it is typed. */
void input_attach(struct input *input, struct channel *channel, int target);

/* Sends no more. */
void input_detach(struct input *input);

/* Whether all there is has been sent, and more may come. */
bool input_is_awaited(const struct input *input);

/* Consumes what ranks have read of the peeked part. Accepts NULL. */
void input_free(struct input *input);

#endif
