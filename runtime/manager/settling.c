#include "runtime/manager/settling.h"

#include <math.h>

#include "runtime/messages/job.h"

#define STARTING_QUIET_S 2.0
#define LIMIT_S 2.0

static void on_quiet(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    struct settling *settling = timer->data;
    settling_cancel(settling);
    settling->settled(settling->context);
}

void settling_add_failure(struct settling *settling, bool like_the_first)
{
    if (settling->over)
        return;

    double now_s = ev_now(settling->loop);
    bool first = settling->failed_at_s == 0;
    if (first) {
        settling->failed_at_s = now_s;
        ev_init(&settling->quiet, on_quiet);
        settling->quiet.data = settling;
        settling_call_roll(settling);
    }

    bool started = settling->started_at_s > 0;
    bool limit_reached =
        started && now_s > fmax(settling->started_at_s, settling->failed_at_s) + LIMIT_S;
    settling->quiet.repeat = started ? SETTLING_QUIET_S : STARTING_QUIET_S;
    if (first || (like_the_first && !limit_reached))
        ev_timer_again(settling->loop, &settling->quiet);
}

void settling_call_roll(struct settling *settling)
{
    if (!settling->roll_called)
        channel_send(settling->channel, CHANNEL_ALL, &(struct message){.kind = MESSAGE_ROLL_CALL});
    settling->roll_called = true;
}

void settling_hear_started(struct settling *settling)
{
    settling->started_at_s = ev_now(settling->loop);
    if (settling->failed_at_s > 0)
        settling_add_failure(settling, true);
}

void settling_cancel(struct settling *settling)
{
    settling->over = true;
    ev_timer_stop(settling->loop, &settling->quiet);
}
