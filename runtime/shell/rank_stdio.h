/* Opens the pipes or terminals between a rank and its daemon. */
#ifndef RUNTIME_SHELL_RANK_STDIO_H
#define RUNTIME_SHELL_RANK_STDIO_H

#include <stdbool.h>
#include <stdint.h>

#include "runtime/messages/stdio.h"
#include "runtime/shell/linkage.h"

#define STANDARD_DESCRIPTORS 3

/* All are closed on exec. Both arrays go by the descriptor's number in the rank. */
struct rank_stdio {
    int rank_ends[STANDARD_DESCRIPTORS];
    int daemon_ends[STANDARD_DESCRIPTORS]; /* -1 where there is none */
    bool controlling; /* after setsid(), the rank takes descriptor 0 as its controlling terminal */
};

/* False with errno, and nothing left open. */
bool rank_stdio_open(struct rank_stdio *stdio, const struct stdio_settings *settings, uint32_t rank,
                     const struct rank_program *program);

/* Closes both arrays, once the rank has started and the daemon has its copies. */
void rank_stdio_close(struct rank_stdio *stdio);

#endif
