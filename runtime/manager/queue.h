/* Which queued jobs start: first come, first served, with backfill that starves no one. */
#ifndef RUNTIME_MANAGER_QUEUE_H
#define RUNTIME_MANAGER_QUEUE_H

#include "runtime/manager/state.h"

/* Nobody says how long a job will run, so a waiting one is passed by this many later ones at most.
 * From then on, the slots that come free on its hosts are kept for it. */
#define OVERTAKES_MAX 8

void queue_step(struct manager *manager);

#endif
