#include "runtime/client/drain.h"

#include <sys/param.h>

#include "runtime/util/clock.h"

#define CANCELLED_S 2.0 /* in all, from KILL */
#define READER_S 10.0   /* otherwise, while nothing is read */
#define CHECK_S 0.2

static void on_check(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)events;
    struct drain *drain = timer->data;
    uint64_t progress = console_progress(drain->console);

    if (progress != drain->progress || console_is_empty(drain->console))
        drain_renew(drain);
    drain->progress = progress;

    double deadline_s = drain->cancelled ? drain->kill_at_s + CANCELLED_S
                                         : MAX(drain->kill_at_s, drain->progress_at_s + READER_S);

    if (clock_now_s() >= deadline_s) {
        ev_timer_stop(loop, timer);
        drain->expired(drain->context);
    }
}

void drain_begin(struct drain *drain, double grace_s, bool cancelled)
{
    double kill_at_s = clock_now_s() + grace_s;

    drain->cancelled |= cancelled;
    if (drain->kill_at_s > 0) {
        drain->kill_at_s = MIN(drain->kill_at_s, kill_at_s);
        return;
    }

    drain->kill_at_s = kill_at_s;
    drain_renew(drain);
    ev_timer_init(&drain->check, on_check, CHECK_S, CHECK_S);
    drain->check.data = drain;
    ev_timer_start(drain->loop, &drain->check);
}

void drain_renew(struct drain *drain)
{
    drain->progress_at_s = clock_now_s();
}

void drain_stop(struct drain *drain)
{
    ev_timer_stop(drain->loop, &drain->check);
    drain->kill_at_s = 0;
}
