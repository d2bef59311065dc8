/* Processors that a user lists by number. These calls return what is wrong, or NULL. Given no
 * topology, they check only how the text is written. */
#ifndef RUNTIME_PLAN_CPULIST_H
#define RUNTIME_PLAN_CPULIST_H

#include <stdint.h>

#include "runtime/hosts/topology.h"

/* mpirun's form, in hwloc's logical numbers of the `unit`: "0-3,6", or by package "0:0-1;1:*".
 * "S1:C0" is "1:0", and "S0,1" is those packages. Adds the processors to `cpus`. */
const char *cpulist_logical(const char *text, const struct topology *topology, enum level unit,
                            struct cpus *cpus);

/* The same form without packages, of which it adds only the unit at `position`, counting round. */
const char *cpulist_ordered(const char *text, uint32_t position, const struct topology *topology,
                            enum level unit, struct cpus *cpus);

/* Hydra's form, in the kernel's numbers, with a comma between ranks: "0+2,4-6,1". Adds the
 * processors of the item at `position`, counting round. */
const char *cpulist_user(const char *text, uint32_t position, const struct topology *topology,
                         struct cpus *cpus);

#endif
