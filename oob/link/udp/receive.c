/* Reading the sockets in batches, and cutting what GRO joined back into datagrams. */
#include <netinet/udp.h>
#include <string.h>
#include <sys/param.h>

#include "oob/link/ip.h"
#include "oob/link/udp/state.h"

/* What the kernel said about one slot. */
struct arrival {
    struct link_route source;
    size_t segment_size;
};

static void prepare_slot(struct udp_inbox *inbox, size_t slot)
{
    inbox->messages[slot].msg_hdr = (struct msghdr){
        .msg_name = &inbox->senders[slot],
        .msg_namelen = sizeof inbox->senders[slot],
        .msg_iov = &inbox->buffers[slot],
        .msg_iovlen = 1,
        .msg_control = &inbox->controls[slot],
        .msg_controllen = sizeof inbox->controls[slot],
    };
}

void udp_inbox_init(struct udp_link *udp)
{
    for (size_t slot = 0; slot < UDP_RECEIVE_SLOTS; slot++) {
        udp->inbox.buffers[slot] = (struct iovec){udp->buffers->slots[slot], UDP_SLOT_BYTES};
        prepare_slot(&udp->inbox, slot);
    }
}

static void read_socket(struct udp_link *udp, struct udp_socket *socket)
{
    struct udp_inbox *inbox = &udp->inbox;
    int room = (int)(UDP_RECEIVE_SLOTS - inbox->count);
    int count = recvmmsg(socket->fd, inbox->messages + inbox->count, (unsigned)room, 0, NULL);

    socket->readable = false;
    for (int i = 0; i < count; i++)
        inbox->locals[inbox->count++] = socket->local;

    if (socket->is_clogged && count < room && udp_socket_replace(udp, socket))
        udp_send_backlog(udp);
}

/* Reads the sockets that ready() named, or all of them for a caller that polls. */
static void fill(struct udp_link *udp)
{
    struct udp_inbox *inbox = &udp->inbox;
    bool announced = false;

    while (inbox->count > 0)
        prepare_slot(inbox, --inbox->count);
    inbox->next = 0;

    for (size_t i = 0; i < udp->socket_count; i++)
        announced |= udp->sockets[i].readable;

    inbox->turn++;
    for (size_t i = 0; i < udp->socket_count && inbox->count < UDP_RECEIVE_SLOTS; i++) {
        struct udp_socket *socket = &udp->sockets[(inbox->turn + i) % udp->socket_count];

        if (socket->readable || !announced)
            read_socket(udp, socket);
    }

    /* The slots hold less than a batch, which alone would tell the host that more may wait. */
    if (inbox->count == UDP_RECEIVE_SLOTS)
        udp->host->wake(udp->host, &udp->link);
}

static const struct udp_address *destination(const struct udp_link *udp,
                                             const struct cmsghdr *header)
{
    if (header->cmsg_level == SOL_IPV6) {
        struct in6_pktinfo v6;

        memcpy(&v6, CMSG_DATA(header), sizeof v6);
        return udp_interfaces_find(&udp->interfaces, v6.ipi6_addr.s6_addr, v6.ipi6_ifindex);
    }

    struct in_pktinfo v4;
    struct link_address address;

    memcpy(&v4, CMSG_DATA(header), sizeof v4);

    struct sockaddr_in name = {.sin_family = AF_INET, .sin_addr = v4.ipi_addr};

    ip_from_socket_address((struct sockaddr *)&name, &address);
    return udp_interfaces_find(&udp->interfaces, address.host, (unsigned)v4.ipi_ifindex);
}

static struct arrival read_arrival(struct udp_link *udp, size_t slot)
{
    struct msghdr *message = &udp->inbox.messages[slot].msg_hdr;
    const struct udp_address *local = udp_interfaces_get(&udp->interfaces, udp->inbox.locals[slot]);
    struct arrival arrival = {.segment_size = UDP_SLOT_BYTES};

    /* The socket asked for nothing but GRO's size and the local address. */
    for (struct cmsghdr *header = CMSG_FIRSTHDR(message); header != NULL;
         header = CMSG_NXTHDR(message, header)) {
        if (header->cmsg_level == SOL_UDP) {
            int size;

            memcpy(&size, CMSG_DATA(header), sizeof size);
            arrival.segment_size = (size_t)size;
        } else {
            local = destination(udp, header);
        }
    }

    /* An address that is newer than the last scan gets an answer that any path carries. */
    ip_from_socket_address(message->msg_name, &arrival.source.remote);
    if (local != NULL && !local->is_first)
        udp_promote(udp, local->local.id, arrival.source.remote.host);
    arrival.source.local = local != NULL ? local->local.id : UDP_LOCAL_ANY;
    arrival.source.mtu = local != NULL ? local->local.address.mtu : UDP_SAFE_MTU;
    return arrival;
}

size_t udp_receive(struct link *link, struct link_datagram *datagrams, size_t capacity)
{
    struct udp_link *udp = (struct udp_link *)link;
    struct udp_inbox *inbox = &udp->inbox;
    size_t count = 0;

    if (inbox->next == inbox->count)
        fill(udp);

    while (count < capacity && inbox->next < inbox->count) {
        struct arrival arrival = read_arrival(udp, inbox->next);
        size_t total = inbox->messages[inbox->next].msg_len;

        while (count < capacity && inbox->offset < total) {
            size_t size = MIN(arrival.segment_size, total - inbox->offset);

            datagrams[count++] = (struct link_datagram){
                udp->buffers->slots[inbox->next] + inbox->offset, size, arrival.source};
            inbox->offset += size;
        }

        if (inbox->offset == total) {
            inbox->next++;
            inbox->offset = 0;
        }
    }
    return count;
}
