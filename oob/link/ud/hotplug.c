#include "oob/link/ud/hotplug.h"

#include <linux/netlink.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define KERNEL_GROUP 1
#define ANNOUNCEMENT_BYTES_MAX 2048

int ud_hotplug_open(struct ud_common *common)
{
    struct sockaddr_nl address = {.nl_family = AF_NETLINK, .nl_groups = KERNEL_GROUP};
    int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_KOBJECT_UEVENT);

    if (fd < 0)
        return -1;
    if (bind(fd, (struct sockaddr *)&address, sizeof(address)) == 0 && ud_watch(common, fd) == 0)
        return fd;

    close(fd);
    return -1;
}

bool ud_hotplug_read(int fd)
{
    static const char subsystem[] = "SUBSYSTEM=infiniband";
    char announcement[ANNOUNCEMENT_BYTES_MAX];
    ssize_t size = recv(fd, announcement, sizeof(announcement), 0);

    /* ENOBUFS: some were lost. */
    if (size < 0)
        return errno == ENOBUFS;
    return memmem(announcement, (size_t)size, subsystem, strlen(subsystem));
}
