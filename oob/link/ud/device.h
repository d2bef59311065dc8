/* One RDMA device: opening and closing it, and the events that it raises. */
#ifndef OOB_LINK_UD_DEVICE_H
#define OOB_LINK_UD_DEVICE_H

#include "oob/link/ud/handles.h"
#include "oob/link/ud/port.h"

/* It stands for a name, and lives as long as the link, through any number of reopenings. */
struct ud_device {
    struct ud_common *common;
    char name[IBV_SYSFS_NAME_MAX];
    size_t index; /* below UD_DEVICES_MAX */
    struct ud_port *ports;

    struct ud_domain *domain; /* NULL while closed */
    struct ibv_comp_channel *channel;
    struct ibv_device_attr limits;
    struct ud_handles handles;

    const char *loss; /* why it has to be closed; NULL while it works */
    bool was_lost;    /* and has not been opened since */
    bool has_changed; /* an event says that its ports need another look */
    bool needs_scan;  /* they get one at the next scan */

    bool lacks_events;    /* its completion queues have to be polled */
    bool lacks_datagrams; /* it is never opened again */
    bool is_far;          /* as a link_candidate's */
};

/* Returns 0, or an errno with a report. */
int ud_device_open(struct ud_device *device, struct ibv_device *hardware,
                   struct help_report **report);

/* Only once its ports are halted, and nothing of the user's is registered with it. */
void ud_device_close(struct ud_device *device);

struct help_report *ud_device_report(const struct ud_device *device, struct ud_failure failure);

/* Finds or adds a port in a partition. NULL without memory. */
struct ud_port *ud_device_port(struct ud_device *device, uint8_t number, uint16_t partition);

/* Has the device closed and opened again at the next chance. */
void ud_device_lose(struct ud_device *device, const char *cause);

/* Returns false if `fd` is not this device's. */
bool ud_device_ready(struct ud_device *device, int fd);

static inline bool ud_device_is_efa(const struct ud_device *device)
{
    return device->domain->context->device->transport_type == IBV_TRANSPORT_UNSPECIFIED;
}

#endif
