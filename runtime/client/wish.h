/* How far the manager may move a plan among an instance's hosts and slots. */
#ifndef RUNTIME_CLIENT_WISH_H
#define RUNTIME_CLIENT_WISH_H

#include "runtime/messages/session.h"
#include "runtime/plan/plan.h"

/* Where the plan may run, for job_wish_clear(). It serves for any plan with the same hosts and
 * placement. Add to `avoided` the hosts that the job should keep away from. */
void wish_for_plan(struct hostlist *instance, struct plan *plan, struct job_wish *wish);

#endif
