/* One RDMA device: opening and closing it, and the events that it raises. */
#ifndef OOB_LINK_UD_DEVICE_H
#define OOB_LINK_UD_DEVICE_H

#include "oob/link/ud/device_state.h"
#include "oob/link/ud/port.h"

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

#endif
