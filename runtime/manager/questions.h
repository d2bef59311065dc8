/* What `oob ps` and `oob stacks` ask of a world's hosts.
 *
 * The answers are gathered up the tree. A job often hangs because a host is frozen, which holds a
 * gather up; so when that is slow, each host is asked for its own part. */
#ifndef RUNTIME_MANAGER_QUESTIONS_H
#define RUNTIME_MANAGER_QUESTIONS_H

#include "runtime/manager/state.h"

/* Takes the answers on the world's channel. */
void questions_serve(struct world *world);

/* `what` is MESSAGE_PROCESSES or MESSAGE_STACKS. The client gets one MESSAGE_FINDINGS. */
void questions_ask(struct world *world, struct client *client, const char *what);

/* Gives the time at which to call it again, or 0. */
double questions_step(struct world *world, double now_s);

/* The world is ending: answers each question with what has come. */
void questions_end(struct world *world);

#endif
