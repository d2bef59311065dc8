/* The settings that Open MPI needs beyond PMIx itself. */
#ifndef RUNTIME_WIREUP_PMIX_OPEN_MPI_H
#define RUNTIME_WIREUP_PMIX_OPEN_MPI_H

#include "runtime/wireup/pmi_job.h"

/* Adds variables that the user's own may override. `shared_folder` is this host's folder for
 * shared memory. */
void open_mpi_add_defaults(struct strv *defaults, const struct pmi_job *job,
                           const char *shared_folder);

/* Open MPI hands all its settings on to the children that it spawns. This tells whether a
 * NAME=VALUE among them holds only for the parent's job or host. */
bool open_mpi_is_of_parent(const char *variable);

/* Whether the job's ranks outnumber the processors. */
bool open_mpi_is_oversubscribed(const struct pmi_job *job);

/* What Omni-Path tells the packets of a family from others' by, for free(). It is no secret. */
char *open_mpi_fabric_id(const struct pmi_job *job);

#endif
