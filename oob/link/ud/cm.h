/* Hellos through librdmacm, which finds the RDMA device behind an IP address and port.
 *
 * A hello and its answer travel as the private data of a service look-up in RDMA_PS_UDP, so they
 * need no UDP port and no queue pair of ours. */
#ifndef OOB_LINK_UD_CM_H
#define OOB_LINK_UD_CM_H

#include "oob/link/ud/locals.h"

struct ud_cm {
    struct ud_common *common;
    const struct ud_locals *locals;
    struct rdma_event_channel *channel; /* made at first need */
    struct rdma_cm_id *listener;
    bool has_met_a_device; /* librdmacm has then opened it, and keeps it open */

    struct ud_request *asking; /* oldest first */
    size_t asking_count;
    struct ud_request *answered;
    struct ud_request *delivered; /* the endpoint still has their bytes */
};

void ud_cm_open(struct ud_cm *cm, struct ud_common *common, const struct ud_locals *locals);
void ud_cm_close(struct ud_cm *cm);

/* Has librdmacm close the devices that are being removed, since their removal may wait for that.
 * It never closes the host's last one. */
void ud_cm_leave_removed_devices(struct ud_cm *cm);

/* Returns 0, or an errno with a report. */
int ud_cm_listen(struct ud_cm *cm, uint16_t port, struct help_report **report);

void ud_cm_send(struct ud_cm *cm, const struct link_address *listener, const uint8_t *bytes,
                size_t size);

/* Returns false if `fd` is not librdmacm's. */
bool ud_cm_ready(struct ud_cm *cm, int fd);

/* Hands out answers, valid until the next call. */
size_t ud_cm_receive(struct ud_cm *cm, struct link_datagram *datagrams, size_t capacity);

#endif
