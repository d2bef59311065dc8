#include "tests/unit/udp/fixture.h"

#include <arpa/inet.h>
#include <errno.h>
#include <ifaddrs.h>
#include <netinet/udp.h>
#include <string.h>
#include <sys/ioctl.h>

#include <linux/ethtool.h>
#include <linux/sockios.h>

#include "oob/link/ip.h"
#include "oob/link/udp/udp.h"

#define ADDRESSES_MAX 320
#define TIMEOUT_MS 60000

struct faults faults;

static struct {
    struct ifaddrs entry;
    struct sockaddr_storage address;
    struct sockaddr_storage netmask;
    int mtu;
} table[ADDRESSES_MAX];
static size_t table_size;

/* The linker's --wrap sends the link's calls here. */
time_t __wrap_time(time_t *unused);
int __wrap_getifaddrs(struct ifaddrs **entries);
void __wrap_freeifaddrs(struct ifaddrs *entries);
int __wrap_ioctl(int fd, unsigned long request, struct ifreq *interface);
int __wrap_socket(int family, int type, int protocol);
int __real_socket(int family, int type, int protocol);
ssize_t __wrap_sendmsg(int fd, const struct msghdr *message, int flags);
ssize_t __real_sendmsg(int fd, const struct msghdr *message, int flags);
int __wrap_sendmmsg(int fd, struct mmsghdr *messages, unsigned count, int flags);

struct link_address parse_address(const char *text, uint32_t port)
{
    struct link_address address = {.kind = LINK_UDP, .port = port};
    char mapped[2 * INET6_ADDRSTRLEN];

    snprintf(mapped, sizeof mapped, "%s%.*s",
             strchr(text, ':') ? "" : "::ffff:", (int)strcspn(text, "/"), text);
    REQUIRE(inet_pton(AF_INET6, mapped, address.host) == 1);
    return address;
}

bool host_is(const uint8_t host[16], const char *text)
{
    struct link_address address = parse_address(text, 0);

    return memcmp(host, address.host, sizeof address.host) == 0;
}

static void set_netmask(struct sockaddr_storage *netmask, const char *network)
{
    bool v6 = strchr(network, ':') != NULL;
    struct link_address mask = parse_address(v6 ? "::" : "0.0.0.0", 0);
    uint8_t *bytes = v6 ? mask.host : mask.host + 12;
    unsigned long bits = strtoul(network + strcspn(network, "/") + 1, NULL, 10);

    for (unsigned bit = 0; bit < bits; bit++)
        bytes[bit / 8] |= 0x80 >> bit % 8;
    ip_to_socket_address(&mask, netmask);
}

void make_up_host(const struct made_up_address *addresses)
{
    faults = (struct faults){0};
    for (table_size = 0; addresses[table_size].device != NULL; table_size++) {
        const struct made_up_address *wanted = &addresses[table_size];
        struct link_address address = parse_address(wanted->network, 0);

        REQUIRE(table_size + 1 < ADDRESSES_MAX);
        ip_to_socket_address(&address, &table[table_size].address);
        set_netmask(&table[table_size].netmask, wanted->network);
        table[table_size].mtu = wanted->mtu;
        table[table_size].entry = (struct ifaddrs){
            .ifa_next = wanted[1].device != NULL ? &table[table_size + 1].entry : NULL,
            .ifa_name = (char *)wanted->device,
            .ifa_flags = wanted->flags,
            .ifa_addr = (struct sockaddr *)&table[table_size].address,
            .ifa_netmask = (struct sockaddr *)&table[table_size].netmask};
    }
}

/* Each call comes a second later, so that no recheck is too soon after the last. */
time_t __wrap_time(time_t *unused)
{
    static time_t now;

    (void)unused;
    return ++now;
}

int __wrap_getifaddrs(struct ifaddrs **entries)
{
    *entries = &table[0].entry;
    return 0;
}

void __wrap_freeifaddrs(struct ifaddrs *entries)
{
    CU_ASSERT_PTR_EQUAL(entries, &table[0].entry);
}

/* An interface's name says what its driver answers: "br..." is a bridge, "...-25000" has that
 * speed. */
static int answer_ethtool(const char *name, void *command)
{
    struct ethtool_drvinfo *about = command;
    const char *speed = strchr(name, '-');

    if (about->cmd == ETHTOOL_GDRVINFO && strncmp(name, "br", 2) == 0)
        strcpy(about->driver, "bridge");
    else if (about->cmd == ETHTOOL_GDRVINFO && strncmp(name, "ipoib", strlen("ipoib")) == 0)
        strcpy(about->driver, "ib_ipoib");
    else if (about->cmd == ETHTOOL_GSET && speed != NULL)
        ethtool_cmd_speed_set(command, (uint32_t)strtoul(speed + 1, NULL, 10));
    else
        return -1;
    return 0;
}

