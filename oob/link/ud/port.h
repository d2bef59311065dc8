/* The queue pair of a port in one partition: making it with what the device and the memory limit
 * allow, and bringing it back after an error. */
#ifndef OOB_LINK_UD_PORT_H
#define OOB_LINK_UD_PORT_H

#include "oob/link/ud/discover.h"
#include "oob/link/ud/receiver.h"
#include "oob/link/ud/sender.h"

struct ud_device;

/* It lives as long as the link, through any number of starts and stops. */
struct ud_port {
    struct ud_device *device;
    uint8_t number;
    struct ud_partition partition;
    struct ibv_port_attr attributes; /* at the last scan */
    bool is_quiet;                   /* a route through it has gone silent */
    bool needs_grh;                  /* on every datagram that it sends */
    bool is_suspect;                 /* its queue pair may be in error */
    bool needs_reset;                /* whatever state its queue pair is in */
    struct ibv_qp *qp;               /* NULL while stopped */
    size_t start_bytes, queue_bytes; /* its parts of the link's */

    struct ud_port *next;                  /* of the same device */
    struct ud_port *prev_live, *next_live; /* of all that have a queue pair */

    struct ud_receiver receiver;
    struct ud_sender sender;
};

/* The locked memory without which no port starts. */
size_t ud_port_least_bytes(void);

/* Returns 0, or an errno with a report. EOPNOTSUPP: the device has no UD queue pairs. */
int ud_port_start(struct ud_port *port, struct help_report **report);

/* Destroys the queue pair, after which the device reads and writes nothing for this port. */
void ud_port_halt(struct ud_port *port);

/* Frees the rest of a halted port. */
void ud_port_release(struct ud_port *port);

/* Brings the queue pair back, under the same number, if anything is wrong with it. False if only a
 * new one will do. */
bool ud_port_repair(struct ud_port *port);

#endif
