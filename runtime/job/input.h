/* Reads oobrun's standard input and sends it down the tree, as the tree has room. An input lasts as
 * long as the process. */
#ifndef RUNTIME_JOB_INPUT_H
#define RUNTIME_JOB_INPUT_H

#include <ev.h>

#include "help/help.h"
#include "runtime/tree/tree.h"

struct input;

/* The report lives until the call returns. */
typedef void input_failed(void *context, int status, const struct help_report *report);

/* `target` is a host or TREE_BELOW. */
struct input *input_start(struct ev_loop *loop, struct tree *tree, int target, input_failed *failed,
                          void *context);

/* Sends no more. Accepts NULL. */
void input_stop(struct input *input);

#endif
