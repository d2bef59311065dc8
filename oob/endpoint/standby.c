#include "oob/endpoint/standby.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

static bool start(struct standby *standby)
{
    struct epoll_event readable = {.events = EPOLLIN};

    standby->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    if (standby->timer_fd < 0)
        return false;
    standby->events_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (standby->events_fd < 0)
        return false;
    standby->program_fd = epoll_create1(EPOLL_CLOEXEC);
    return standby->program_fd >= 0 &&
           epoll_ctl(standby->program_fd, EPOLL_CTL_ADD, standby->work_fd, &readable) == 0 &&
           epoll_ctl(standby->program_fd, EPOLL_CTL_ADD, standby->events_fd, &readable) == 0;
}

int standby_open(struct standby **standby, int work_fd)
{
    struct standby *opened = malloc(sizeof *opened);

    if (!opened)
        return ENOMEM;
    *opened =
        (struct standby){.timer_fd = -1, .work_fd = work_fd, .events_fd = -1, .program_fd = -1};

    int failure = start(opened) ? 0 : errno;
    if (failure)
        standby_close(opened);
    else
        *standby = opened;
    return failure;
}

void standby_close(struct standby *standby)
{
    if (!standby)
        return;
    if (standby->program_fd >= 0)
        close(standby->program_fd);
    if (standby->events_fd >= 0)
        close(standby->events_fd);
    if (standby->timer_fd >= 0)
        close(standby->timer_fd);
    free(standby);
}

void standby_end_at(struct standby *standby, uint64_t time)
{
    struct itimerspec timer = {.it_value = {(time_t)(time / SECOND), (long)(time % SECOND)}};

    timerfd_settime(standby->timer_fd, TFD_TIMER_ABSTIME, &timer, NULL);
    standby->ends_at = time;
}

void standby_signal(struct standby *standby, bool is_signalled)
{
    eventfd_t count;

    if (is_signalled == standby->is_signalled)
        return;
    if (is_signalled)
        eventfd_write(standby->events_fd, 1);
    else
        eventfd_read(standby->events_fd, &count);
    standby->is_signalled = is_signalled;
}

void standby_sleep(const struct standby *standby, bool watches, int timeout_ms)
{
    struct pollfd polled[] = {{standby->timer_fd, POLLIN, 0}, {standby->work_fd, POLLIN, 0}};
    eventfd_t expirations;

    if (poll(polled, watches ? 2 : 1, timeout_ms) > 0 && polled[0].revents)
        eventfd_read(standby->timer_fd, &expirations);
}
