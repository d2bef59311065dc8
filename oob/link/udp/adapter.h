/* What the kernel tells about one network interface. */
#ifndef OOB_LINK_UDP_ADAPTER_H
#define OOB_LINK_UDP_ADAPTER_H

#include <stdbool.h>

/* How likely an interface's addresses are to lead to other hosts, most likely first. */
enum udp_role {
    UDP_ROLE_WIRE,
    UDP_ROLE_BRIDGE, /* most serve the host's own containers and virtual machines */
    UDP_ROLE_SERVICE /* loopback and dummy interfaces, which only hold addresses */
};

struct udp_adapter {
    unsigned index;
    unsigned flags;
    int mtu;
    int speed_mbps; /* a guess where the driver does not say */
    enum udp_role role;
};

/* `fd` is any socket. False if the interface has just gone. */
bool udp_adapter_read(struct udp_adapter *adapter, int fd, const char *name, unsigned flags);

#endif
