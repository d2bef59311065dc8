/* The PMIx server, for Open MPI: this daemon as the host of libpmix's server library.
 *
 * Loading and starting libpmix costs more than all the rest of a daemon, and most jobs never use
 * it. So the ranks are given the address of a plain listening socket, and the library is started
 * behind that when the first of them connects. A process has at most one host. */
#ifndef RUNTIME_WIREUP_PMIX_HOST_H
#define RUNTIME_WIREUP_PMIX_HOST_H

#include <stdint.h>

#include "runtime/wireup/service.h"

struct pmix_host;

/* NULL with a report. */
struct pmix_host *pmix_host_new(struct service *service, struct help_report **error);

/* Adds the variables that lead a rank to this host. */
void pmix_host_prepare_rank(const struct pmix_host *host, uint32_t rank,
                            struct wireup_rank *prepared);

/* Acts at once on what libpmix has passed up, such as a rank's finalize or abort. */
void pmix_host_catch_up(struct pmix_host *host);

void pmix_host_free(struct pmix_host *host);

#endif
