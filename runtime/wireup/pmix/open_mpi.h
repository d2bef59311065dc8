/* The settings that Open MPI needs beyond PMIx itself. */
#ifndef RUNTIME_WIREUP_PMIX_OPEN_MPI_H
#define RUNTIME_WIREUP_PMIX_OPEN_MPI_H

#include "runtime/wireup/service.h"

/* Adds variables that the user's own may override. `shared_folder` is this host's folder for
 * shared memory. */
void open_mpi_add_defaults(struct strv *defaults, const struct service *service,
                           const char *shared_folder);

#endif
