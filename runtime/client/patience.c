#include "runtime/client/patience.h"

#include <math.h>

#define INTERRUPTED_S 2.0 /* in all, from KILL */
#define HOST_S 4.0        /* otherwise, while no output comes */
#define READER_S 10.0     /* or while none is read */
#define CHECK_S 0.2

static double give_up_at(const struct patience *patience)
{
    if (patience->interrupted)
        return patience->kill_at_s + INTERRUPTED_S;
    if (!console_is_empty(patience->console))
        return fmax(patience->kill_at_s, patience->progress_at_s + READER_S);
    return fmax(patience->kill_at_s, patience->progress_at_s) + HOST_S;
}

static void on_check(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)events;
    struct patience *patience = timer->data;
    uint64_t progress = console_progress(patience->console);
    if (progress != patience->progress)
        patience_renew(patience);
    patience->progress = progress;

    if (ev_now(loop) >= give_up_at(patience)) {
        ev_timer_stop(loop, timer);
        patience->exhausted(patience->context);
    }
}

void patience_begin(struct patience *patience, double grace_s)
{
    double kill_at_s = ev_now(patience->loop) + grace_s;
    if (patience_has_begun(patience)) {
        patience->kill_at_s = fmin(patience->kill_at_s, kill_at_s);
        return;
    }

    patience->kill_at_s = kill_at_s;
    patience_renew(patience);
    ev_timer_init(&patience->check, on_check, CHECK_S, CHECK_S);
    patience->check.data = patience;
    ev_timer_start(patience->loop, &patience->check);
}

bool patience_has_begun(const struct patience *patience)
{
    return patience->kill_at_s > 0;
}

void patience_renew(struct patience *patience)
{
    patience->progress_at_s = ev_now(patience->loop);
}
