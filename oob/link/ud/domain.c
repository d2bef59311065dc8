#include "oob/link/ud/domain.h"

#include <stdlib.h>

struct ud_domain *ud_domain_open(struct ibv_device *device, struct ud_failure *failure)
{
    struct ud_domain *domain = calloc(1, sizeof(*domain));

    if (!domain) {
        ud_fail(failure, "calloc", ENOMEM);
        return NULL;
    }

    atomic_init(&domain->references, 1);
    domain->context = ibv_open_device(device);
    if (domain->context)
        domain->pd = ibv_alloc_pd(domain->context);
    if (domain->pd)
        return domain;

    ud_fail(failure, domain->context ? "ibv_alloc_pd" : "ibv_open_device", errno);
    ud_domain_release(domain);
    return NULL;
}

struct ud_domain *ud_domain_hold(struct ud_domain *domain)
{
    atomic_fetch_add(&domain->references, 1);
    return domain;
}

void ud_domain_release(struct ud_domain *domain)
{
    if (atomic_fetch_sub(&domain->references, 1) > 1)
        return;

    if (domain->pd)
        ibv_dealloc_pd(domain->pd);
    if (domain->context)
        ibv_close_device(domain->context);
    free(domain);
}
