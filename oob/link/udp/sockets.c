/* Opening, tuning and binding the UDP link's sockets. */
#include <errno.h>
#include <netinet/udp.h>
#include <string.h>
#include <unistd.h>

#include "oob/link/ip.h"
#include "oob/link/udp/state.h"

#define SOCKET_BUFFER_BYTES (4 << 20)

/* A port that the kernel picks for one address may be taken on another. */
#define ANY_PORT_ATTEMPTS 64

static bool set_option(int fd, int level, int name, int value)
{
    return setsockopt(fd, level, name, &value, sizeof value) == 0;
}

/* The link works without any of these, only slower, so refusals are let pass. */
static void tune(const struct udp_link *udp, struct udp_socket *socket)
{
    int fd = socket->fd;

    /* Only a privileged process may go beyond net.core.rmem_max and wmem_max. */
    if (!set_option(fd, SOL_SOCKET, SO_RCVBUFFORCE, SOCKET_BUFFER_BYTES))
        set_option(fd, SOL_SOCKET, SO_RCVBUF, SOCKET_BUFFER_BYTES);
    if (!set_option(fd, SOL_SOCKET, SO_SNDBUFFORCE, SOCKET_BUFFER_BYTES))
        set_option(fd, SOL_SOCKET, SO_SNDBUF, SOCKET_BUFFER_BYTES);

    set_option(fd, SOL_IP, IP_MTU_DISCOVER, IP_PMTUDISC_DO);
    if (socket->family == AF_INET6)
        set_option(fd, SOL_IPV6, IPV6_MTU_DISCOVER, IPV6_PMTUDISC_DO);

    /* An IPv6 socket that carries IPv4 too needs both. */
    if (udp->traffic_class != 0) {
        set_option(fd, SOL_IP, IP_TOS, udp->traffic_class);
        set_option(fd, SOL_IPV6, IPV6_TCLASS, udp->traffic_class);
    }

    /* A kernel without GSO would ignore the control message and send a train as one datagram. */
    socket->segments = set_option(fd, SOL_UDP, UDP_SEGMENT, 0);
    set_option(fd, SOL_UDP, UDP_GRO, 1);
}

static bool prepare_to_bind(const struct udp_socket *socket)
{
    /* A new IPv6 address cannot otherwise be bound until it has been checked for duplicates. */
    if (socket->local != UDP_LOCAL_ANY)
        return set_option(socket->fd, SOL_IP, IP_FREEBIND, 1);

    if (socket->family == AF_INET)
        return set_option(socket->fd, SOL_IP, IP_PKTINFO, 1);
    return set_option(socket->fd, SOL_IPV6, IPV6_V6ONLY, 0) &&
           set_option(socket->fd, SOL_IPV6, IPV6_RECVPKTINFO, 1);
}

socklen_t udp_socket_address(const struct udp_socket *socket, const struct link_address *address,
                             const struct udp_address *from, struct sockaddr_storage *target)
{
    if (socket->family == AF_INET)
        return ip_to_socket_address(address, target);

    struct sockaddr_in6 v6 = {.sin6_family = AF_INET6, .sin6_port = htons((uint16_t)address->port)};

    memcpy(&v6.sin6_addr, address->host, sizeof v6.sin6_addr);
    if (from != NULL && ip_is_link_local(address->host))
        v6.sin6_scope_id = from->adapter.index;
    memcpy(target, &v6, sizeof v6);
    return sizeof v6;
}

/* Binds to the link's port, or gives the link the kernel's choice if it has none yet. */
static int bind_socket(struct udp_link *udp, const struct udp_socket *socket,
                       const struct udp_address *address)
{
    struct link_address own = {0};
    struct sockaddr_storage name = {0};

    if (address != NULL)
        own = address->local.address;
    else if (socket->family == AF_INET)
        ip_from_socket_address(&(struct sockaddr){.sa_family = AF_INET}, &own);
    own.port = udp->port;

    socklen_t size = udp_socket_address(socket, &own, address, &name);

    if (!prepare_to_bind(socket) || bind(socket->fd, (struct sockaddr *)&name, size) != 0 ||
        getsockname(socket->fd, (struct sockaddr *)&name, &size) != 0)
        return errno;

    ip_from_socket_address((struct sockaddr *)&name, &own);
    udp->port = (uint16_t)own.port;
    return 0;
}

