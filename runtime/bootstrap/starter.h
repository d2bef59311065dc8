/* The daemons that one node launches: a window on starts under way, a deadline for each, one retry
 * of a dropped connection, and the reason when one fails. Failures go to tree_give_up(), and only
 * ever from the loop. */
#ifndef RUNTIME_BOOTSTRAP_STARTER_H
#define RUNTIME_BOOTSTRAP_STARTER_H

#include <stdbool.h>

#include <ev.h>

#include "runtime/bootstrap/recipe.h"
#include "runtime/bootstrap/ticket.h"
#include "runtime/overlay/transport.h"

struct starter;

/* The recipe and the ticket are borrowed, and first read by starter_go(). */
struct starter *starter_new(struct ev_loop *loop, struct tree *tree, const struct recipe *recipe,
                            const struct ticket *ticket);

/* Queues a host; starter_go() begins with those that are queued. */
void starter_add(struct starter *starter, int number, const struct tree_host *host);
void starter_go(struct starter *starter);

/* The host's number if this is the daemon that is awaited there, which it can be once; else -1. */
int starter_admit(struct starter *starter, const char *name, int attempt);

/* Lets go of the launchers of lost hosts. */
void starter_abandon(struct starter *starter, struct span hosts);

/* After this process was stopped: begins anew the starts under way, whose daemons may have given up
 * waiting for an answer. Those of an srun cannot be, since it has others that have joined. */
void starter_restart(struct starter *starter);

bool starter_owns(struct starter *starter, pid_t process);

/* Cuts every lifeline and starts no more. */
void starter_release(struct starter *starter);

/* After starter_release(): as node_stop() has it. */
void starter_await(struct starter *starter, double patience_s, void (*ended)(void *context),
                   void *context);

void starter_free(struct starter *starter);

#endif
