/* Which of a rank's processes is the program that the user means, behind any wrapper scripts. */
#ifndef RUNTIME_SHELL_REAL_PROGRAM_H
#define RUNTIME_SHELL_REAL_PROGRAM_H

#include <sys/types.h>

/* One that has loaded MPI, if any has. Otherwise the busiest of those that have only wrappers above
 * them. A wrapper is a shell, or any process that is waiting for its children. */
pid_t real_program_of(pid_t rank);

#endif
