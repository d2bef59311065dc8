#include "runtime/job/keeper.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/job/descendants.h"
#include "runtime/job/scratch.h"
#include "runtime/job/status.h"

/* A dead worker leaves us the daemons that it started on this machine. Their lifelines have ended,
 * and they need a moment to remove their own folders. */
#define ORPHAN_PATIENCE_MS 1000

void keeper_clean_up(void)
{
    descendants_kill();
    scratch_remove();
}

static int await_worker(pid_t worker)
{
    sigset_t awaited;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGCHLD);
    sigaddset(&awaited, SIGHUP);
    sigaddset(&awaited, SIGINT);
    sigaddset(&awaited, SIGTERM);

    for (;;) {
        int number = sigwaitinfo(&awaited, NULL);
        int state;
        if (number > 0 && number != SIGCHLD)
            (void)kill(worker, SIGTERM);
        else if (waitpid(worker, &state, WNOHANG) == worker)
            return state;
    }
}

/* Launchers have sessions of their own, and ranks share ours. */
static bool may_be_launcher(void *context, pid_t child)
{
    (void)context;
    return getsid(child) != getsid(0);
}

/* The name keeps `killall oobd` from taking both processes at once. */
static _Noreturn void keep(pid_t worker)
{
    (void)prctl(PR_SET_NAME, "oob-keeper");

    int state = await_worker(worker);
    if (state == 0)
        _exit(EXIT_SUCCESS);

    descendants_signal(SIGKILL, may_be_launcher, NULL);
    (void)descendants_await(ORPHAN_PATIENCE_MS);
    keeper_clean_up();
    _exit(status_of_process(state));
}

bool keeper_start(void)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    (void)signal(SIGCHLD, SIG_DFL);

    scratch_share();
    (void)prctl(PR_SET_CHILD_SUBREAPER, 1);
    pid_t keeper = getpid();
    pid_t worker = fork();
    if (worker < 0)
        return false;
    if (worker > 0)
        keep(worker);

    /* In a group of its own, the worker outlives a signal to the keeper's. */
    (void)setpgid(0, 0);
    (void)prctl(PR_SET_CHILD_SUBREAPER, 1);
    (void)prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (getppid() != keeper)
        _exit(STATUS_LAUNCHER);
    return true;
}
