/* Passes clients' questions about the hosts' shapes to the daemons, and their answers back. The
 * manager learns each host's GPUs on the way. */
#ifndef RUNTIME_MANAGER_SURVEYS_H
#define RUNTIME_MANAGER_SURVEYS_H

#include "runtime/manager/state.h"

void surveys_serve(struct client *client);

/* Whether any client is waiting for its answer. */
bool surveys_are_open(const struct manager *manager);

/* Call it when a host is lost: with none left, no gather would ever come. */
void surveys_review(struct manager *manager);

#endif
