/* Passes clients' questions about the hosts' shapes to the daemons, and their answers back. The
 * manager learns each host's GPUs on the way. */
#ifndef RUNTIME_MANAGER_SURVEYS_H
#define RUNTIME_MANAGER_SURVEYS_H

#include "runtime/manager/state.h"

void surveys_serve(struct client *client);

/* Call it when a host is lost: with none left, no gather would ever come. */
void surveys_review(struct manager *manager);

#endif
