/* The buffers that the user registered. Each is registered with a device at its first use there,
 * which is also how it comes back after the device was reopened. */
#ifndef OOB_LINK_UD_REGIONS_H
#define OOB_LINK_UD_REGIONS_H

#include "oob/link/ud/device.h"

struct link_region {
    const uint8_t *data;
    size_t size;
    size_t references; /* the user's, and one for each window */
    struct ibv_mr *registrations[UD_DEVICES_MAX];

    struct link_region *prev, *next;
};

struct ud_regions {
    struct ud_common *common;
    struct link_region *all; /* also those that only windows keep alive */

    /* The user's, by address. They may overlap. */
    struct ud_region_entry {
        struct link_region *region;
        struct link_region *furthest; /* of this and all before it, the one that ends last */
    } * index;
    size_t count;
};

/* Only once no window is left. */
void ud_regions_close(struct ud_regions *regions);

/* Registers with `device` at once, unless that is NULL. Returns 0, or an errno with a report. */
int ud_regions_add(struct ud_regions *regions, struct ud_device *device, const void *data,
                   size_t size, struct link_region **added, struct help_report **report);
void ud_regions_drop(struct ud_regions *regions, struct link_region *region);

/* The region that covers most from `address` on, or NULL. */
struct link_region *ud_regions_find(const struct ud_regions *regions, const uint8_t *address);

/* NULL, with errno, if the device refuses. */
struct ibv_mr *ud_region_register(struct link_region *region, struct ud_device *device);

void ud_region_release(struct ud_regions *regions, struct link_region *region);

/* Deregisters everything from a device that is about to be closed. */
void ud_regions_leave(struct ud_regions *regions, const struct ud_device *device);

#endif
