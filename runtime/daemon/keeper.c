#include "runtime/daemon/keeper.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/util/descendants.h"
#include "runtime/util/scratch.h"
#include "runtime/util/status.h"

/* Longer than a worker that is ending waits for the daemons below it. */
#define WORKER_PATIENCE_MS 15000

void keeper_clean_up(void)
{
    descendants_kill();
    scratch_remove();
}

static int open_signals(void)
{
    sigset_t awaited;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGCHLD);
    sigaddset(&awaited, SIGHUP);
    sigaddset(&awaited, SIGINT);
    sigaddset(&awaited, SIGTERM);
    return signalfd(-1, &awaited, SFD_CLOEXEC | SFD_NONBLOCK);
}

/* A needless SIGCONT would cancel the stop that an attaching debugger or leak checker waits for. */
static void wake_if_stopped(pid_t worker)
{
    siginfo_t change = {0};
    if (waitid(P_PID, (id_t)worker, &change, WSTOPPED | WNOHANG) == 0 && change.si_pid == worker)
        (void)kill(worker, SIGCONT);
}

/* A worker that is stopped or stuck would miss the end of the lifeline, and its ranks run on. */
static int await_worker(pid_t worker, int signals)
{
    struct pollfd watched[] = {{.fd = signals, .events = POLLIN},
                               {.fd = STDIN_FILENO, .events = POLLRDHUP}};
    struct pollfd *lifeline = &watched[1];
    bool ending = false;
    int state;

    while (waitpid(worker, &state, WNOHANG) != worker) {
        if (poll(watched, 2, ending ? WORKER_PATIENCE_MS : -1) == 0)
            (void)kill(worker, SIGKILL);

        struct signalfd_siginfo heard;
        bool told_to_end = read(signals, &heard, sizeof heard) > 0 && heard.ssi_signo != SIGCHLD;
        ending |= told_to_end;
        if (told_to_end)
            (void)kill(worker, SIGTERM);
        if (told_to_end || lifeline->revents)
            lifeline->fd = -1;
        if (lifeline->fd < 0)
            wake_if_stopped(worker);
    }
    return state;
}

/* The name keeps `killall oobd` from taking both processes at once. */
static _Noreturn void keep(pid_t worker, int signals)
{
    (void)prctl(PR_SET_NAME, "oob-keeper");

    int state = await_worker(worker, signals);
    if (state == 0)
        _exit(EXIT_SUCCESS);

    keeper_clean_up();
    _exit(status_of_process(state));
}

bool keeper_start(void)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    (void)signal(SIGCHLD, SIG_DFL);

    int signals = open_signals();
    if (signals < 0)
        return false;

    scratch_share();
    (void)prctl(PR_SET_CHILD_SUBREAPER, 1);
    pid_t keeper = getpid();
    pid_t worker = fork();
    if (worker < 0)
        return false;
    if (worker > 0)
        keep(worker, signals);
    close(signals);

    /* In a group of its own, the worker outlives a signal to the keeper's. */
    (void)setpgid(0, 0);
    (void)prctl(PR_SET_CHILD_SUBREAPER, 1);
    (void)prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (getppid() != keeper)
        _exit(STATUS_LAUNCHER);
    return true;
}

/* The leader of a process group cannot make a session, so it joins the keeper's group first. */
void keeper_leave_session(void)
{
    if (setpgid(0, getpgid(getppid())) == 0)
        (void)setsid();
}
