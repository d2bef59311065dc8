/* Answers a plan's questions about its hosts, by asking an instance's daemons. */
#ifndef RUNTIME_CMD_SURVEYOR_H
#define RUNTIME_CMD_SURVEYOR_H

#include "runtime/cmd/instance.h"
#include "runtime/plan/planner.h"

/* Set the first three, and keep it until the plan is made. */
struct surveyor {
    struct instance *instance; /* if it is none yet, a survey may start it, for one job */
    struct ev_loop *loop;
    struct options *options;

    int status; /* to exit with if the survey has failed the plan; otherwise 0 */
};

/* Makes plan_make() ask, for the options' request. */
void surveyor_offer(struct surveyor *surveyor);

#endif
