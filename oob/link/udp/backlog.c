/* Waiting for room in a socket whose buffer is full.
 *
 * A buffer that is full because the wire is slow soon drains. But datagrams for an absent neighbour
 * stay in it for seconds, until the kernel gives up asking for that host, and two such neighbours
 * can fill all that an ordinary user is allowed. A socket that does not drain is therefore
 * replaced, and the other peers go on. */
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <linux/sockios.h>

#include "oob/link/udp/state.h"

/* In this time even a wire of 100 Mbit/s takes a whole train. */
#define CLOGGED_AFTER_NS 10000000

static int queued_bytes(const struct udp_socket *socket)
{
    int bytes = 0;

    ioctl(socket->fd, SIOCOUTQ, &bytes);
    return bytes;
}

static bool add(int epoll_fd, int fd, uint32_t events)
{
    return epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = events}) == 0;
}

static void close_descriptors(struct udp_backlog *backlog)
{
    if (backlog->fd >= 0)
        close(backlog->fd);
    if (backlog->timer_fd >= 0)
        close(backlog->timer_fd);
    *backlog = (struct udp_backlog){.fd = -1};
}

/* The host watches descriptors for reading alone; an epoll descriptor translates. */
bool udp_backlog_watch(struct udp_link *udp)
{
    static const struct itimerspec ticks = {{0, CLOGGED_AFTER_NS}, {0, CLOGGED_AFTER_NS}};
    struct udp_backlog *backlog = &udp->backlog;
    const struct udp_socket *socket = udp_socket_for(udp, backlog->route.local);

    backlog->queued_bytes = queued_bytes(socket);
    backlog->fd = epoll_create1(EPOLL_CLOEXEC);
    backlog->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
    if (add(backlog->fd, socket->fd, EPOLLOUT) && add(backlog->fd, backlog->timer_fd, EPOLLIN) &&
        timerfd_settime(backlog->timer_fd, 0, &ticks, NULL) == 0 &&
        udp->host->watch(udp->host, &udp->link, backlog->fd) == 0)
        return true;

    close_descriptors(backlog);
    return false;
}

void udp_backlog_ready(struct udp_link *udp)
{
    struct udp_backlog *backlog = &udp->backlog;
    struct udp_socket *socket = udp_socket_for(udp, backlog->route.local);
    uint64_t ticks;

    if (read(backlog->timer_fd, &ticks, sizeof ticks) < 0 || socket == NULL) {
        udp_send_backlog(udp);
        return;
    }

    int before = backlog->queued_bytes;

    backlog->queued_bytes = queued_bytes(socket);
    if (backlog->queued_bytes > 0 && backlog->queued_bytes >= before)
        socket->is_clogged = socket->readable = true;
}

void udp_backlog_drop(struct udp_link *udp)
{
    if (udp->backlog.size == 0)
        return;
    udp->host->unwatch(udp->host, udp->backlog.fd);
    close_descriptors(&udp->backlog);
}
