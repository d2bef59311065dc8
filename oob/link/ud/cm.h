/* Hellos through librdmacm, which finds the RDMA device behind an IP address and port.
 *
 * A hello and its answer travel as the private data of a service look-up in RDMA_PS_UDP, so they
 * need no UDP port and no queue pair of ours. Two peers whose queue pairs are both new find each
 * other in the same way, at ports that follow from their names: a rendezvous. */
#ifndef OOB_LINK_UD_CM_H
#define OOB_LINK_UD_CM_H

#include "oob/link/ud/locals.h"

struct ud_cm {
    struct ud_common *common;
    const struct ud_locals *locals;
    struct rdma_event_channel *channel; /* made at first need */
    struct rdma_cm_id *listener;
    struct rdma_cm_id *rendezvous;
    uint64_t rendezvous_tried_for_ms;
    bool has_met_a_device; /* librdmacm has then opened it, and keeps it open */

    struct ud_request *asking; /* oldest first */
    size_t asking_count;
    struct ud_request *failed; /* the latest few, oldest first */
    size_t failed_count;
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

/* Starts to listen for a rendezvous, once a queue pair on RoCE has a new number. */
void ud_cm_await_rendezvous(struct ud_cm *cm);

/* Unless a request of the same bytes is under way to that listener. With `is_news`, any request.
 * Returns the errno with which the last such request failed, or 0. */
int ud_cm_send(struct ud_cm *cm, const struct link_address *listener, const uint8_t *bytes,
               size_t size, bool is_news);

/* Returns false if `fd` is not librdmacm's. */
bool ud_cm_ready(struct ud_cm *cm, int fd);

/* Hands out answers and what came to the rendezvous, valid until the next call. */
size_t ud_cm_receive(struct ud_cm *cm, struct link_datagram *datagrams, size_t capacity);

#endif
