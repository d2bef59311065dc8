/* Deals each program's ranks to its hosts, going on from where the earlier programs stopped.
 *
 * By slot, each host in turn takes its slots; by node, one rank, while it has a free slot. When all
 * are full the deal goes round again, past any host that has reached its max_slots. */
#ifndef RUNTIME_PLAN_PLACEMENT_H
#define RUNTIME_PLAN_PLACEMENT_H

#include <stdbool.h>
#include <stdint.h>

#include "help/help.h"
#include "runtime/plan/plan.h"

struct placement {
    uint32_t app;
    uint32_t ranks;          /* 0: one for every slot */
    uint32_t ranks_per_host; /* in place of each host's slots, unless 0 */
    bool in_turns;           /* the list's turns are followed, where it has any */
};

/* Zero it, then set `plan` and `request`. */
struct placer {
    struct plan *plan;
    const struct plan_request *request;

    /* Private. A deal is kept for the next program with the same list, so that a program costs no
     * more than its ranks. */
    struct kept_deal *deals;
};

/* Adds the ranks to the plan's map and its app, and the hosts that got any to the plan's hosts. The
 * list must not change or move until placer_clear(). If the request counts processors, the list's
 * hosts must have their shapes. */
bool placer_add(struct placer *placer, const struct hostlist *hosts,
                const struct placement *placement, struct help_report **error);

void placer_clear(struct placer *placer);

#endif
