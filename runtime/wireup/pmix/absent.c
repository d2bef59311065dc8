/* service.h for a build without libpmix. The ranks are still led to it, since Open MPI would
 * otherwise run each of them as a job of one. */
#include "runtime/wireup/pmix/service.h"

#include <stdlib.h>

#include "runtime/util/memory.h"

struct pmix_service {
    const char *host;
};

struct pmix_service *pmix_service_new(const struct pmix_service_settings *settings)
{
    struct pmix_service *service = memory_new(1, sizeof *service);
    service->host = settings->host;
    return service;
}

void pmix_service_free(struct pmix_service *service)
{
    free(service);
}

uint16_t pmix_service_start(struct pmix_service *service, struct help_report **error)
{
    *error = help_report("pmix-not-built", HELP_ARGS("host", service->host));
    return 0;
}

/* No rank ever gets through, so there is nothing to keep track of. */

void pmix_service_add(struct pmix_service *service, struct pmi_job *job)
{
    (void)service, (void)job;
}

void pmix_service_admit(struct pmix_service *service, struct pmi_job *job)
{
    (void)service, (void)job;
}

void pmix_service_remove(struct pmix_service *service, struct pmi_job *job)
{
    (void)service, (void)job;
}

void pmix_service_rank_exited(struct pmix_service *service, struct pmi_job *job, uint32_t rank)
{
    (void)service, (void)job, (void)rank;
}

void pmix_service_report_dead(struct pmix_service *service, const struct pmi_job *job,
                              const json_t *jobs, const char *name, const struct rankset *ranks)
{
    (void)service, (void)job, (void)jobs, (void)name, (void)ranks;
}
