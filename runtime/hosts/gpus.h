/* The GPUs that a host or its scheduler gave us, and the vendors' variables that name them. */
#ifndef RUNTIME_HOSTS_GPUS_H
#define RUNTIME_HOSTS_GPUS_H

#include <stdint.h>

#include "runtime/hosts/topology.h"
#include "runtime/util/strv.h"

/* A GPU is known by its position in this list. */
struct gpus {
    uint32_t count;
    const char *source;        /* for reports: the variable that listed them, or NULL */
    const struct cpus **local; /* for each: the processors near it, or NULL if that is not known */

    /* Private. */
    enum gpu_vendor vendor;
    struct strv lists[5]; /* by variable; empty if it is not one to set */
};

/* Takes them from the *_VISIBLE_DEVICES of `environment`, or else from the topology, which was
 * loaded with its devices and must outlive the list. */
void gpus_find(struct gpus *gpus, const struct topology *topology, char *const *environment);

/* Appends the NAME=VALUE that make just those positions visible. */
void gpus_select(const struct gpus *gpus, const uint32_t *positions, uint32_t count,
                 struct strv *variables);

/* Whether a NAME=VALUE is one of the vendors' variables. */
bool gpus_is_variable(const char *variable);

void gpus_clear(struct gpus *gpus);

#endif
