/* Which processors each of a host's ranks may use, inside the set that this process was given. */
#ifndef RUNTIME_PLAN_BINDING_H
#define RUNTIME_PLAN_BINDING_H

#include <stdbool.h>
#include <stdint.h>

#include "help/help.h"
#include "runtime/hosts/topology.h"

struct binding_request {
    enum level map_by; /* what a host's ranks are dealt to in turn; LEVEL_NONE: as bind_to */
    enum level bind_to;
    uint32_t cpus_per_rank; /* cores, or threads with LEVEL_HWTHREAD; 0 if not asked for */
    bool report;
};

struct binding;

/* Works out the processors of `local_size` ranks. Without a request to bind or to report, it loads
 * nothing and gives a NULL binding, which the calls below accept. `host` is for reports. */
bool binding_make(const struct binding_request *request, const char *host, uint32_t local_size,
                  struct binding **binding, struct help_report **error);

/* Binds the calling process; 0 or an errno. It makes one system call and nothing else, so it suits
 * the time between fork or vfork and exec. */
int binding_apply(const struct binding *binding, uint32_t local_rank);

/* The line of --report-bindings with its newline, for free(); NULL if none was asked for. */
char *binding_report(const struct binding *binding, uint32_t local_rank, uint32_t rank);

void binding_free(struct binding *binding);

#endif
