/* Deals one program's ranks to its hosts, going on from where the earlier programs stopped.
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
    bool by_node;
};

/* Adds the ranks to the plan's map and its app, and the hosts that got any to the plan's hosts. */
bool placement_add(struct plan *plan, const struct hostlist *hosts,
                   const struct placement *placement, struct help_report **error);

#endif
