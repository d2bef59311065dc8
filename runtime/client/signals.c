#include "runtime/client/signals.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "runtime/util/clock.h"
#include "runtime/util/loop.h"
#include "runtime/util/status.h"

/* timeout(1) and a terminal that hangs up each send their one signal twice, and one that is sent to
 * a process group also comes from a parent that passes it on. */
#define ECHO_S 0.5

static bool had_interrupt_key;

/* The loop's timers, --timeout among them, stand still meanwhile. */
static void suspend(const struct signals *signals, struct ev_loop *loop)
{
    signals->order(signals->context, ORDER_SIGNAL, SIGSTOP);
    session_flush(signals->session);
    ev_suspend(loop);
    (void)raise(SIGSTOP);
    ev_resume(loop);
    signals->order(signals->context, ORDER_SIGNAL, SIGCONT);
}

static void terminate(struct signals *signals, int number)
{
    double now_s = clock_now_s();

    if (signals->terminated_at_s == 0) {
        signals->terminated_at_s = now_s;
        signals->order(signals->context, ORDER_TERMINATE, number);
    } else if (now_s - signals->terminated_at_s > ECHO_S) {
        signals->order(signals->context, ORDER_TERMINATE, SIGKILL);
    }
}

static void on_signal(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)events;
    struct signals *signals = watcher->data;
    struct signalfd_siginfo arrival;

    if (read(watcher->fd, &arrival, sizeof arrival) != sizeof arrival)
        return;

    int number = (int)arrival.ssi_signo;
    bool is_key = number == SIGINT && arrival.ssi_code == SI_KERNEL;

    had_interrupt_key |= is_key;
    if (number == SIGUSR1 || number == SIGUSR2)
        signals->order(signals->context, ORDER_SIGNAL, number);
    else if (number == SIGTSTP)
        suspend(signals, loop);
    else if (is_key)
        signals->order(signals->context, ORDER_INTERRUPT, number);
    else
        terminate(signals, number);
}

static bool is_under_nohup(void)
{
    struct sigaction action;

    return sigaction(SIGHUP, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

/* libev's own watchers would not tell a key from a call to kill(). */
void signals_watch(struct signals *signals, struct ev_loop *loop)
{
    static const int watched[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGTSTP};
    sigset_t set;

    sigemptyset(&set);
    for (size_t i = 0; i < sizeof watched / sizeof *watched; i++) {
        if (watched[i] != SIGHUP || !is_under_nohup())
            sigaddset(&set, watched[i]);
    }
    pthread_sigmask(SIG_SETMASK, &set, NULL);

    int descriptor = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);

    if (descriptor < 0) {
        help_show("no-resources", HELP_ARGS("what", "a descriptor", "cause", strerror(errno)));
        exit(STATUS_LAUNCHER);
    }
    ev_io_init(&signals->arrivals, on_signal, descriptor, EV_READ);
    signals->arrivals.data = signals;
    ev_io_start(loop, &signals->arrivals);
}

void signals_die_if_interrupted(int status)
{
    bool parent_had_key = had_interrupt_key && getpgid(getppid()) == getpgrp();

    if (!parent_had_key || status != STATUS_SIGNAL + SIGINT)
        return;

    (void)fflush(NULL);
    loop_unblock_signals();
    (void)raise(SIGINT);
}
