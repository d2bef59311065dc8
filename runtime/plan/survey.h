/* Most placements count only slots. Those that count processors, such as ppr:2:package, need each
 * host's shape before any rank is placed. */
#ifndef RUNTIME_PLAN_SURVEY_H
#define RUNTIME_PLAN_SURVEY_H

#include "runtime/plan/plan.h"

/* If the request needs them, fills in the shapes of the plan's pool and of each program's list. */
bool survey_hosts(struct plan *plan, const struct plan_request *request, struct hostlist **lists,
                  char *const *environment, struct help_report **error);

/* In an instance, a job that could never get its GPUs must not wait for them. */
bool survey_check_gpus(const struct plan *plan, const struct plan_request *request,
                       struct help_report **error);

/* How many slots stand for the processors of one rank of a finished plan. */
uint32_t survey_slots_per_rank(const struct plan *plan, const struct plan_request *request);

#endif
