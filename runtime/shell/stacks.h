/* Takes the stacks of a job's ranks on this host, which stand still meanwhile.
 *
 * The shell does this itself, and no helper, because Yama lets only an ancestor trace a process. */
#ifndef RUNTIME_SHELL_STACKS_H
#define RUNTIME_SHELL_STACKS_H

#include <stdio.h>

#include "runtime/shell/ranks.h"

/* Writes a line for each rank, as messages/stacks.h has them. */
void stacks_take(FILE *stream, const struct ranks *ranks, json_int_t first_rank, const char *host);

#endif
