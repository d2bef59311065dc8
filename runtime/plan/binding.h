/* Which processors and GPUs each of a host's ranks may use, of those that this process was given.
 */
#ifndef RUNTIME_PLAN_BINDING_H
#define RUNTIME_PLAN_BINDING_H

#include <stdbool.h>
#include <stdint.h>

#include "help/help.h"
#include "runtime/hosts/topology.h"
#include "runtime/util/strv.h"

#define SHARED_GPUS_MAX 63U /* of a host's, that jobs can take: the bits of a number in JSON */

/* A job's part of a host that it shares with other jobs. The host's cores are spread evenly over
 * its slots, and the job's ranks are bound to the cores of its own. */
struct host_share {
    uint32_t host_slots;
    const uint32_t *slots; /* the job's, each below host_slots */
    uint32_t slot_count;
    uint64_t gpus; /* a bit for each of the host's that is the job's; 0 for all */
};

struct binding;
struct plan;

/* Works out the processors and GPUs of the ranks on the plan's host number `host`. `share` is NULL
 * if the job has the host to itself, and `environment` is the host's own. Without a request for
 * either, or for a report, it loads nothing and gives a NULL binding, which the calls below accept.
 */
bool binding_make(const struct plan *plan, uint32_t host, const struct host_share *share,
                  char *const *environment, struct binding **binding, struct help_report **error);

/* A rank's processors by the kernel's numbers, or NULL if it is not bound. */
const struct cpus *binding_cpus(const struct binding *binding, uint32_t local_rank);

/* Binds the calling process; 0 or an errno. It makes one system call and nothing else, so it suits
 * the time between fork or vfork and exec. */
int binding_apply(const struct binding *binding, uint32_t local_rank);

/* Appends the NAME=VALUE that give the rank its GPUs. */
void binding_add_variables(const struct binding *binding, uint32_t local_rank,
                           struct strv *variables);

/* The line of --report-bindings with its newline, for free(); NULL if none was asked for. */
char *binding_report(const struct binding *binding, uint32_t local_rank, uint32_t rank);

void binding_free(struct binding *binding);

#endif
