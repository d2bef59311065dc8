/* Starts the worlds that a job's ranks have asked for, as with MPI_Comm_spawn. They never queue:
 * the parent holds slots while it waits, so two such jobs could wait for each other. */
#ifndef RUNTIME_MANAGER_SPAWN_H
#define RUNTIME_MANAGER_SPAWN_H

#include "runtime/manager/state.h"

/* Starts each of the job's pending spawns, or refuses it if the job is ending or has no worlds. */
void spawn_step(struct job *job);

#endif
