#include "runtime/hosts/topology.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include <hwloc.h>

#include "runtime/util/memory.h"
#include "runtime/util/number.h"

#define PCI_CLASS_DISPLAY 0x03
#define PCI_CLASS_ACCELERATOR 0x12

#define HWLOC_LIBRARY "libhwloc.so.15"
_Static_assert(HWLOC_API_VERSION >> 16 == 2, HWLOC_LIBRARY " is the library of hwloc 2");

/* hwloc's inline helpers call the library directly, so only these can be used. */
#define HWLOC_CALLS(CALL)              \
    CALL(topology_init)                \
    CALL(topology_set_io_types_filter) \
    CALL(topology_set_components)      \
    CALL(topology_export_xmlbuffer)    \
    CALL(free_xmlbuffer)               \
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
    struct processor first_of_package = {0};

    for (hwloc_obj_t unit = first_of_type(machine, HWLOC_OBJ_PU); unit; unit = unit->next_cousin) {
        struct processor processor = {
            .cpu = unit->os_index,
            .within[LEVEL_HWTHREAD] = unit->logical_index,
            .within[LEVEL_CORE] = ancestor_number(unit, HWLOC_OBJ_CORE, unit->logical_index),
            .within[LEVEL_L1] = ancestor_number(unit, HWLOC_OBJ_L1CACHE, OBJECT_NONE),
            .within[LEVEL_L2] = ancestor_number(unit, HWLOC_OBJ_L2CACHE, OBJECT_NONE),
            .within[LEVEL_L3] = ancestor_number(unit, HWLOC_OBJ_L3CACHE, OBJECT_NONE),
            .within[LEVEL_NUMA] = numa_number(unit),
            .within[LEVEL_PACKAGE] = ancestor_number(unit, HWLOC_OBJ_PACKAGE, 0),
        };

        if (processor.within[LEVEL_PACKAGE] != first_of_package.within[LEVEL_PACKAGE])
            first_of_package = processor;
        processor.core_in_package =
            processor.within[LEVEL_CORE] - first_of_package.within[LEVEL_CORE];
        processor.thread_in_package = unit->logical_index - first_of_package.within[LEVEL_HWTHREAD];

        if (allowed && !CPU_ISSET_S(unit->os_index, sizeof *allowed, allowed->sets))
            continue;
        topology->processors =
            memory_grow(topology->processors, topology->processor_count, sizeof processor);
        topology->processors[topology->processor_count++] = processor;
    }
}

static struct cpus processors_near(const struct topology *topology, hwloc_obj_t device)
{
    struct cpus cpus = {0};

    while (!device->cpuset)
        device = device->parent;
    for (uint32_t i = 0; i < topology->processor_count; i++) {
        if (hwloc.bitmap_isset(device->cpuset, topology->processors[i].cpu))
            CPU_SET_S(topology->processors[i].cpu, sizeof cpus, cpus.sets);
    }
    return cpus;
}

static bool is_gpu_of(hwloc_obj_t device, enum gpu_vendor vendor)
{
    static const struct {
        unsigned short pci_vendor;
        const char *name; /* of hwloc's own objects, as in cuda0 */
    } vendors[] = {[GPU_NVIDIA] = {0x10de, "cuda"},
                   [GPU_AMD] = {0x1002, "rsmi"},
                   [GPU_INTEL] = {0x8086, "ze"}};

    if (device->type == HWLOC_OBJ_OS_DEVICE)
        return device->name && !strchr(device->name, '.') &&
               strncmp(device->name, vendors[vendor].name, strlen(vendors[vendor].name)) == 0;

    unsigned kind = device->attr->pcidev.class_id >> 8;

    return device->attr->pcidev.vendor_id == vendors[vendor].pci_vendor &&
           (kind == PCI_CLASS_DISPLAY || (kind == PCI_CLASS_ACCELERATOR && vendor == GPU_AMD));
}

