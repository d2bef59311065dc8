/* The daemons that one node launches: a window on starts under way, a deadline for each, one retry
 * of a dropped connection, and the reason when one fails. Failures go to tree_give_up(), and only
 * ever from the loop. */
#ifndef RUNTIME_BOOTSTRAP_SPAWNER_H
#define RUNTIME_BOOTSTRAP_SPAWNER_H

#include <stdbool.h>

#include <ev.h>

#include "runtime/bootstrap/bootstrap_info.h"
#include "runtime/bootstrap/launch_config.h"
#include "runtime/bootstrap/transport.h"

struct spawner;

/* The last three are borrowed, and first read by spawner_go(). */
struct spawner *spawner_new(struct ev_loop *loop, struct tree *tree,
                            const struct launch_config *config, const struct bootstrap_info *info,
                            struct transport *transport);

/* Queues a host; spawner_go() begins with those that are queued, and later ones follow. */
void spawner_add(struct spawner *spawner, int number, const struct tree_host *host);
void spawner_go(struct spawner *spawner);

/* The host's number if this is the daemon that is awaited there, which it can be once; else -1. */
int spawner_admit(struct spawner *spawner, const char *name, int attempt);

/* Lets go of the agents of lost hosts. */
void spawner_abandon(struct spawner *spawner, struct span hosts);

bool spawner_owns(struct spawner *spawner, pid_t process);

/* Cuts every lifeline and starts no more. */
void spawner_release(struct spawner *spawner);

/* After spawner_release(): as node_stop() has it. */
void spawner_await(struct spawner *spawner, double timeout_s, void (*ended)(void *context),
                   void *context);

void spawner_free(struct spawner *spawner);

#endif
