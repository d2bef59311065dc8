/* This host's processors, RDMA devices and GPUs as plain arrays, from hwloc.
 *
 * libhwloc is opened on first need: most jobs bind nothing, and linking it would slow the start of
 * every daemon. hwloc's own HWLOC_SYNTHETIC and HWLOC_XMLFILE put another machine in its place. */
#ifndef RUNTIME_HOSTS_TOPOLOGY_H
#define RUNTIME_HOSTS_TOPOLOGY_H

#include <sched.h>
#include <stdbool.h>
#include <stdint.h>

enum level {
    LEVEL_NONE,
    LEVEL_HWTHREAD,
    LEVEL_CORE,
    LEVEL_L1,
    LEVEL_L2,
    LEVEL_L3,
    LEVEL_NUMA,
    LEVEL_PACKAGE
};

#define LEVELS (LEVEL_PACKAGE + 1)
#define OBJECT_NONE UINT32_MAX /* for a cache that the host lacks */

/* In the order in which they are preferred on a host that has several. */
enum gpu_vendor {
    GPU_NVIDIA,
    GPU_AMD,
    GPU_INTEL
};

#define CPUS_MAX 8192 /* the most that Linux can be built for */

/* For the CPU_*_S macros, with the size of this struct. */
struct cpus {
    cpu_set_t sets[CPUS_MAX / CPU_SETSIZE];
};

/* A hardware thread. */
struct processor {
    uint32_t cpu;            /* the kernel's number */
    uint32_t within[LEVELS]; /* the number of what holds it, by level; 0 at LEVEL_NONE */
    uint32_t core_in_package;
    uint32_t thread_in_package;
};

struct topology_device {
    char *name;
    uint32_t near; /* how many of the topology's processors are local to it */
};

struct topology {
    struct processor *processors; /* at least one; neighbours are next to each other */
    uint32_t processor_count;
    struct topology_device *devices;
    uint32_t device_count;
    struct cpus *gpus; /* in the order of the bus: the processors near each */
    uint32_t gpu_count;
    enum gpu_vendor gpu_vendor;
    bool is_this_host; /* false: processes cannot be bound to these processors */
};

/* Lists the processors in `allowed`; if that is NULL, those that this process may use. Finding
 * devices is slow, so it is done on request. Returns NULL, or why it failed. */
const char *topology_load(struct topology *topology, const struct cpus *allowed, bool with_devices);

/* The whole machine with all its devices as hwloc's XML, for free(); or NULL. */
char *topology_export(void);

/* Whether the processor at `position` is the first of an object of that level. */
bool topology_starts(const struct topology *topology, uint32_t position, enum level level);
uint32_t topology_count(const struct topology *topology, enum level level);

void topology_clear(struct topology *topology);

#endif
