/* host.h for a build without libpmix. */
#include "runtime/wireup/pmix/host.h"

struct pmix_host *pmix_host_new(struct service *service, struct help_report **error)
{
    *error = help_report("pmix-not-built", HELP_ARGS("host", service_host(service)));
    return NULL;
}

/* There is never a host to call the rest with. */

void pmix_host_prepare_rank(const struct pmix_host *host, uint32_t rank,
                            struct wireup_rank *prepared)
{
    (void)host;
    (void)rank;
    (void)prepared;
}

void pmix_host_catch_up(struct pmix_host *host)
{
    (void)host;
}

void pmix_host_free(struct pmix_host *host)
{
    (void)host;
}
