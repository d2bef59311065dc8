/* Sending trains: straight from their pieces, in one system call. */
#include <errno.h>
#include <limits.h>
#include <netinet/udp.h>
#include <string.h>
#include <sys/param.h>

#include "oob/link/cursor.h"
#include "oob/link/udp/state.h"

/* A train as the kernel takes it. Datagram `i` is the vectors from `starts[i]` to the next. */
struct layout {
    struct iovec vectors[IOV_MAX];
    size_t starts[LINK_TRAIN_MAX + 1];
    size_t count;
    size_t mtu;
};

/* False if the train has more pieces than one call takes. */
static bool lay_out(struct layout *layout, const struct link_train *train)
{
    struct link_cursor cursor = {train->pieces, train->offset};
    size_t left = train->length;
    size_t used = 0;

    layout->mtu = train->mtu;
    for (layout->count = 0; left > 0; layout->count++) {
        size_t wanted = MIN(left, train->mtu - train->head_size);

        left -= wanted;
        layout->starts[layout->count] = used;
        if (train->head_size > 0 && used < IOV_MAX)
            layout->vectors[used++] = (struct iovec){
                (uint8_t *)train->heads + layout->count * train->head_size, train->head_size};

        while (wanted > 0) {
            if (used == IOV_MAX)
                return false;
            layout->vectors[used] = link_cursor_take(&cursor, wanted);
            wanted -= layout->vectors[used++].iov_len;
        }
    }
    layout->starts[layout->count] = used;
    return true;
}

/* Lays out datagrams that stand one after another in the outbox. */
static void lay_out_outbox(struct layout *layout, struct udp_link *udp, size_t size, size_t mtu)
{
    layout->mtu = mtu;
    layout->count = 0;
    layout->starts[0] = 0;
    for (size_t offset = 0; offset < size; offset += mtu) {
        layout->vectors[layout->count++] =
            (struct iovec){udp->buffers->outbox + offset, MIN(mtu, size - offset)};
        layout->starts[layout->count] = layout->count;
    }
}

/* Returns how many bytes were written. */
static size_t flatten(uint8_t *target, const struct link_train *train)
{
    struct link_cursor cursor = {train->pieces, train->offset};
    uint8_t *end = target;

    for (size_t i = 0, left = train->length; left > 0; i++) {
        size_t wanted = MIN(left, train->mtu - train->head_size);

        if (train->head_size > 0)
            end = mempcpy(end, train->heads + i * train->head_size, train->head_size);
        link_cursor_copy(&cursor, end, wanted);
        end += wanted;
        left -= wanted;
    }
    return (size_t)(end - target);
}

static void add_control(struct msghdr *message, int level, int type, const void *data, size_t size)
{
    struct cmsghdr *header =
        (struct cmsghdr *)((char *)message->msg_control + message->msg_controllen);

    *header = (struct cmsghdr){.cmsg_len = CMSG_LEN(size), .cmsg_level = level, .cmsg_type = type};
    memcpy(CMSG_DATA(header), data, size);
    message->msg_controllen += CMSG_SPACE(size);
}

/* Left to itself, a wildcard socket might answer from another address than was asked. */
static void add_source(struct msghdr *message, int family, const struct udp_address *from)
{
    struct in6_pktinfo v6 = {0};

    memcpy(&v6.ipi6_addr, from->local.address.host, sizeof v6.ipi6_addr);
    if (IN6_IS_ADDR_LINKLOCAL(&v6.ipi6_addr))
        v6.ipi6_ifindex = from->adapter.index;

    if (family == AF_INET6) {
        add_control(message, SOL_IPV6, IPV6_PKTINFO, &v6, sizeof v6);
    } else {
        struct in_pktinfo v4 = {.ipi_spec_dst.s_addr = v6.ipi6_addr.s6_addr32[3]};

        add_control(message, SOL_IP, IP_PKTINFO, &v4, sizeof v4);
    }
}

static int send_whole(int fd, struct msghdr message, struct layout *layout)
{
    uint16_t segment = (uint16_t)layout->mtu;

    if (layout->count > 1)
        add_control(&message, SOL_UDP, UDP_SEGMENT, &segment, sizeof segment);
    message.msg_iov = layout->vectors;
    message.msg_iovlen = layout->starts[layout->count];
    return sendmsg(fd, &message, 0) < 0 ? errno : 0;
}

