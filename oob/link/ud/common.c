#include "oob/link/ud/common.h"

#include <fcntl.h>
#include <sys/timerfd.h>
#include <time.h>

#define MS_PER_SECOND 1000
#define NS_PER_MS 1000000

void ud_request_attention(struct ud_common *common)
{
    if (!common->needs_attention)
        common->host->wake(common->host, &common->link);
    common->needs_attention = true;
}

uint64_t ud_now_ms(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * MS_PER_SECOND + (uint64_t)now.tv_nsec / NS_PER_MS;
}

void ud_set_alarm(struct ud_common *common, uint64_t when_ms)
{
    if (common->alarm_ms && common->alarm_ms <= when_ms)
        return;

    struct itimerspec setting = {
        .it_value.tv_sec = (time_t)(when_ms / MS_PER_SECOND),
        .it_value.tv_nsec = (long)(when_ms % MS_PER_SECOND) * NS_PER_MS,
    };
    timerfd_settime(common->alarm_fd, TFD_TIMER_ABSTIME, &setting, NULL);
    common->alarm_ms = when_ms;
}

int ud_watch(struct ud_common *common, int fd)
{
    if (fcntl(fd, F_SETFL, O_NONBLOCK) < 0)
        return errno;
    return common->host->watch(common->host, &common->link, fd);
}

void ud_notify(struct ud_common *common, enum ud_notice notice, struct help_report *report)
{
    if (common->raised_notices & 1U << notice) {
        help_report_free(report);
        return;
    }

    common->raised_notices |= 1U << notice;
    common->host->notice(common->host, report);
}
