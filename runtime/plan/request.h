/* What the user asked to be run, before any host list is read. */
#ifndef RUNTIME_PLAN_REQUEST_H
#define RUNTIME_PLAN_REQUEST_H

#include <stdbool.h>
#include <stdint.h>

#include "help/help.h"
#include "runtime/hosts/hostlist.h"
#include "runtime/plan/policy.h"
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
    bool per_turn; /* as in Hydra, a host that is named again gets ranks_per_host again */
    struct strv host_lists;
    struct strv host_files;
    bool in_turns; /* as in Hydra, a host that is named again has another turn */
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

/* How many ranks a host gets before the next host has its turn. */
enum spread {
    SPREAD_BY_SLOT,
    SPREAD_BY_NODE,  /* one */
    SPREAD_BY_OBJECT /* one for each of its objects of a level */
};

/* Fills in the shape of each host, by asking it. GPUs are counted unless `gpu_variables` is NULL;
 * it holds the NAME=VALUE for the ranks that name GPUs. False with a report. */
typedef bool host_surveyor(void *context, struct hostlist *hosts, const struct strv *gpu_variables,
                           struct help_report **error);

struct plan_request {
    /* The hosts of the instance that the job is for, or NULL. They are the default list, and -H
     * and -f pick among them. */
    struct hostlist *instance;

    /* Called at most once, and only if the placement counts processors. If it is NULL, every host
     * is taken to be like this one. */
    host_surveyor *survey;
    void *survey_context;

    struct app_request all; /* hosts, ranks a host and environment, under each program's own */
    struct app_request *apps;
    uint32_t app_count;

    const char *default_host_file; /* for programs that name no hosts */
    const char *system_host_file;  /* likewise, but only outside an allocation */
    bool default_in_turns;
    struct strv excluded; /* lists of hosts that get no ranks */
    bool no_local;        /* nor does this host */
    uint32_t spares;      /* nor do so many at the end of the list, unless another is lost */

    enum spread map_spread;  /* decides how many ranks each host gets */
    enum spread rank_spread; /* decides which */
    bool sequential;         /* each mention of a host is one rank */
    const char *rank_file;
    enum oversubscription oversubscribe;

    struct binding_policy binding;
    const char *user_list; /* of LISTING_USER */
    const char *cpu_set;   /* the ranks stay inside these cores or threads */

    struct strv withheld; /* NAME or PREFIX*, not forwarded */
    bool rank_variables;
};

#endif
