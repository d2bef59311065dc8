/* The kernel's announcements of devices that come and go, of which the verbs may say nothing. */
#ifndef OOB_LINK_UD_HOTPLUG_H
#define OOB_LINK_UD_HOTPLUG_H

#include "oob/link/ud/common.h"

/* Returns a watched descriptor, or -1: a change is then found only when a route goes quiet. */
int ud_hotplug_open(struct ud_common *common);

/* Reads an announcement, and returns whether it may concern an RDMA device. */
bool ud_hotplug_read(int fd);

#endif
