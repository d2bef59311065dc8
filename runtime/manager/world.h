/* One world's life on its hosts: its start, what they say of it, and its release. */
#ifndef RUNTIME_MANAGER_WORLD_H
#define RUNTIME_MANAGER_WORLD_H

#include "runtime/manager/state.h"

/* Starts a world on slots that are taken, and takes over the allocation. With `spawn`, which it
 * answers, it takes over the plan too. */
void world_start(struct job *job, struct plan *plan, const struct allocation *allocation,
                 struct wireup_spawn *spawn);

/* All the daemons that the instance began with have joined or are lost. */
void world_hear_ready(struct world *world);

/* Does nothing if the world has no rank on that host of the instance. */
void world_lose_host(struct world *world, int host, const struct loss *loss);

/* Tells the hosts to clean up once all its ranks have ended. True when nothing of it is left. */
bool world_step(struct world *world);

/* Closes its channels, and frees its slots. */
void world_free(struct world *world);

#endif