static uint64_t bus_order(hwloc_obj_t device)
{
    if (device->type == HWLOC_OBJ_OS_DEVICE)
        return strtoul(device->name + strcspn(device->name, DIGITS), NULL, 10);

    const struct hwloc_pcidev_attr_s *pci = &device->attr->pcidev;

    return (uint64_t)pci->domain << 24 | (uint64_t)pci->bus << 16 | (uint64_t)pci->dev << 8 |
           pci->func;
}

static int compare_gpus(const void *left, const void *right)
{
    uint64_t a = bus_order(*(const hwloc_obj_t *)left);
    uint64_t b = bus_order(*(const hwloc_obj_t *)right);

    return (a > b) - (a < b);
}

/* Lists the GPUs of the first vendor that has any among the objects of that type. */
static void list_gpus(struct topology *topology, hwloc_topology_t machine, hwloc_obj_type_t type)
{
    hwloc_obj_t *found = NULL;
    uint32_t count = 0;

    for (enum gpu_vendor vendor = GPU_NVIDIA; count == 0 && vendor <= GPU_INTEL; vendor++) {
        for (hwloc_obj_t device = first_of_type(machine, type); device;
             device = device->next_cousin) {
            if (is_gpu_of(device, vendor)) {
                found = memory_grow(found, count, sizeof(hwloc_obj_t));
                found[count++] = device;
                topology->gpu_vendor = vendor;
            }
        }
    }
    if (count == 0)
        return;

    qsort(found, count, sizeof(hwloc_obj_t), compare_gpus);
    topology->gpus = memory_new(count, sizeof *topology->gpus);
    for (; topology->gpu_count < count; topology->gpu_count++)
        topology->gpus[topology->gpu_count] = processors_near(topology, found[topology->gpu_count]);
    free(found);
}

static void list_devices(struct topology *topology, hwloc_topology_t machine)
{
    hwloc_obj_t object = first_of_type(machine, HWLOC_OBJ_OS_DEVICE);

    for (; object; object = object->next_cousin) {
        if (object->attr->osdev.type != HWLOC_OBJ_OSDEV_OPENFABRICS || !object->name)
            continue;

        struct cpus near = processors_near(topology, object);
        struct topology_device device = {memory_copy(object->name),
                                         (uint32_t)CPU_COUNT_S(sizeof near, near.sets)};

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
    list_gpus(topology, machine, HWLOC_OBJ_PCI_DEVICE);
    if (topology->gpu_count == 0)
        list_gpus(topology, machine, HWLOC_OBJ_OS_DEVICE);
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

/* The component "gl" connects to X servers, and can hang there. MPI has no use for displays. */
char *topology_export(void)
{
    hwloc_topology_t machine;
    char *buffer;
    char *xml = NULL;
    int size;

    if (!open_hwloc() || hwloc.topology_init(&machine) != 0)
        return NULL;

    (void)hwloc.topology_set_components(machine, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "gl");
    if (hwloc.topology_set_io_types_filter(machine, HWLOC_TYPE_FILTER_KEEP_ALL) == 0 &&
        hwloc.topology_load(machine) == 0 &&
        hwloc.topology_export_xmlbuffer(machine, &buffer, &size, 0) == 0) {
        xml = memory_copy(buffer);
        hwloc.free_xmlbuffer(machine, buffer);
    }
    hwloc.topology_destroy(machine);
    return xml;
}

bool topology_starts(const struct topology *topology, uint32_t position, enum level level)
{
    const struct processor *processor = &topology->processors[position];

    return position == 0 || processor->within[level] != processor[-1].within[level];
}

uint32_t topology_count(const struct topology *topology, enum level level)
{
    uint32_t count = 0;

    for (uint32_t i = 0; i < topology->processor_count; i++)
        count += topology->processors[i].within[level] != OBJECT_NONE &&
                 topology_starts(topology, i, level);
    return count;
}

void topology_clear(struct topology *topology)
{
    for (uint32_t i = 0; i < topology->device_count; i++)
        free(topology->devices[i].name);
    free(topology->devices);
    free(topology->gpus);
    free(topology->processors);
    *topology = (struct topology){0};
}