static int send_each(int fd, struct msghdr message, struct layout *layout, size_t *sent)
{
    struct mmsghdr messages[LINK_TRAIN_MAX];

    for (size_t i = 0; i < layout->count; i++) {
        message.msg_iov = layout->vectors + layout->starts[i];
        message.msg_iovlen = layout->starts[i + 1] - layout->starts[i];
        messages[i] = (struct mmsghdr){.msg_hdr = message};
    }

    while (*sent < layout->count) {
        int count = sendmmsg(fd, messages + *sent, (unsigned)(layout->count - *sent), 0);

        if (count < 0)
            return errno;
        *sent += (size_t)count;
    }
    return 0;
}

/* Returns 0 or an errno. After a failure, `*sent` datagrams have left. */
static int transmit(struct udp_link *udp, const struct link_route *route, struct layout *layout,
                    size_t *sent)
{
    struct udp_address *from = udp_interfaces_get(&udp->interfaces, route->local);
    struct udp_socket *socket = udp_socket_for(udp, route->local);
    struct sockaddr_storage name;
    struct udp_control control = {0};
    struct msghdr message = {.msg_name = &name, .msg_control = &control};

    *sent = 0;
    if (socket == NULL)
        return EADDRNOTAVAIL;
    message.msg_namelen = udp_socket_address(socket, &route->remote, from, &name);
    if (socket->local == UDP_LOCAL_ANY && from != NULL)
        add_source(&message, socket->family, from);

    if (layout->count > 1 && (!socket->segments || (from != NULL && from->refuses_gso)))
        return send_each(socket->fd, message, layout, sent);

    int whole = send_whole(socket->fd, message, layout);

    if (layout->count == 1 || (whole != EIO && whole != EINVAL && whole != EMSGSIZE))
        return whole;

    /* GSO says EIO for a device that cannot sum, and EINVAL or EMSGSIZE both for its own limits
     * and for a narrow path. Plain datagrams tell which it was. */
    int each = send_each(socket->fd, message, layout, sent);

    if (each == 0 && whole == EIO && from != NULL)
        from->refuses_gso = true;
    return each;
}

/* Keeps what has not left of the `size` bytes in the outbox. */
static void keep_unsent(struct udp_link *udp, size_t size, size_t sent)
{
    size_t gone = sent * udp->backlog.mtu;

    udp->backlog.size = size - gone;
    memmove(udp->buffers->outbox, udp->buffers->outbox + gone, udp->backlog.size);
}

int udp_room(struct link *link, const struct link_route *route)
{
    struct udp_link *udp = (struct udp_link *)link;
    const struct udp_address *from = udp_interfaces_get(&udp->interfaces, route->local);

    if (from != NULL && !from->usable)
        return from->use == UDP_GONE ? -EADDRNOTAVAIL : -ENETDOWN;
    return udp->backlog.size > 0 ? 0 : LINK_TRAIN_MAX;
}

int udp_send(struct link *link, const struct link_route *route, const struct link_train *train)
{
    struct udp_link *udp = (struct udp_link *)link;
    struct layout layout;
    size_t sent;

    if (udp->backlog.size > 0)
        return ENOBUFS;
    if (!lay_out(&layout, train))
        lay_out_outbox(&layout, udp, flatten(udp->buffers->outbox, train), train->mtu);

    int error = transmit(udp, route, &layout, &sent);

    if (error != EAGAIN)
        return error;

    udp->backlog.route = *route;
    udp->backlog.mtu = train->mtu;
    if (!udp_backlog_watch(udp))
        return ENOBUFS;
    keep_unsent(udp, flatten(udp->buffers->outbox, train), sent);
    return 0;
}

void udp_send_backlog(struct udp_link *udp)
{
    struct layout layout;
    size_t sent;

    if (udp->backlog.size == 0)
        return;

    lay_out_outbox(&layout, udp, udp->backlog.size, udp->backlog.mtu);
    if (transmit(udp, &udp->backlog.route, &layout, &sent) == EAGAIN) {
        keep_unsent(udp, udp->backlog.size, sent);
        return;
    }
    udp_backlog_drop(udp);
    udp->host->writable(udp->host);
}
