/* An open device and its protection domain. They are counted, because a worker may still be inside
 * ibv_create_ah() when the link gives the device up. */
#ifndef OOB_LINK_UD_DOMAIN_H
#define OOB_LINK_UD_DOMAIN_H

#include <infiniband/verbs.h>
#include <stdatomic.h>

#include "oob/link/ud/common.h"

struct ud_domain {
    struct ibv_context *context;
    struct ibv_pd *pd;
    atomic_uint references;
};

struct ud_domain *ud_domain_open(struct ibv_device *device, struct ud_failure *failure);
struct ud_domain *ud_domain_hold(struct ud_domain *domain);

/* On any thread. */
void ud_domain_release(struct ud_domain *domain);

#endif
