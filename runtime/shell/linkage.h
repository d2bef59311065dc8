/* Which libraries a program will load, as far as its files tell without running it. */
#ifndef RUNTIME_SHELL_LINKAGE_H
#define RUNTIME_SHELL_LINKAGE_H

#include <stdbool.h>

#include "runtime/util/strv.h"

/* What is about to be run. */
struct rank_program {
    const char *path;
    char *const *arguments;
    const char *folder;
    struct strv *environment; /* the rank's whole one, which may be added to */
};

/* Whether the program is linked with Open MPI, itself or through its libraries. For a script or a
 * known wrapper, such as `env` or `numactl`, the programs among its arguments count, and so do
 * those that a shell script names outright. */
bool linkage_has_open_mpi(const struct rank_program *program);

/* The path of one of that Open MPI's libraries, for free(). NULL if this host has none for it. */
char *linkage_find_open_mpi(const struct rank_program *program);

#endif
