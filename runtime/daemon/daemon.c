#include "runtime/daemon/daemon.h"

#include <signal.h>
#include <sys/prctl.h>

#include "runtime/daemon/daemon_jobs.h"
#include "runtime/messages/job.h"
#include "runtime/messages/stacks.h"
#include "runtime/util/descriptors.h"
#include "runtime/util/loop.h"
#include "runtime/util/status.h"

/* For the daemons below to end. */
#define STOP_TIMEOUT_S 8.0

static const int ending_signals[] = {SIGHUP, SIGINT, SIGTERM};
#define ENDING_SIGNALS (sizeof ending_signals / sizeof *ending_signals)

struct daemon {
    struct ev_loop *loop;
    struct node *node;
    struct daemon_jobs *jobs;
    ev_signal signals[ENDING_SIGNALS];
    ev_timer leaving; /* runs while the ranks have their grace, after a signal */
    int unstopped;    /* of the node and the jobs; 0 until they are told to stop */
    int status;
};

static void on_stopped(void *context)
{
    struct daemon *daemon = context;

    if (--daemon->unstopped == 0)
        ev_break(daemon->loop, EVBREAK_ALL);
}

static void stop(void *context)
{
    struct daemon *daemon = context;

    if (daemon->unstopped > 0)
        return;

    daemon->unstopped = 2;
    node_stop(daemon->node, STOP_TIMEOUT_S, on_stopped, daemon);
    daemon_jobs_stop(daemon->jobs, on_stopped, daemon);
}

static void on_leaving(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    stop(timer->data);
}

static void on_emptied(void *context)
{
    struct daemon *daemon = context;

    if (ev_is_active(&daemon->leaving))
        ev_feed_event(daemon->loop, &daemon->leaving, EV_TIMER);
}

static void on_ending_signal(struct ev_loop *loop, ev_signal *watcher, int events)
{
    (void)events;
    struct daemon *daemon = watcher->data;

    if (daemon->status != 0 || daemon->unstopped > 0)
        return;

    daemon->status = STATUS_SIGNAL + watcher->signum;
    ev_timer_set(&daemon->leaving, daemon_jobs_signal(daemon->jobs, watcher->signum), 0);
    ev_timer_start(loop, &daemon->leaving);
}

int daemon_run(struct first_shell first)
{
    struct daemon daemon = {.loop = loop_open()};

    (void)prctl(PR_SET_CHILD_SUBREAPER, 1);
    (void)descriptors_given_limit();

    /* Until it has joined, a daemon has nothing to clean up, and any signal may end it. */
    loop_unblock_signals();
    daemon.node =
        node_start_daemon(daemon.loop, &(struct node_events){.context = &daemon, .released = stop});
    if (!daemon.node)
        return STATUS_LAUNCHER;

    for (size_t i = 0; i < ENDING_SIGNALS; i++) {
        ev_signal_init(&daemon.signals[i], on_ending_signal, ending_signals[i]);
        daemon.signals[i].data = &daemon;
        ev_signal_start(daemon.loop, &daemon.signals[i]);
    }
    ev_init(&daemon.leaving, on_leaving);
    daemon.leaving.data = &daemon;
    daemon.jobs = daemon_jobs_new(daemon.loop, daemon.node, first, on_emptied, &daemon);
    tree_merge_with(node_tree(daemon.node), MESSAGE_STACKS, stacks_merge, NULL);
    ev_run(daemon.loop, 0);

    daemon_jobs_free(daemon.jobs);
    node_free(daemon.node);
    return daemon.status;
}
