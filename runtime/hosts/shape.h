/* How much a host has of what placement counts. Only the host itself can tell. */
#ifndef RUNTIME_HOSTS_SHAPE_H
#define RUNTIME_HOSTS_SHAPE_H

#include <stdbool.h>
#include <stdint.h>

#include "runtime/hosts/topology.h"

/* All zeros while it is not known. */
struct host_shape {
    uint16_t objects[LEVELS]; /* that this process may use; 1 at LEVEL_NONE */
    uint16_t gpus;
};

/* Measures this host. GPUs are slow to find, and count as 0 unless asked for. Returns NULL, or why
 * it failed. */
const char *host_shape_measure(struct host_shape *shape, bool with_gpus, char *const *environment);

#endif
