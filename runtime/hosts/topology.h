/* This host's processors and RDMA devices as plain arrays, from hwloc.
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
    LEVEL_NUMA,
    LEVEL_PACKAGE
};

#define CPUS_MAX 8192 /* the most that Linux can be built for */

/* For the CPU_*_S macros, with the size of this struct. */
struct cpus {
    cpu_set_t sets[CPUS_MAX / CPU_SETSIZE];
};

/* A hardware thread. */
struct processor {
    uint32_t cpu;                       /* the kernel's number */
    uint32_t within[LEVEL_PACKAGE + 1]; /* the number of what holds it, by level; 0 at LEVEL_NONE */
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
    bool is_this_host; /* false: processes cannot be bound to these processors */
};

/* Lists the processors in `allowed`; if that is NULL, those that this process may use. Finding
 * devices is slow, so it is done on request. Returns NULL, or why it failed. */
const char *topology_load(struct topology *topology, const struct cpus *allowed, bool with_devices);

void topology_clear(struct topology *topology);

#endif
