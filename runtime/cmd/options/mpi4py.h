/* Whether a command runs Python with mpi4py, which loads its MPI library too late for the program's
 * linkage to show it. */
#ifndef RUNTIME_CMD_OPTIONS_MPI4PY_H
#define RUNTIME_CMD_OPTIONS_MPI4PY_H

#include <stdbool.h>

#include "runtime/shell/linkage.h"

/* True for `python -m mpi4py`, and for a script or a `-c` text that imports mpi4py itself. Wrappers
 * may stand before the interpreter. */
bool mpi4py_is_used(const struct rank_program *program);

#endif
