#include "runtime/hosts/topology.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include <hwloc.h>

#include "runtime/util/memory.h"

#define HWLOC_LIBRARY "libhwloc.so.15"
_Static_assert(HWLOC_API_VERSION >> 16 == 2, HWLOC_LIBRARY " is the library of hwloc 2");

/* hwloc's inline helpers call the library directly, so only these can be used. */
#define HWLOC_CALLS(CALL)              \
    CALL(topology_init)                \
    CALL(topology_set_io_types_filter) \
    CALL(topology_load)                \
    CALL(topology_is_thissystem)       \
    CALL(topology_destroy)             \
    CALL(get_type_depth)               \
    CALL(get_obj_by_depth)             \
    CALL(bitmap_isset)

static struct {
#define DECLARE(name) __typeof__(hwloc_##name) *name; // NOLINT(bugprone-macro-parentheses)
    HWLOC_CALLS(DECLARE)
} hwloc;

static bool open_hwloc(void)
{
    void *library = dlopen(HWLOC_LIBRARY, RTLD_LAZY);
    bool found = library != NULL;

#define LOOK_UP(name) found = found && (hwloc.name = dlsym(library, "hwloc_" #name));
    HWLOC_CALLS(LOOK_UP)
    return found;
}

static hwloc_obj_t first_of_type(hwloc_topology_t machine, hwloc_obj_type_t type)
{
    return hwloc.get_obj_by_depth(machine, hwloc.get_type_depth(machine, type), 0);
}

static uint32_t ancestor_number(hwloc_obj_t object, hwloc_obj_type_t type, uint32_t otherwise)
{
    while (object && object->type != type)
        object = object->parent;
    return object ? object->logical_index : otherwise;
}

/* Memory hangs beside the tree of processors; the nearest is that of the lowest ancestor. */
static uint32_t numa_number(hwloc_obj_t object)
{
    while (object && !object->memory_first_child)
        object = object->parent;
    while (object && object->memory_first_child)
        object = object->memory_first_child;
    return object ? object->logical_index : 0;
}

static void list_processors(struct topology *topology, hwloc_topology_t machine,
                            const struct cpus *allowed)
{
    for (hwloc_obj_t unit = first_of_type(machine, HWLOC_OBJ_PU); unit; unit = unit->next_cousin) {
        if (allowed && !CPU_ISSET_S(unit->os_index, sizeof *allowed, allowed->sets))
            continue;

        topology->processors = memory_grow(topology->processors, topology->processor_count,
                                           sizeof *topology->processors);
        topology->processors[topology->processor_count++] = (struct processor){
            .cpu = unit->os_index,
            .within[LEVEL_HWTHREAD] = unit->logical_index,
            .within[LEVEL_CORE] = ancestor_number(unit, HWLOC_OBJ_CORE, unit->logical_index),
            .within[LEVEL_NUMA] = numa_number(unit),
            .within[LEVEL_PACKAGE] = ancestor_number(unit, HWLOC_OBJ_PACKAGE, 0),
        };
    }
}

static void list_devices(struct topology *topology, hwloc_topology_t machine)
{
    hwloc_obj_t object = first_of_type(machine, HWLOC_OBJ_OS_DEVICE);

    for (; object; object = object->next_cousin) {
        if (object->attr->osdev.type != HWLOC_OBJ_OSDEV_OPENFABRICS || !object->name)
            continue;

        struct topology_device device = {.name = memory_copy(object->name)};
        hwloc_obj_t place = object;

        while (!place->cpuset)
            place = place->parent;
        for (uint32_t i = 0; i < topology->processor_count; i++)
            device.near += hwloc.bitmap_isset(place->cpuset, topology->processors[i].cpu) != 0;

        topology->devices = memory_grow(topology->devices, topology->device_count, sizeof device);
        topology->devices[topology->device_count++] = device;
    }
}

static const char *read_machine(struct topology *topology, hwloc_topology_t machine,
                                const struct cpus *allowed, bool with_devices)
{
    struct cpus own;

    if (with_devices &&
        hwloc.topology_set_io_types_filter(machine, HWLOC_TYPE_FILTER_KEEP_IMPORTANT))
        return strerror(errno);
    if (hwloc.topology_load(machine) != 0)
        return strerror(errno);

    topology->is_this_host = hwloc.topology_is_thissystem(machine);
    if (!allowed && topology->is_this_host) {
        if (sched_getaffinity(0, sizeof own, own.sets) != 0)
            return strerror(errno);
        allowed = &own;
    }

    list_processors(topology, machine, allowed);
    if (topology->processor_count == 0)
        return "it shows none of the processors that this process may use";

    list_devices(topology, machine);
    return NULL;
}

const char *topology_load(struct topology *topology, const struct cpus *allowed, bool with_devices)
{
    hwloc_topology_t machine;

    *topology = (struct topology){0};
    if (!open_hwloc())
        return dlerror();
    if (hwloc.topology_init(&machine) != 0)
        return strerror(errno);

    const char *problem = read_machine(topology, machine, allowed, with_devices);

    hwloc.topology_destroy(machine);
    return problem;
}

void topology_clear(struct topology *topology)
{
    for (uint32_t i = 0; i < topology->device_count; i++)
        free(topology->devices[i].name);
    free(topology->devices);
    free(topology->processors);
    *topology = (struct topology){0};
}
