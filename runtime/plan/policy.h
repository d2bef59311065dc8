/* How a host's ranks are given processors and GPUs: what was asked for, and the words for it. */
#ifndef RUNTIME_PLAN_POLICY_H
#define RUNTIME_PLAN_POLICY_H

#include <stdbool.h>
#include <stdint.h>

#include "runtime/hosts/topology.h"

/* A binding by number, whose text cpulist.h reads. */
enum listing {
    LISTING_NONE,
    LISTING_USER,   /* -bind-to user:LIST */
    LISTING_KERNEL, /* -bind-to rr: each processor in the kernel's order */
    LISTING_SET,    /* every rank may use the whole CPU set */
    LISTING_ORDERED /* each rank takes the next of the CPU set */
};

#define BIND_COUNT_AUTO CPUS_MAX /* as many as there are for each of the host's ranks */

/* All zeros binds nothing. */
struct binding_policy {
    enum level map_by; /* what a host's ranks are dealt to in turn; LEVEL_NONE: as bind_to */
    enum level bind_to;
    enum level rank_by;        /* local ranks go round these objects; LEVEL_NONE: as dealt */
    bool rank_fill;            /* they fill each of those objects before the next */
    uint32_t ranks_per_object; /* ppr: that many go to a map_by object before the next; or 0 */
    uint32_t cpus_per_rank;    /* cores or threads; 0 if not asked for */
    bool threads;              /* threads are counted in place of cores */

    /* Hydra's OBJECT:N: that many objects count as one. 0 if not given. */
    uint32_t map_count;
    uint32_t bind_count;

    enum listing listing;
    bool implied; /* nobody asked to bind, so more ranks than processors are left unbound */
    bool report;
    uint32_t gpus_per_rank;
};

/* Reads a level's name as any launcher writes it. "none" and the whole machine are LEVEL_NONE. */
bool policy_read_level(const char *word, enum level *level);

/* The plural, for reports: "L3 caches". */
const char *policy_level_name(enum level level);

/* Reads what --bind-to takes. *user_list is set to the LIST inside "user:LIST". Returns what is
 * wrong, or NULL. */
const char *policy_read_binding(struct binding_policy *policy, const char *text,
                                const char **user_list);

/* LEVEL_CORE or LEVEL_HWTHREAD: what counts as one processor. */
enum level policy_unit(const struct binding_policy *policy);

#endif
