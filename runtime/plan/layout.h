/* The arithmetic of binding: deals a topology's processors to a host's ranks.
 *
 * The unit is the core, or the hardware thread if the policy names that level. Ranks go to the
 * objects of the map_by level in turn, and take the next free units there. A rank's share is then
 * widened to whole objects of the bind_to level. When no object has room, the deal starts over.
 * With Hydra's counts, as in core:3, a rank takes the next objects instead, going round. */
#ifndef RUNTIME_PLAN_LAYOUT_H
#define RUNTIME_PLAN_LAYOUT_H

#include <stdint.h>

#include "help/help.h"
#include "runtime/hosts/topology.h"
#include "runtime/plan/policy.h"

/* The processors of each of `count` ranks, for free(). NULL with a report if the ranks ask for what
 * the host lacks. */
struct cpus *layout_ranks(const struct topology *topology, const struct binding_policy *policy,
                          uint32_t count, const char *host, struct help_report **error);

#endif
