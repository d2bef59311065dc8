/* Answers MESSAGE_INSPECT: what a job's ranks on this host are doing. */
#ifndef RUNTIME_SHELL_INSPECT_H
#define RUNTIME_SHELL_INSPECT_H

#include "runtime/shell/ranks.h"

/* Gives this host's part of the gather that the message asks for. False if it is malformed. */
bool inspect_ranks(const struct ranks *ranks, struct channel *channel,
                   const struct message *message);

#endif
