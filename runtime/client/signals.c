#include "runtime/client/signals.h"

#include <signal.h>

#include "runtime/messages/job.h"
#include "runtime/util/loop.h"

/* timeout(1) and a terminal that hangs up each send their one signal twice. */
#define ECHO_S 0.5

static const int watched[SIGNALS_WATCHED] = {SIGINT,  SIGTERM, SIGHUP,  SIGQUIT,
                                             SIGUSR1, SIGUSR2, SIGTSTP, SIGCONT};

static void pass_on(const struct signals *signals, int number)
{
    if (signals->node)
        message_send_signal(node_channel(signals->node), MESSAGE_SIGNAL, number);
}

static void resume(struct signals *signals)
{
    if (!signals->suspending)
        return;

    signals->suspending = false;
    if (signals->node)
        node_resume(signals->node);
    pass_on(signals, SIGCONT);
}

/* The loop's timers, --timeout among them, stand still meanwhile. */
static void stop_self(void *context)
{
    struct signals *signals = context;
    if (!signals->suspending)
        return;

    ev_suspend(signals->loop);
    (void)raise(SIGSTOP);
    ev_resume(signals->loop);
    resume(signals);
}

static void suspend(struct signals *signals)
{
    if (signals->suspending)
        return;

    signals->suspending = true;
    pass_on(signals, SIGSTOP);
    if (signals->node)
        node_suspend(signals->node, stop_self, signals);
    else
        stop_self(signals);
}

static void interrupt(struct signals *signals, int number)
{
    resume(signals);

    double now_s = ev_now(signals->loop);
    if (signals->interrupted_at_s == 0) {
        signals->interrupted_at_s = now_s;
        signals->interrupted(signals->context, number);
    } else if (number == SIGINT || now_s - signals->interrupted_at_s > ECHO_S) {
        signals->hurried(signals->context);
    }
}

static void on_signal(struct ev_loop *loop, ev_signal *watcher, int events)
{
    (void)loop, (void)events;
    switch (watcher->signum) {
    case SIGUSR1:
    case SIGUSR2:
        pass_on(watcher->data, watcher->signum);
        break;
    case SIGTSTP:
        suspend(watcher->data);
        break;
    case SIGCONT:
        resume(watcher->data);
        break;
    default:
        interrupt(watcher->data, watcher->signum);
    }
}

static bool is_under_nohup(void)
{
    struct sigaction action;
    return sigaction(SIGHUP, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

void signals_watch(struct signals *signals, struct ev_loop *loop)
{
    signals->loop = loop;
    for (int i = 0; i < SIGNALS_WATCHED; i++) {
        ev_signal_init(&signals->watchers[i], on_signal, watched[i]);
        signals->watchers[i].data = signals;
        if (watched[i] != SIGHUP || !is_under_nohup())
            ev_signal_start(loop, &signals->watchers[i]);
    }
    loop_unblock_signals();
}
