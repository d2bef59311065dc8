#include "oob/link/udp/adapter.h"

#include <net/if.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>

#include <limits.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>

#define UNKNOWN_SPEED_MBPS 1000
#define SLOWEST_INFINIBAND_MBPS 10000 /* for kernels whose IPoIB does not tell its speed */

static bool ask_ethtool(int fd, struct ifreq request, void *command)
{
    request.ifr_data = command;
    return ioctl(fd, SIOCETHTOOL, &request) == 0;
}

static void ask_driver(struct udp_adapter *adapter, int fd, const struct ifreq *request)
{
    struct ethtool_drvinfo about = {.cmd = ETHTOOL_GDRVINFO};
    struct ethtool_cmd settings = {.cmd = ETHTOOL_GSET};

    ask_ethtool(fd, *request, &about);
    if (strcmp(about.driver, "bridge") == 0)
        adapter->role = UDP_ROLE_BRIDGE;
    if (strstr(about.driver, "ipoib") != NULL)
        adapter->speed_mbps = SLOWEST_INFINIBAND_MBPS;

    /* ethtool_cmd_speed() overflows an int when the speed is unknown. */
    if (ask_ethtool(fd, *request, &settings) && settings.speed_hi <= SHRT_MAX &&
        (settings.speed || settings.speed_hi))
        adapter->speed_mbps = (int)ethtool_cmd_speed(&settings);
}

bool udp_adapter_read(struct udp_adapter *adapter, int fd, const char *name, unsigned flags)
{
    struct ifreq mtu = {0};

    snprintf(mtu.ifr_name, sizeof mtu.ifr_name, "%s", name);

    struct ifreq index = mtu;

    if (ioctl(fd, SIOCGIFMTU, &mtu) != 0 || ioctl(fd, SIOCGIFINDEX, &index) != 0)
        return false;
    *adapter = (struct udp_adapter){.index = (unsigned)index.ifr_ifindex,
                                    .flags = flags,
                                    .mtu = mtu.ifr_mtu,
                                    .speed_mbps = UNKNOWN_SPEED_MBPS};

    if (flags & IFF_LOOPBACK || (flags & (IFF_NOARP | IFF_POINTOPOINT)) == IFF_NOARP)
        adapter->role = UDP_ROLE_SERVICE;
    else if (flags & IFF_UP)
        ask_driver(adapter, fd, &index);
    return true;
}
