/* The host's topology as hwloc's XML, which spares each rank of an MPI job finding it: that is half
 * of what MPI_Init costs. The first shell that needs it finds it, and the daemon keeps it for the
 * later ones. */
#ifndef RUNTIME_WIREUP_SHARED_TOPOLOGY_H
#define RUNTIME_WIREUP_SHARED_TOPOLOGY_H

#include "runtime/wireup/pmi_job.h"

/* Takes a copy of what the daemon has kept. */
void shared_topology_adopt(const char *xml);

/* NULL if the job's ranks must find their own. */
const char *shared_topology_xml(const struct pmi_job *job);

/* The path of a new file that holds it, among the job's temporary ones, for free(); or NULL. */
char *shared_topology_write(const struct pmi_job *job);

#endif
