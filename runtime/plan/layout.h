/* The arithmetic of binding: deals a topology's processors to a host's ranks.
 *
 * The unit is the core, or the hardware thread if the request names that level. Ranks go to the
 * objects of the map_by level in turn, and take the next free units there. A rank's share is then
 * widened to whole objects of the bind_to level. When no object has room, the deal starts over. */
#ifndef RUNTIME_PLAN_LAYOUT_H
#define RUNTIME_PLAN_LAYOUT_H

#include <stdbool.h>
#include <stdint.h>

#include "help/help.h"
#include "runtime/hosts/topology.h"
#include "runtime/plan/binding.h"

/* The processors of each of `count` ranks, for free(). NULL with a report if one rank asks for more
 * than there is. */
struct cpus *layout_ranks(const struct topology *topology, const struct binding_request *request,
                          uint32_t count, const char *host, struct help_report **error);

#endif
