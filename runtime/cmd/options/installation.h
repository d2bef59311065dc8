/* Where the Open MPI that a job's programs use keeps its system-wide files. Nothing of it is run
 * or loaded: `ompi_info` would take as long as a small job, and may not be installed. */
#ifndef RUNTIME_CMD_OPTIONS_INSTALLATION_H
#define RUNTIME_CMD_OPTIONS_INSTALLATION_H

#include "runtime/cmd/options/table.h"

#define OPEN_MPI_PARAMETERS "openmpi-mca-params.conf"
#define PRRTE_PARAMETERS "prte-mca-params.conf"

/* Each one's sysconfdir, for free(), or NULL. */
struct installation {
    char *open_mpi;
    char *prrte;
};

struct installation installation_find(const struct option_use *use);

#endif
