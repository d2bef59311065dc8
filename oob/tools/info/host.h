/* What oob-info learns about this host beyond liboob's list of links. */
#ifndef OOB_TOOLS_INFO_HOST_H
#define OOB_TOOLS_INFO_HOST_H

#include <jansson.h>

/* An array with each RDMA device's limits and the processors and memory nearest to it. */
json_t *host_devices(void);

/* The soft and hard limit on locked memory in bytes; null means none. */
json_t *host_locked_memory(void);

#endif
