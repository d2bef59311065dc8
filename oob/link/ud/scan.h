/* One look at the host's RDMA devices: opens the new ones, starts a queue pair for each usable port
 * and partition, and takes up their addresses. An open device without news is passed over. */
#ifndef OOB_LINK_UD_SCAN_H
#define OOB_LINK_UD_SCAN_H

#include "oob/link/ud/absence.h"
#include "oob/link/ud/loans.h"
#include "oob/link/ud/locals.h"

/* What scans keep in step with the system. */
struct ud_inventory {
    struct ud_common *common;
    struct ud_loans *loans;

    struct ud_device *devices[UD_DEVICES_MAX];
    size_t device_count;
    struct ud_port *live_ports;
    struct ud_locals locals;
};

/* What a scan found wanting. */
struct ud_scan {
    int error; /* the first, with its report */
    struct help_report *report;
    struct ud_absence absence;

    struct ud_finding *findings; /* its own */
};

/* `list` may be NULL, and `scan` must be zeroed. */
void ud_scan(struct ud_inventory *inventory, struct ibv_device **list, struct ud_scan *scan);

/* Ends all use of an open device. */
void ud_inventory_close_device(struct ud_inventory *inventory, struct ud_device *device);

#endif
