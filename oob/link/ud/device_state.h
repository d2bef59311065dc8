/* What is known of one RDMA device, for device.c and for the ports that it owns. */
#ifndef OOB_LINK_UD_DEVICE_STATE_H
#define OOB_LINK_UD_DEVICE_STATE_H

#include "oob/link/ud/handles.h"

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

static inline bool ud_device_is_efa(const struct ud_device *device)
{
    return device->domain->context->device->transport_type == IBV_TRANSPORT_UNSPECIFIED;
}

#endif
