#include "runtime/hosts/shape.h"

#include "runtime/hosts/gpus.h"

const char *host_shape_measure(struct host_shape *shape, bool with_gpus, char *const *environment)
{
    struct topology topology;
    const char *problem = topology_load(&topology, NULL, with_gpus);

    *shape = (struct host_shape){0};
    if (problem)
        return problem;

    for (enum level level = LEVEL_NONE; level < LEVELS; level++)
        shape->objects[level] = (uint16_t)topology_count(&topology, level);
    if (with_gpus) {
        struct gpus gpus;

        gpus_find(&gpus, &topology, environment);
        shape->gpus = (uint16_t)gpus.count;
        gpus_clear(&gpus);
    }
    topology_clear(&topology);
    return NULL;
}
