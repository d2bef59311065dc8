#include "oob/endpoint/poller.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <time.h>
#include <unistd.h>

struct poller {
    int epoll_fd, wake_fd, timer_fd;

    /* poller_wait() resets these without the endpoint's lock. A call that it overtakes loses
     * nothing, since a turn always follows the wait. */
    _Atomic uint64_t armed_for; /* NEVER while the timer is not running */
    atomic_bool woken;
};

static int add(struct poller *poller, int fd, int owner, uint32_t events)
{
    struct epoll_event event = {events, {.u64 = (uint64_t)(uint32_t)owner << 32 | (uint32_t)fd}};

    return epoll_ctl(poller->epoll_fd, EPOLL_CTL_ADD, fd, &event) == 0 ? 0 : errno;
}

/* Our own two are edge-triggered, which saves reading them. */
static int start(struct poller *poller)
{
    poller->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    if (poller->epoll_fd < 0)
        return errno;
    poller->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (poller->wake_fd < 0)
        return errno;
    poller->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    if (poller->timer_fd < 0)
        return errno;

    int failure = add(poller, poller->wake_fd, POLLER_WOKEN, EPOLLIN | EPOLLET);
    return failure ? failure : add(poller, poller->timer_fd, POLLER_WOKEN, EPOLLIN | EPOLLET);
}

int poller_open(struct poller **poller)
{
    struct poller *opened = malloc(sizeof *opened);

    if (!opened)
        return ENOMEM;
    *opened = (struct poller){.epoll_fd = -1, .wake_fd = -1, .timer_fd = -1, .armed_for = NEVER};

    int failure = start(opened);
    if (failure)
        poller_close(opened);
    else
        *poller = opened;
    return failure;
}

void poller_close(struct poller *poller)
{
    const int descriptors[] = {poller->timer_fd, poller->wake_fd, poller->epoll_fd};

    for (size_t i = 0; i < sizeof descriptors / sizeof *descriptors; i++)
        if (descriptors[i] >= 0)
            close(descriptors[i]);
    free(poller);
}

uint64_t poller_now(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec;
}

int poller_watch(struct poller *poller, int fd, int owner)
{
    return add(poller, fd, owner, EPOLLIN);
}

void poller_unwatch(struct poller *poller, int fd)
{
    epoll_ctl(poller->epoll_fd, EPOLL_CTL_DEL, fd, NULL);
}

int poller_fd(const struct poller *poller)
{
    return poller->epoll_fd;
}

int poller_wake_fd(const struct poller *poller)
{
    return poller->wake_fd;
}

void poller_wake(struct poller *poller)
{
    if (!poller->woken && !atomic_exchange(&poller->woken, true))
        eventfd_write(poller->wake_fd, 1);
}

/* Deadlines mostly move later, packet by packet. Letting the timer fire early, now and then, costs
 * less than moving it each time. */
void poller_arm(struct poller *poller, uint64_t deadline)
{
    if (deadline >= poller->armed_for)
        return;

    struct itimerspec timer = {
        .it_value = {(time_t)(deadline / SECOND), (long)(deadline % SECOND)}};

    poller->armed_for = deadline;
    timerfd_settime(poller->timer_fd, TFD_TIMER_ABSTIME, &timer, NULL);
}

int poller_wait(struct poller *poller, int timeout_ms,
                struct poller_event events[POLLER_EVENTS_MAX])
{
    struct epoll_event ready[POLLER_EVENTS_MAX];
    int found = epoll_wait(poller->epoll_fd, ready, POLLER_EVENTS_MAX, timeout_ms);
    int count = 0;

    for (int i = 0; i < found; i++) {
        struct poller_event event = {(int)ready[i].data.u64, (int)(ready[i].data.u64 >> 32)};

        if (event.fd == poller->wake_fd)
            poller->woken = false;
        if (event.fd == poller->timer_fd)
            poller->armed_for = NEVER;
        else
            events[count++] = event;
    }
    return found < 0 ? -1 : count;
}
