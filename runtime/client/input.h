/* Reads oobrun's standard input and sends it down the tree, as the tree has room. An input lasts as
 * long as the process. */
#ifndef RUNTIME_CLIENT_INPUT_H
#define RUNTIME_CLIENT_INPUT_H

#include <ev.h>

#include "help/help.h"
#include "runtime/overlay/channel.h"

struct input;

/* The report lives until the call returns. */
typedef void input_failed(void *context, int status, const struct help_report *report);

/* `target` is a host or CHANNEL_ALL. */
struct input *input_start(struct ev_loop *loop, struct channel *channel, int target,
                          input_failed *failed, void *context);

/* Sends no more. Accepts NULL. */
void input_stop(struct input *input);

#endif
