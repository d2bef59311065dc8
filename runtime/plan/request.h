/* What the user asked to be run, before any host list is read. */
#ifndef RUNTIME_PLAN_REQUEST_H
#define RUNTIME_PLAN_REQUEST_H

#include <stdbool.h>
#include <stdint.h>

#include "runtime/hosts/hostlist.h"
#include "runtime/plan/binding.h"
#include "runtime/util/strv.h"

/* Of oobrun's environment. */
enum forwarding {
    FORWARD_UNSAID,
    FORWARD_ALL,
    FORWARD_LISTED
};

/* What can be said of one program, or of all. Zero and NULL mean that nothing was said. */
struct app_request {
    struct strv arguments;
    uint32_t ranks;
    uint32_t ranks_per_host;
    struct strv host_lists;
    struct strv host_files;
    const char *folder;
    const char *path;
    struct strv environment; /* NAME=VALUE; or NAME or PREFIX*, to pass on oobrun's own */
    enum forwarding forwarding;
    struct strv listed; /* NAME or PREFIX*, forwarded in any case */
};

enum oversubscription {
    OVERSUBSCRIBE_UNSAID,
    OVERSUBSCRIBE_ASKED,
    OVERSUBSCRIBE_REFUSED /* a host's slots are also its limit */
};

struct plan_request {
    /* The hosts of the instance that the job is for, or NULL. They are the default list, and -H
     * and -f pick among them. */
    struct hostlist *instance;

    struct app_request all; /* hosts, ranks a host and environment, under each program's own */
    struct app_request *apps;
    uint32_t app_count;
    bool by_node; /* deal one rank to each host in turn */
    enum oversubscription oversubscribe;
    bool rank_variables;
    struct binding_request binding;
};

#endif
