/* All of this host's RDMA devices, kept in step with what the system has.
 *
 * One scan serves the first opening, ports that come and go, addresses that move, and devices that
 * fail, vanish or appear. Events only ask for a scan. */
#ifndef OOB_LINK_UD_FABRIC_H
#define OOB_LINK_UD_FABRIC_H

#include "oob/link/ud/scan.h"

struct ud_fabric {
    struct ud_common *common;
    struct ud_inventory inventory;

    int hotplug_fd; /* -1 where the kernel's announcements cannot be had */
    bool has_news;  /* a device may have been removed, even one that we do not use */
    uint64_t last_scan_ms;
    uint64_t next_scan_ms; /* 0 if none is planned */
    uint64_t retry_ms;     /* the pause after the next scan that fails */
};

/* Opens the devices of `list`. Returns 0, or an errno with a report; close it in either case. */
int ud_fabric_open(struct ud_fabric *fabric, struct ud_common *common, struct ud_loans *loans,
                   struct ibv_device **list, struct help_report **report);
void ud_fabric_close(struct ud_fabric *fabric);

/* As a link's recheck(). */
void ud_fabric_recheck(struct ud_fabric *fabric, const struct link_route *route);

/* Returns false if `fd` is not one of the fabric's. */
bool ud_fabric_ready(struct ud_fabric *fabric, int fd);

/* Does the repairs and the scan that are due. This may free receive buffers. */
void ud_fabric_attend(struct ud_fabric *fabric);

#endif
