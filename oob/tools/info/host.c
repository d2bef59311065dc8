#include "oob/tools/info/host.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include <hwloc.h>
#include <hwloc/openfabrics-verbs.h>
#include <infiniband/verbs.h>

#include "oob/tools/command.h"
#include "oob/tools/document.h"

static void set_bitmap(json_t *object, const char *key, hwloc_const_bitmap_t bitmap)
{
    char *text = NULL;

    command_need(hwloc_bitmap_list_asprintf(&text, bitmap) < 0 ? NULL : text);
    document_set(object, key, json_string(text));
    free(text);
}

static void add_locality(json_t *object, hwloc_topology_t topology, struct ibv_device *device)
{
    hwloc_cpuset_t cpus = command_need(hwloc_bitmap_alloc());
    hwloc_nodeset_t nodes = command_need(hwloc_bitmap_alloc());

    if (hwloc_ibv_get_device_cpuset(topology, device, cpus) == 0 &&
        hwloc_cpuset_to_nodeset(topology, cpus, nodes) == 0) {
        set_bitmap(object, "cpus", cpus);
        set_bitmap(object, "numa_nodes", nodes);
    }
    hwloc_bitmap_free(nodes);
    hwloc_bitmap_free(cpus);
}

static void add_limits(json_t *object, struct ibv_device *device)
{
    struct ibv_device_attr limits;
    struct ibv_context *context = ibv_open_device(device);

    if (!context) {
        document_set(object, "error", document_string(strerror(errno)));
        return;
    }

    int failure = ibv_query_device(context, &limits);
    ibv_close_device(context);
    if (failure) {
        document_set(object, "error", document_string(strerror(failure)));
        return;
    }

    document_set(object, "firmware", document_string(limits.fw_ver));
    document_set(object, "ports", json_integer(limits.phys_port_cnt));
    document_set(object, "max_qp_wr", json_integer(limits.max_qp_wr));
    document_set(object, "max_sge", json_integer(limits.max_sge));
    document_set(object, "max_ah", json_integer(limits.max_ah));
    document_set(object, "max_mr", json_integer(limits.max_mr));
    document_set(object, "max_srq", json_integer(limits.max_srq));
}

/* NULL if hwloc cannot make sense of this host. */
static hwloc_topology_t load_topology(void)
{
    hwloc_topology_t topology;

    if (hwloc_topology_init(&topology) != 0)
        return NULL;

    /* A device's place is worth showing even outside the cpuset that we run in. */
    hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
    if (hwloc_topology_load(topology) != 0) {
        hwloc_topology_destroy(topology);
        return NULL;
    }
    return topology;
}

json_t *host_devices(void)
{
    json_t *devices = command_need(json_array());
    struct ibv_device **list = ibv_get_device_list(NULL);
    hwloc_topology_t topology = list && *list ? load_topology() : NULL;

    for (struct ibv_device **device = list; device && *device; device++) {
        json_t *object = json_object();

        document_set(object, "name", document_string(ibv_get_device_name(*device)));
        add_limits(object, *device);
        if (topology)
            add_locality(object, topology, *device);
        document_append(devices, object);
    }

    if (topology)
        hwloc_topology_destroy(topology);
    if (list)
        ibv_free_device_list(list);
    return devices;
}

static json_t *limit_value(rlim_t limit)
{
    return limit == RLIM_INFINITY ? json_null() : json_integer((json_int_t)limit);
}

json_t *host_locked_memory(void)
{
    struct rlimit limit = {0};

    getrlimit(RLIMIT_MEMLOCK, &limit);
    return json_pack("{s:o, s:o}", "soft", limit_value(limit.rlim_cur), "hard",
                     limit_value(limit.rlim_max));
}
