#include "oob/link/ud/regions.h"

#include <utlist.h>

#include "oob/link/ud/memory.h"

static uintptr_t end_of(const struct link_region *region)
{
    return (uintptr_t)region->data + region->size;
}

/* How many regions start at or before `address`. */
static size_t count_from_start(const struct ud_regions *regions, const void *address)
{
    size_t low = 0;
    size_t high = regions->count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if ((uintptr_t)regions->index[middle].region->data <= (uintptr_t)address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void update_furthest(struct ud_regions *regions, size_t from)
{
    struct ud_region_entry *index = regions->index;

    for (size_t i = from; i < regions->count; i++) {
        bool is_passed = i > 0 && end_of(index[i - 1].furthest) > end_of(index[i].region);

        index[i].furthest = is_passed ? index[i - 1].furthest : index[i].region;
    }
}

struct link_region *ud_regions_find(const struct ud_regions *regions, const uint8_t *address)
{
    size_t count = count_from_start(regions, address);
    struct link_region *region = count > 0 ? regions->index[count - 1].furthest : NULL;

    return region && end_of(region) > (uintptr_t)address ? region : NULL;
}

struct ibv_mr *ud_region_register(struct link_region *region, struct ud_device *device)
{
    struct ibv_mr **mr = &region->registrations[device->index];

    if (!*mr)
        *mr = ud_pin(device->common, device->domain->pd, region->data, region->size);
    return *mr;
}

static void deregister(struct ud_regions *regions, struct link_region *region, size_t device_index)
{
    if (region->registrations[device_index])
        ud_unpin(regions->common, region->registrations[device_index]);
    region->registrations[device_index] = NULL;
}

void ud_region_release(struct ud_regions *regions, struct link_region *region)
{
    if (--region->references > 0)
        return;

    for (size_t i = 0; i < UD_DEVICES_MAX; i++)
        deregister(regions, region, i);
    DL_DELETE(regions->all, region);
    free(region);
}

int ud_regions_add(struct ud_regions *regions, struct ud_device *device, const void *data,
                   size_t size, struct link_region **added, struct help_report **report)
{
    struct ud_region_entry *index =
        reallocarray(regions->index, regions->count + 1, sizeof(*index));
    if (index)
        regions->index = index;

    struct link_region *region = index ? malloc(sizeof(*region)) : NULL;
    if (!region) {
        *report = help_report("out-of-memory", NULL);
        return ENOMEM;
    }

    *region = (struct link_region){.data = data, .size = size, .references = 1};
    if (device && size > 0 && !ud_region_register(region, device)) {
        int error = errno ? errno : EIO;

        free(region);
        *report = ud_pin_report(regions->common, device->domain->pd, size, error,
                                "The buffer is not registered; it can still be sent.");
        return error;
    }

    size_t place = count_from_start(regions, data);
    memmove(&index[place + 1], &index[place], (regions->count++ - place) * sizeof(*index));
    index[place].region = region;
    update_furthest(regions, place);

    DL_APPEND(regions->all, region);
    *added = region;
    return 0;
}

void ud_regions_drop(struct ud_regions *regions, struct link_region *region)
{
    struct ud_region_entry *index = regions->index;
    size_t place = count_from_start(regions, region->data) - 1;

    while (index[place].region != region)
        place--;
    memmove(&index[place], &index[place + 1], (--regions->count - place) * sizeof(*index));
    update_furthest(regions, place);

    ud_region_release(regions, region);
}

void ud_regions_leave(struct ud_regions *regions, const struct ud_device *device)
{
    struct link_region *region;

    DL_FOREACH (regions->all, region)
        deregister(regions, region, device->index);
}

void ud_regions_close(struct ud_regions *regions)
{
    for (size_t i = 0; i < regions->count; i++)
        ud_region_release(regions, regions->index[i].region);
    free(regions->index);
}
