/* The way to the PMIx server, for Open MPI. The jobs of a shell share one.
 *
 * Loading and starting libpmix costs more than all the rest of a shell, and most jobs never use it.
 * So the ranks are given the address of a plain listening socket, and the library is started behind
 * that when the first of them connects. */
#ifndef RUNTIME_WIREUP_PMIX_HOST_H
#define RUNTIME_WIREUP_PMIX_HOST_H

#include "runtime/wireup/pmix/service.h"

struct pmix_host;

/* Takes its name from `first`, which must still be added. `library` is as in the settings. NULL
 * with a report. */
struct pmix_host *pmix_host_new(struct ev_loop *loop, const struct pmi_job *first,
                                const char *library, struct help_report **error);
void pmix_host_free(struct pmix_host *host);

struct pmix_service *pmix_host_service(const struct pmix_host *host);
bool pmix_host_was_used(const struct pmix_host *host);

void pmix_host_add(struct pmix_host *host, struct pmi_job *job);
void pmix_host_remove(struct pmix_host *host, struct pmi_job *job);

/* Adds the variables that lead a rank to this host. */
void pmix_host_prepare_rank(const struct pmix_host *host, struct pmi_job *job, uint32_t rank,
                            struct wireup_rank *prepared);

#endif
