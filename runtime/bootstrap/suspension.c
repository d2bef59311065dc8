#include "runtime/bootstrap/suspension.h"

#include "runtime/overlay/transport.h"

#define PATIENCE_S 1.0

/* Returns how many children have joined, and so can answer. */
static int tell_children(struct suspension *suspension, const char *kind, int timeout_ms)
{
    struct tree *tree = suspension->tree;
    int joined = 0;

    for (int child = 0; child < tree_child_count(tree); child++) {
        if (tree_child_peer(tree, child) != TREE_PEER_NONE) {
            oob_watch(suspension->endpoint, tree_child_peer(tree, child), timeout_ms);
            joined++;
        }
        channel_send(tree_channel(tree), tree_child(tree, child).first,
                     &(struct message){.kind = kind});
    }
    return joined;
}

static bool on_suspend(void *context, const struct message *message)
{
    struct suspension *suspension = context;

    oob_watch(suspension->endpoint, tree_parent_peer(suspension->tree), OOB_WATCH_SUSPENDED);
    channel_send(tree_channel(suspension->tree), message->source,
                 &(struct message){.kind = "tree.suspended"});
    return true;
}

static bool on_resume(void *context, const struct message *message)
{
    struct suspension *suspension = context;

    (void)message;
    oob_watch(suspension->endpoint, tree_parent_peer(suspension->tree),
              suspension->peer_timeout_ms);
    return true;
}

static bool on_suspended(void *context, const struct message *message)
{
    struct suspension *suspension = context;

    (void)message;
    if (ev_is_active(&suspension->wait) && --suspension->unanswered == 0)
        ev_feed_event(suspension->loop, &suspension->wait, EV_TIMER);
    return true;
}

static void on_ready(struct ev_loop *loop, ev_timer *timer, int events)
{
    struct suspension *suspension = timer->data;

    (void)events;
    ev_timer_stop(loop, timer);
    suspension->ready(suspension->context);
}

void suspension_serve(struct suspension *suspension)
{
    ev_init(&suspension->wait, on_ready);
    suspension->wait.data = suspension;
    channel_handle(tree_channel(suspension->tree), "tree.suspend", on_suspend, suspension);
    channel_handle(tree_channel(suspension->tree), "tree.suspended", on_suspended, suspension);
    channel_handle(tree_channel(suspension->tree), "tree.resume", on_resume, suspension);
}

void suspension_begin(struct suspension *suspension, void (*ready)(void *context), void *context)
{
    suspension_cancel(suspension);
    suspension->ready = ready;
    suspension->context = context;
    suspension->unanswered = tell_children(suspension, "tree.suspend", OOB_WATCH_SUSPENDED);
    ev_timer_set(&suspension->wait, suspension->unanswered > 0 ? PATIENCE_S : 0, 0);
    ev_timer_start(suspension->loop, &suspension->wait);
}

void suspension_end(struct suspension *suspension)
{
    suspension_cancel(suspension);
    tell_children(suspension, "tree.resume", suspension->peer_timeout_ms);
}

void suspension_cancel(struct suspension *suspension)
{
    if (suspension->loop)
        ev_timer_stop(suspension->loop, &suspension->wait);
}
