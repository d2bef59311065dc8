#include "runtime/client/drain.h"

#include <sys/param.h>

#include "runtime/util/clock.h"

#define CANCELLED_S 2.0 /* from KILL */

static void on_timer(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop;
    (void)events;
    struct drain *drain = timer->data;

    drain->has_expired = true;
    drain->expired(drain->context);
}

void drain_begin(struct drain *drain, double grace_s, bool cancelled)
{
    double now_s = clock_now_s();
    double kill_at_s = now_s + grace_s;

    if (drain->kill_at_s > 0)
        kill_at_s =
            MIN(kill_at_s, drain->cancelled ? drain->kill_at_s : MAX(drain->kill_at_s, now_s));
    drain->kill_at_s = kill_at_s;
    drain->cancelled |= cancelled;
    if (!drain->cancelled || drain->has_expired)
        return;

    ev_timer_stop(drain->loop, &drain->timer);
    ev_timer_init(&drain->timer, on_timer, kill_at_s + CANCELLED_S - now_s, 0);
    drain->timer.data = drain;
    ev_timer_start(drain->loop, &drain->timer);
}

void drain_stop(struct drain *drain)
{
    ev_timer_stop(drain->loop, &drain->timer);
    drain->kill_at_s = 0;
}
