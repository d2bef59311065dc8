/* What the parts of the UDP link share.
 *
 * With no `iface` option there is one socket, on the wildcard address and for both IP versions;
 * each datagram then names its local address in a control message. Otherwise each listed address
 * has a socket, all on the same port. */
#ifndef OOB_LINK_UDP_STATE_H
#define OOB_LINK_UDP_STATE_H

#include <netinet/in.h>
#include <sys/socket.h>

#include "oob/link/udp/interfaces.h"

#define UDP_RECEIVE_SLOTS 16 /* read in one call; with GRO each holds a train */
#define UDP_SLOT_BYTES 65536 /* more than any datagram or train */
#define UDP_SAFE_MTU 1232    /* what the smallest IPv6 path carries */

/* Room for the local address and the segment size. */
struct udp_control {
    _Alignas(struct cmsghdr) char bytes[CMSG_SPACE(sizeof(struct in6_pktinfo)) +
                                        CMSG_SPACE(sizeof(int))];
};

struct udp_socket {
    int fd;
    int family;
    uint16_t local; /* the id that it is bound to, or UDP_LOCAL_ANY */
    bool segments;  /* the kernel cuts trains into datagrams (GSO) */
    bool readable;
    bool is_clogged; /* to be replaced once it has been read empty */
};

/* What was read from the sockets, and how much of it has been handed out. */
struct udp_inbox {
    struct mmsghdr messages[UDP_RECEIVE_SLOTS];
    struct iovec buffers[UDP_RECEIVE_SLOTS];
    struct sockaddr_in6 senders[UDP_RECEIVE_SLOTS];
    struct udp_control controls[UDP_RECEIVE_SLOTS];
    uint16_t locals[UDP_RECEIVE_SLOTS]; /* of the socket that each came from */

    size_t count;
    size_t next;   /* the slot to hand out from */
    size_t offset; /* in that slot */
    size_t turn;   /* the socket to read first */
};

/* The end of a train that met a full socket buffer. Nothing else is sent until it has left. */
struct udp_backlog {
    struct link_route route;
    size_t mtu;
    size_t size; /* of its bytes in `outbox`; 0 if there is none */
    int fd;      /* readable when that socket has room or `timer_fd` is; -1 while nothing waits */
    int timer_fd;
    int queued_bytes; /* in the socket, at the timer's last tick */
};

struct udp_link {
    struct link link;
    struct link_host *host;

    struct udp_interfaces interfaces;
    struct link_local *locals;
    size_t local_count;
    bool is_outdated; /* the last scan failed */
    time_t rechecked_at_s;
    int changes_fd; /* readable when an interface or address has changed; -1 if the kernel refuses
                     */

    uint16_t port;
    uint8_t traffic_class;
    struct udp_socket sockets[LINK_LOCALS_MAX];
    size_t socket_count;

    struct udp_inbox inbox;
    struct udp_backlog backlog;

    /* One mapping, whose pages cost nothing until they are used. */
    struct udp_buffers {
        uint8_t slots[UDP_RECEIVE_SLOTS][UDP_SLOT_BYTES];
        uint8_t outbox[2 * UDP_SLOT_BYTES]; /* a train in one piece, heads included */
    } * buffers;
};

/* udp.c */

/* A datagram came to an address that is not among the first. If another host sent it, that address
 * is offered first from now on. */
void udp_promote(struct udp_link *udp, uint16_t local, const uint8_t sender[16]);

/* sockets.c */

/* Opens the sockets on the first port of the range that is free for all. Returns 0 or an errno. */
int udp_sockets_open(struct udp_link *udp, uint16_t first_port, uint16_t last_port);

/* Follows a new scan. An address that cannot be bound is left without a socket. */
void udp_sockets_update(struct udp_link *udp);
void udp_sockets_close(struct udp_link *udp);

/* Puts a fresh socket, with an empty buffer, in the place of this one. False if it cannot. */
bool udp_socket_replace(struct udp_link *udp, struct udp_socket *socket);

/* The socket that sends from a local address, or NULL. */
struct udp_socket *udp_socket_for(struct udp_link *udp, uint16_t local);

/* The address as this socket takes it. `from` gives a link-local one its interface. */
socklen_t udp_socket_address(const struct udp_socket *socket, const struct link_address *address,
                             const struct udp_address *from, struct sockaddr_storage *target);

/* send.c */

int udp_room(struct link *link, const struct link_route *route);
int udp_send(struct link *link, const struct link_route *route, const struct link_train *train);

/* Tries the backlog again, and tells the host once it is gone. */
void udp_send_backlog(struct udp_link *udp);

/* backlog.c */

/* Starts to wait for room in the socket of the backlog's route. False if it cannot. */
bool udp_backlog_watch(struct udp_link *udp);

/* For when the backlog's descriptor is readable. */
void udp_backlog_ready(struct udp_link *udp);
void udp_backlog_drop(struct udp_link *udp);

/* receive.c */

void udp_inbox_init(struct udp_link *udp);
size_t udp_receive(struct link *link, struct link_datagram *datagrams, size_t capacity);

#endif
