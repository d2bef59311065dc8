/* The plan of a job: what runs, where, and in which surroundings. oobrun makes it from a request,
 * and every daemon gets a copy. */
#ifndef RUNTIME_PLAN_PLAN_H
#define RUNTIME_PLAN_PLAN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "help/help.h"
#include "runtime/hosts/hostlist.h"
#include "runtime/hosts/hostnames.h"
#include "runtime/plan/policy.h"
#include "runtime/plan/rankmap.h"
#include "runtime/plan/request.h"
#include "runtime/util/strv.h"

/* One program of the job. Its number is MPI_APPNUM, and its ranks are consecutive. */
struct app {
    struct strv arguments;    /* the program first, as typed */
    char *folder;             /* absolute */
    bool folder_given;        /* by -wdir; otherwise it is oobrun's own */
    char *path;               /* folders to search before the rank's PATH, or NULL */
    struct strv environment;  /* NAME=VALUE, over the plan's */
    bool forward_environment; /* false: its ranks go without the plan's `forwarded` */
    uint32_t first_rank;
    uint32_t ranks;
};

struct plan {
    struct hostlist hosts;  /* only those with ranks, in the order of their lowest rank */
    struct hostnames names; /* of the same hosts */
    struct rankmap map;
    struct app *apps;
    uint32_t app_count;
    struct strv forwarded;   /* oobrun's environment, less what belongs to its host */
    struct strv environment; /* NAME=VALUE from the command line, for every program */
    bool rank_variables;     /* also set RANK, WORLD_SIZE and their like */
    bool keeps_to_slots;     /* --nooversubscribe, which holds for what the ranks spawn too */
    struct binding_policy binding;
    char *user_list;           /* of LISTING_USER, or NULL */
    char *cpu_set;             /* the ranks stay inside these cores or threads; or NULL */
    struct strv host_bindings; /* none, or for each host what stands for --bind-to there, or "" */
    struct strv rank_cpus;     /* none, or for each rank its processors in a rank file */
    uint32_t universe_size;    /* the slots of `pool`, and at least the ranks */

    /* For the manager. Like `hosts`, these are not encoded. */
    struct hostlist pool;    /* all that the job may use, with or without ranks */
    uint32_t spare_count;    /* the last of the pool, which are kept idle */
    bool tied;               /* to these very hosts, whose names or shapes it depends on */
    uint32_t slots_per_rank; /* 1, unless a rank has several slots' cores */
    bool movable;            /* the plain deal by slot, which may be made again on any free slots */
    bool oversubscribe;      /* more ranks than slots were asked for in so many words */
    bool shapes_assumed;     /* the placement counts on other hosts being like this one */
};

/* The whole plan as bytes, for free(), and back: NULL if the bytes are not a valid plan. `hosts` is
 * left behind, so that a daemon's copy does not grow with the job. */
void *plan_encode(const struct plan *plan, size_t *size);
struct plan *plan_decode(const void *bytes, size_t size);

void plan_free(struct plan *plan);

#endif
