/* What the manager does with each message from a client. */
#ifndef RUNTIME_MANAGER_REQUESTS_H
#define RUNTIME_MANAGER_REQUESTS_H

#include "runtime/manager/state.h"

/* Sets the handlers on the client's channel. */
void requests_serve(struct client *client);

/* As manager_cancel(). */
void requests_cancel_all(struct manager *manager, int number);

#endif
