/* Where the progress thread waits while the program takes the endpoint's turns itself, and how it
 * tells the program of events.
 *
 * The program keeps pushing a timer ahead, and the thread sleeps until that runs out. So the thread
 * never wakes beside a program that calls often, nor on an idle endpoint. All calls but
 * standby_sleep() are made under the endpoint's lock. */
#ifndef OOB_ENDPOINT_STANDBY_H
#define OOB_ENDPOINT_STANDBY_H

#include <stdbool.h>

#include "oob/proto/time.h"

/* The thread takes over between one and two of these after the program's last turn. */
#define STANDBY_INTERVAL (5 * MILLISECOND)

struct standby {
    uint64_t ends_at; /* when the timer runs out, or ran out */
    int timer_fd;
    int work_fd;    /* the poller's */
    int events_fd;  /* an eventfd, readable while `is_signalled` */
    int program_fd; /* readable with either of those two: what oob_fd() gives */
    bool is_signalled;
};

/* Returns 0 or an errno. */
int standby_open(struct standby **standby, int work_fd);

/* Accepts NULL. */
void standby_close(struct standby *standby);

/* Sets the timer, which may be to a time that has passed. */
void standby_end_at(struct standby *standby, uint64_t time);

/* Makes `program_fd` readable for events, or stops doing so. */
void standby_signal(struct standby *standby, bool is_signalled);

/* The program has taken a turn, and will now look for events. */
static inline void standby_renew(struct standby *standby, uint64_t now)
{
    if (standby->ends_at < now + STANDBY_INTERVAL)
        standby_end_at(standby, now + 2 * STANDBY_INTERVAL);
    if (standby->is_signalled)
        standby_signal(standby, false);
}

/* Sleeps until the timer runs out or `timeout_ms` (-1: no limit) has passed. With `watches`, also
 * until a turn has work. */
void standby_sleep(const struct standby *standby, bool watches, int timeout_ms);

#endif