/* Opens a socket of `opened->family` for `opened->local`. Returns 0 or an errno. */
static int open_socket(struct udp_link *udp, struct udp_socket *opened, bool shares_port)
{
    opened->fd = socket(opened->family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (opened->fd < 0)
        return errno;

    if (shares_port)
        set_option(opened->fd, SOL_SOCKET, SO_REUSEADDR, 1);
    int error = bind_socket(udp, opened, udp_interfaces_get(&udp->interfaces, opened->local));
    if (shares_port)
        set_option(opened->fd, SOL_SOCKET, SO_REUSEADDR, 0);

    if (error == 0)
        error = udp->host->watch(udp->host, &udp->link, opened->fd);
    if (error != 0)
        close(opened->fd);
    else
        tune(udp, opened);
    return error;
}

static int add_socket(struct udp_link *udp, int family, uint16_t local)
{
    struct udp_socket added = {.family = family, .local = local};
    int error = open_socket(udp, &added, false);

    if (error == 0)
        udp->sockets[udp->socket_count++] = added;
    return error;
}

/* The port is shared for a moment, so that it is never free. The newer socket gets what comes. */
bool udp_socket_replace(struct udp_link *udp, struct udp_socket *socket)
{
    struct udp_socket fresh = {.family = socket->family, .local = socket->local};

    socket->is_clogged = false;
    set_option(socket->fd, SOL_SOCKET, SO_REUSEADDR, 1);
    if (open_socket(udp, &fresh, true) != 0) {
        set_option(socket->fd, SOL_SOCKET, SO_REUSEADDR, 0);
        return false;
    }

    udp->host->unwatch(udp->host, socket->fd);
    close(socket->fd);
    *socket = fresh;
    return true;
}

static void remove_socket(struct udp_link *udp, struct udp_socket *socket)
{
    udp->host->unwatch(udp->host, socket->fd);
    close(socket->fd);
    *socket = udp->sockets[--udp->socket_count];
}

struct udp_socket *udp_socket_for(struct udp_link *udp, uint16_t local)
{
    for (size_t i = 0; i < udp->socket_count; i++)
        if (udp->sockets[i].local == local || udp->sockets[i].local == UDP_LOCAL_ANY)
            return &udp->sockets[i];
    return NULL;
}

/* A socket outlasts a lost carrier, to keep its port, unless its place is needed. */
static void make_place(struct udp_link *udp)
{
    for (size_t i = udp->socket_count; i-- > 0 && udp->socket_count == LINK_LOCALS_MAX;)
        if (udp->interfaces.addresses[udp->sockets[i].local - 1].use != UDP_LISTED)
            remove_socket(udp, &udp->sockets[i]);
}

/* Gives each listed address a socket if it can, and returns the first failure. */
static int add_missing_sockets(struct udp_link *udp)
{
    int first_error = 0;

    for (size_t i = 0; i < udp->interfaces.listed_count; i++) {
        const struct udp_address *address = udp_interfaces_ranked(&udp->interfaces, i);

        if (udp_socket_for(udp, address->local.id) != NULL)
            continue;
        make_place(udp);

        int family = ip_is_v4(address->local.address.host) ? AF_INET : AF_INET6;
        int error = add_socket(udp, family, address->local.id);

        if (first_error == 0)
            first_error = error;
    }
    return first_error;
}

static int open_on_port(struct udp_link *udp, uint16_t port)
{
    int error;

    udp->port = port;
    if (*udp->interfaces.wanted != '\0') {
        error = add_missing_sockets(udp);
    } else {
        error = add_socket(udp, AF_INET6, UDP_LOCAL_ANY);
        if (error == EAFNOSUPPORT)
            error = add_socket(udp, AF_INET, UDP_LOCAL_ANY);
    }

    if (error != 0)
        udp_sockets_close(udp);
    return error;
}

int udp_sockets_open(struct udp_link *udp, uint16_t first_port, uint16_t last_port)
{
    unsigned attempts = first_port == 0 ? ANY_PORT_ATTEMPTS : last_port - first_port + 1U;
    int error = EADDRINUSE;

    /* A range may start among the privileged ports and end above them. */
    for (unsigned i = 0; i < attempts && (error == EADDRINUSE || error == EACCES); i++)
        error = open_on_port(udp, first_port == 0 ? 0 : (uint16_t)(first_port + i));
    return error;
}

void udp_sockets_update(struct udp_link *udp)
{
    for (size_t i = udp->socket_count; i-- > 0;) {
        const struct udp_address *address =
            udp_interfaces_get(&udp->interfaces, udp->sockets[i].local);

        if (address != NULL && address->use == UDP_GONE)
            remove_socket(udp, &udp->sockets[i]);
    }
    (void)add_missing_sockets(udp);
}

void udp_sockets_close(struct udp_link *udp)
{
    while (udp->socket_count > 0)
        remove_socket(udp, &udp->sockets[udp->socket_count - 1]);
}
