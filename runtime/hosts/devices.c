#include "runtime/hosts/devices.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/hosts/topology.h"
#include "runtime/util/memory.h"

static int is_device(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

/* A device that hwloc cannot place, as a software one, is near to nothing. */
static uint32_t nearness(const struct topology *topology, const struct dirent *entry)
{
    for (uint32_t i = 0; i < topology->device_count; i++) {
        if (strcmp(topology->devices[i].name, entry->d_name) == 0)
            return topology->devices[i].near;
    }
    return 0;
}

static int compare_devices(const void *left, const void *right, void *topology)
{
    const struct dirent *a = *(const struct dirent *const *)left;
    const struct dirent *b = *(const struct dirent *const *)right;
    int order = (int)nearness(topology, b) - (int)nearness(topology, a);

    return order ? order : strverscmp(a->d_name, b->d_name);
}

static char *order_entries(struct dirent **entries, size_t count, struct topology *topology)
{
    qsort_r(entries, count, sizeof(struct dirent *), compare_devices, topology);
    if (nearness(topology, entries[0]) == nearness(topology, entries[count - 1]))
        return NULL;

    char *list;
    size_t size;
    FILE *stream = memory_check(open_memstream(&list, &size));

    for (size_t i = 0; i < count; i++)
        fprintf(stream, "%s%s", i ? "," : "", entries[i]->d_name);
    memory_close(stream);
    return list;
}

char *devices_order(const char *folder, const struct cpus *allowed)
{
    struct dirent **entries = NULL;
    struct topology topology;
    char *list = NULL;
    int count = scandir(folder, &entries, is_device, NULL);

    /* The order is only a preference, so a host without a topology goes without. */
    if (count > 1 && !topology_load(&topology, allowed, true)) {
        list = order_entries(entries, (size_t)count, &topology);
        topology_clear(&topology);
    }

    for (int i = 0; i < count; i++)
        free(entries[i]);
    free(entries);
    return list;
}

char *devices_nearest_first(void)
{
    return devices_order("/sys/class/infiniband", NULL);
}
