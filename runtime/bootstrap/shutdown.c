#include "runtime/bootstrap/shutdown.h"

/* Agents that outstay the deadline are being killed, and must still be reaped. */
static void on_deadline(struct ev_loop *loop, ev_timer *timer, int events)
{
    struct shutdown *shutdown = timer->data;
    void (*done)(void *context) = shutdown->done;

    (void)loop, (void)events;
    if (!shutdown->agents_ended)
        return;

    shutdown->done = NULL;
    done(shutdown->context);
}

static void set_deadline(struct shutdown *shutdown, double seconds)
{
    shutdown_cancel(shutdown);
    ev_timer_init(&shutdown->deadline, on_deadline, seconds, 0);
    shutdown->deadline.data = shutdown;
    ev_timer_start(shutdown->loop, &shutdown->deadline);
}

void shutdown_review(struct shutdown *shutdown)
{
    if (shutdown->done && shutdown->agents_ended &&
        (!ev_is_active(&shutdown->deadline) || !tree_awaits_children(shutdown->tree)))
        set_deadline(shutdown, 0);
}

static void on_agents_ended(void *context)
{
    struct shutdown *shutdown = context;

    shutdown->agents_ended = true;
    shutdown_review(shutdown);
}

void shutdown_await(struct shutdown *shutdown, double timeout_s, void (*done)(void *context),
                    void *context)
{
    shutdown->done = done;
    shutdown->context = context;
    set_deadline(shutdown, timeout_s);

    /* Daemons that are left to be adopted run on, and their agents with them. */
    if (tree_has_ended(shutdown->tree))
        spawner_await(shutdown->spawner, timeout_s, on_agents_ended, shutdown);
    else
        on_agents_ended(shutdown);
}

void shutdown_cancel(struct shutdown *shutdown)
{
    ev_timer_stop(shutdown->loop, &shutdown->deadline);
}
