/* The order in which a daemon should prefer its host's RDMA devices. */
#ifndef RUNTIME_HOSTS_DEVICES_H
#define RUNTIME_HOSTS_DEVICES_H

struct cpus;

/* A value for liboob's `device` option, for free(): every device, those nearest to this process's
 * processors first. NULL when none is nearer than another; with fewer than two devices, that answer
 * costs one look at a folder. */
char *devices_nearest_first(void);

/* The same, for the devices that a folder lists and the processors in `allowed`. */
char *devices_order(const char *folder, const struct cpus *allowed);

#endif
