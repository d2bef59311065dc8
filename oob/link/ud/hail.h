/* Hails through librdmacm, which finds the RDMA device behind an IP address and port.
 *
 * A hail and its answer travel as the private data of a service look-up in RDMA_PS_UDP, so they
 * need no UDP port and no queue pair of ours. */
#ifndef OOB_LINK_UD_HAIL_H
#define OOB_LINK_UD_HAIL_H

#include "oob/link/ud/locals.h"

struct ud_hails {
    struct ud_common *common;
    const struct ud_locals *locals;
    struct rdma_event_channel *channel; /* made at first need */
    struct rdma_cm_id *listener;
    bool has_met_a_device; /* librdmacm has then opened it, and keeps it open */

    struct ud_hail *asking; /* oldest first */
    size_t asking_count;
    struct ud_hail *answered;
    struct ud_hail *delivered; /* the endpoint still has their bytes */
};

void ud_hails_open(struct ud_hails *hails, struct ud_common *common,
                   const struct ud_locals *locals);
void ud_hails_close(struct ud_hails *hails);

/* Has librdmacm close the devices that are being removed, since their removal may wait for that.
 * It never closes the host's last one. */
void ud_hails_leave_removed_devices(struct ud_hails *hails);

/* Returns 0, or an errno with a report. */
int ud_hails_listen(struct ud_hails *hails, uint16_t port, struct help_report **report);

void ud_hails_send(struct ud_hails *hails, const struct link_address *listener,
                   const uint8_t *bytes, size_t size);

/* Returns false if `fd` is not librdmacm's. */
bool ud_hails_ready(struct ud_hails *hails, int fd);

/* Hands out answers, valid until the next call. */
size_t ud_hails_receive(struct ud_hails *hails, struct link_datagram *datagrams, size_t capacity);

#endif