int __wrap_ioctl(int fd, unsigned long request, struct ifreq *interface)
{
    (void)fd;
    if (request == SIOCOUTQ) {
        memcpy(interface, &faults.queued_bytes, sizeof faults.queued_bytes);
        faults.queued_bytes -= faults.drained_bytes;
        return 0;
    }
    if (request == SIOCETHTOOL)
        return answer_ethtool(interface->ifr_name, interface->ifr_data);

    for (size_t i = 0; i < table_size; i++) {
        if (strcmp(table[i].entry.ifa_name, interface->ifr_name) != 0)
            continue;
        if (request == SIOCGIFMTU)
            interface->ifr_mtu = table[i].mtu;
        else
            interface->ifr_ifindex = (int)i + 1;
        return 0;
    }
    return -1;
}

static int refuse(int error)
{
    errno = error;
    return -1;
}

int __wrap_socket(int family, int type, int protocol)
{
    if (faults.socket_error != 0)
        return refuse(faults.socket_error);

    /* The real host's changes are none of the made-up one's. */
    if (family == AF_NETLINK)
        return refuse(EPERM);
    if (faults.no_ipv6 && family == AF_INET6)
        return refuse(EAFNOSUPPORT);
    return __real_socket(family, type, protocol);
}

static bool is_train(struct msghdr message)
{
    for (struct cmsghdr *header = CMSG_FIRSTHDR(&message); header != NULL;
         header = CMSG_NXTHDR(&message, header))
        if (header->cmsg_level == SOL_UDP)
            return true;
    return false;
}

static ssize_t send_datagram(int fd, const struct msghdr *message)
{
    size_t size = 0;

    for (size_t i = 0; i < message->msg_iovlen; i++)
        size += message->msg_iov[i].iov_len;
    if (faults.path_mtu != 0 && size > faults.path_mtu)
        return refuse(EMSGSIZE);
    if (faults.limited && faults.room == 0)
        return refuse(EAGAIN);
    faults.room--;
    return __real_sendmsg(fd, message, 0);
}

ssize_t __wrap_sendmsg(int fd, const struct msghdr *message, int flags)
{
    CU_ASSERT_EQUAL(flags, 0);
    faults.send_calls++;
    faults.trains += is_train(*message);
    if (faults.gso_error != 0 && is_train(*message))
        return refuse(faults.gso_error);
    return send_datagram(fd, message);
}

int __wrap_sendmmsg(int fd, struct mmsghdr *messages, unsigned count, int flags)
{
    int sent = 0;

    CU_ASSERT_EQUAL(flags, 0);
    faults.send_calls++;
    while (sent < (int)count && send_datagram(fd, &messages[sent].msg_hdr) >= 0)
        sent++;
    return sent > 0 ? sent : -1;
}

static int watch(struct link_host *host, struct link *link, int fd)
{
    struct station *station = (struct station *)host;

    (void)link;
    REQUIRE(station->watched_count <= LINK_LOCALS_MAX);
    station->watched[station->watched_count++] = (struct pollfd){.fd = fd, .events = POLLIN};
    return 0;
}

static void unwatch(struct link_host *host, int fd)
{
    struct station *station = (struct station *)host;

    for (size_t i = 0; i < station->watched_count; i++)
        if (station->watched[i].fd == fd)
            station->watched[i] = station->watched[--station->watched_count];
}

static void count_change(struct link_host *host)
{
    ((struct station *)host)->changes++;
}

static void count_writable(struct link_host *host)
{
    ((struct station *)host)->writables++;
}

static void count_wake(struct link_host *host, struct link *link)
{
    (void)link;
    ((struct station *)host)->wakes++;
}

int station_try(struct station *station, const char *interfaces, uint16_t first_port,
                uint16_t last_port)
{
    struct link_options options = {
        .interfaces = interfaces, .first_port = first_port, .last_port = last_port};

    *station = (struct station){.host = {.watch = watch,
                                         .unwatch = unwatch,
                                         .wake = count_wake,
                                         .changed = count_change,
                                         .writable = count_writable}};
    return udp_open(&options, &station->host, &station->link, &station->report);
}

void station_open(struct station *station, const char *interfaces)
{
    REQUIRE(station_try(station, interfaces, 0, 0) == 0);
}

void station_close(struct station *station)
{
    if (station->link != NULL)
        station->link->operations->close(station->link);
    else
        help_report_free(station->report);
    CU_ASSERT_EQUAL(station->watched_count, 0);
}

uint16_t station_port(struct station *station)
{
    size_t count;

    return (uint16_t)station->link->operations->locals(station->link, &count)->address.port;
}

void station_wait(struct station *station)
{
    REQUIRE(poll(station->watched, station->watched_count, TIMEOUT_MS) > 0);
    for (size_t i = station->watched_count; i-- > 0;)
        if (station->watched[i].revents != 0)
            station->link->operations->ready(station->link, station->watched[i].fd);
}
