#include "runtime/daemon/shells.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include <utlist.h>

#include "runtime/util/descendants.h"
#include "runtime/util/descriptors.h"
#include "runtime/util/memory.h"
#include "runtime/util/scratch.h"
#include "runtime/util/status.h"

/* For a shell to clean up, before it is killed and the daemon does that. libpmix can deadlock. */
#define CLEAN_UP_TIMEOUT_S 6.0

/* Shells beyond the one that is kept ready end after this long without a job. */
#define SURPLUS_IDLE_S 1.0

/* A process that is stuck in the kernel dies when it comes out; we do not wait for that. */
#define SWEEP_INTERVAL_S 0.01
#define SWEEPS_MAX 300

struct shell_process {
    struct shell_process *prev, *next;
    struct shells *shells;
    struct ipc *ipc; /* NULL once it is retired */
    bool hung_up;
    ev_child exit; /* active until it is reaped */
    ev_timer timer;
    int sweeps;

    json_int_t family; /* or 0 while it takes none of that family's jobs */
    unsigned jobs;
    unsigned unreleased;
    bool reusable;
    bool has_topology;
    struct scratch_names scratch;
};

struct shells {
    struct ev_loop *loop;
    struct node *node;
    struct shells_events events;
    struct first_shell first;
    struct shell_process *all; /* the last to have been used comes first */
    char *topology;
    void (*stopped)(void *context);
    void *stopped_context;
    ev_idle ended; /* never started, only fed */
};

static bool is_ready(const struct shell_process *shell)
{
    return shell->ipc && !shell->hung_up && ev_is_active(&shell->exit) && shell->jobs == 0;
}

static struct shell_process *find_ready(const struct shells *shells,
                                        const struct shell_process *other_than)
{
    struct shell_process *shell = shells->all;

    while (shell && (shell == other_than || !is_ready(shell)))
        shell = shell->next;
    return shell;
}

static void set_timer(struct shell_process *shell, void (*call)(struct ev_loop *, ev_timer *, int),
                      double seconds)
{
    ev_timer_stop(shell->shells->loop, &shell->timer);
    ev_timer_init(&shell->timer, call, seconds, 0);
    ev_timer_start(shell->shells->loop, &shell->timer);
}

/* ---- Ending ---- */

static void free_shell(struct shell_process *shell)
{
    struct shells *shells = shell->shells;

    ev_timer_stop(shells->loop, &shell->timer);
    DL_DELETE(shells->all, shell);
    free(shell);
    if (shells->stopped && !shells->all)
        ev_feed_event(shells->loop, &shells->ended, EV_CUSTOM);
}

static bool is_spared(void *context, pid_t child)
{
    const struct shells *shells = context;
    const struct shell_process *shell;

    DL_FOREACH (shells->all, shell) {
        if (ev_is_active(&shell->exit) && shell->exit.pid == child)
            return true;
    }
    for (size_t i = 0; i < shells->first.inherited_count; i++) {
        if (shells->first.inherited[i] == child)
            return true;
    }
    return node_owns_process(shells->node, child);
}

/* What a dead shell had below it has come to us. */
static void on_sweep(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    struct shell_process *shell = timer->data;
    struct shells *shells = shell->shells;

    if (descendants_signal(SIGKILL, is_spared, shells) && ++shell->sweeps < SWEEPS_MAX) {
        set_timer(shell, on_sweep, SWEEP_INTERVAL_S);
        return;
    }

    scratch_remove_named(&shell->scratch);
    if (shell->jobs > 0 && !shells->stopped)
        shells->events.swept(shells->events.context, shell);
    free_shell(shell);
}

/* It is judged once it has been reaped and all that it sent has been read. */
static void check_dead(struct shell_process *shell)
{
    const struct shells *shells = shell->shells;
    int state = shell->exit.rstatus;

    if (ev_is_active(&shell->exit) || (shell->ipc && !shell->hung_up))
        return;

    if (shell->ipc && shell->jobs > 0) {
        char *cause = WIFSIGNALED(state)
                          ? memory_format(SHELL_NAME " died of signal %d (%s)", WTERMSIG(state),
                                          strsignal(WTERMSIG(state)))
                          : memory_format(SHELL_NAME " exited with status %d", WEXITSTATUS(state));

        shells->events.lost(shells->events.context, shell, cause);
        free(cause);
    }
    ipc_free(shell->ipc);
    shell->ipc = NULL;
    shell->family = 0;

    if (state == 0 && shell->jobs == 0)
        free_shell(shell);
    else
        set_timer(shell, on_sweep, 0);
}

static bool has_ended(int state)
{
    return WIFEXITED(state) || WIFSIGNALED(state);
}

/* A shell that stayed stopped would hold up its jobs and their ending, or the next job. To suspend
 * a job is to stop its ranks, and a debugger's stops are not reported here. */
static void on_state_change(struct ev_loop *loop, ev_child *watcher, int events)
{
    (void)events;
    if (WIFSTOPPED(watcher->rstatus))
        (void)kill(watcher->pid, SIGCONT);
    if (!has_ended(watcher->rstatus))
        return;

    ev_child_stop(loop, watcher);
    check_dead(watcher->data);
}

static void signal_shell(const struct shell_process *shell, int number)
{
    bool reaped = ev_is_pending(&shell->exit) && has_ended(shell->exit.rstatus);

    if (ev_is_active(&shell->exit) && !reaped)
        (void)kill(shell->exit.pid, number);
}

static void on_overdue(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    signal_shell(timer->data, SIGKILL);
}

static void on_hung_up(void *context)
{
    struct shell_process *shell = context;

    shell->hung_up = true;
    set_timer(shell, on_overdue, SURPLUS_IDLE_S);
    check_dead(shell);
}

/* The end of its socket makes a shell clean up and exit. */
static void retire(struct shell_process *shell)
{
    if (!shell->ipc)
        return;

    message_send(ipc_channel(shell->ipc), CHANNEL_PEER, MESSAGE_DISMISS, NULL, NULL);
    ipc_free(shell->ipc);
    shell->ipc = NULL;
    shell->family = 0;
    shell->jobs = 0;
    set_timer(shell, on_overdue, CLEAN_UP_TIMEOUT_S);
    check_dead(shell);
}

static void on_idle(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    struct shell_process *shell = timer->data;

    if (find_ready(shell->shells, shell))
        retire(shell);
}

/* ---- Starting ---- */

static struct shell_process *adopt(struct shells *shells, pid_t process, int socket)
{
    struct shell_process *shell = memory_new(1, sizeof *shell);

    shell->shells = shells;
    shell->ipc =
        ipc_new(shells->loop, socket, &(struct ipc_events){.ended = on_hung_up, .context = shell});
    ev_child_init(&shell->exit, on_state_change, process, 1);
    ev_init(&shell->timer, on_idle);
    shell->exit.data = shell->timer.data = shell;
    ev_child_start(shells->loop, &shell->exit);
    DL_PREPEND(shells->all, shell);
    return shell;
}

/* A fork of the daemon would hold its key, its devices and its connections, so this runs the
 * program anew. posix_spawn() could not give back the limit on descriptors. */
// NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
static pid_t run_shell(int socket)
{
    static char *const arguments[] = {SHELL_NAME, NULL};
    const struct rlimit *limit = descriptors_given_limit();
    pid_t process = vfork();

    if (process == 0) {
        if (dup2(socket, SHELL_SOCKET) >= 0 && fcntl(SHELL_SOCKET, F_SETFD, 0) == 0) {
            closefrom(SHELL_SOCKET + 1);
            (void)setrlimit(RLIMIT_NOFILE, limit);
            execv("/proc/self/exe", arguments);
        }
        _exit(STATUS_CANNOT_RUN);
    }
    return process;
}
// NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)

static struct shell_process *start_shell(struct shells *shells)
{
    int ends[2];
    sigset_t all;
    sigset_t previous;

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return NULL;
    descriptors_keep_ahead(ends[1]);

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    pid_t process = run_shell(ends[1]);
    int error = errno;
    pthread_sigmask(SIG_SETMASK, &previous, NULL);

    close(ends[1]);
    if (process < 0)
        close(ends[0]);
    errno = error;
    return process < 0 ? NULL : adopt(shells, process, ends[0]);
}

struct shell_process *shells_take(struct shells *shells, json_int_t family)
{
    struct shell_process *shell = shells->all;

    while (shell && shell->family != family)
        shell = shell->next;
    if (!shell) {
        shell = find_ready(shells, NULL);
        shell = shell ? shell : start_shell(shells);
        if (!shell)
            return NULL;

        ev_timer_stop(shells->loop, &shell->timer);
        shell->family = family;
        shell->reusable = true;
        scratch_pick_names(&shell->scratch);
        channel_send(ipc_channel(shell->ipc), CHANNEL_PEER,
                     &(struct message){.kind = MESSAGE_SCRATCH,
                                       .data = &shell->scratch,
                                       .size = sizeof shell->scratch});
    }
    if (shells->topology && !shell->has_topology) {
        message_send(ipc_channel(shell->ipc), CHANNEL_PEER, MESSAGE_TOPOLOGY, NULL,
                     shells->topology);
        shell->has_topology = true;
    }
    shell->jobs++;
    shell->unreleased++;
    return shell;
}

void shells_keep_topology(struct shells *shells, const char *xml)
{
    if (!shells->topology)
        shells->topology = memory_copy(xml);
}

struct ipc *shell_process_ipc(const struct shell_process *shell)
{
    return shell->ipc;
}

/* With its last job it lets go of libpmix, so a later one of the family needs another shell. */
void shell_process_release(struct shell_process *shell)
{
    if (--shell->unreleased > 0 || !shell->ipc)
        return;

    shell->family = 0;
    set_timer(shell, on_overdue, CLEAN_UP_TIMEOUT_S);
}

void shell_process_give_back(struct shell_process *shell, bool released, bool reusable)
{
    struct shells *shells = shell->shells;

    shell->reusable &= reusable;
    shell->unreleased -= !released;
    if (--shell->jobs > 0 || !shell->ipc)
        return;

    shell->family = 0;
    if (shell->reusable) {
        DL_DELETE(shells->all, shell);
        DL_PREPEND(shells->all, shell);
        set_timer(shell, on_idle, SURPLUS_IDLE_S);
        return;
    }

    retire(shell);
    if (released && !find_ready(shells, NULL))
        start_shell(shells);
}

/* ---- The whole ---- */

static void on_all_ended(struct ev_loop *loop, ev_idle *watcher, int events)
{
    (void)loop, (void)events;
    const struct shells *shells = watcher->data;

    shells->stopped(shells->stopped_context);
}

struct shells *shells_new(struct ev_loop *loop, struct node *node, struct first_shell first,
                          const struct shells_events *events)
{
    struct shells *shells = memory_new(1, sizeof *shells);

    *shells = (struct shells){.loop = loop, .node = node, .events = *events, .first = first};
    ev_idle_init(&shells->ended, on_all_ended);
    shells->ended.data = shells;
    adopt(shells, first.process, first.socket);
    return shells;
}

bool shells_signal(const struct shells *shells, int number)
{
    const struct shell_process *shell;
    bool any = false;

    DL_FOREACH (shells->all, shell) {
        if (shell->jobs > 0)
            signal_shell(shell, number);
        any |= shell->jobs > 0;
    }
    return any;
}

void shells_stop(struct shells *shells, void (*stopped)(void *context), void *context)
{
    struct shell_process *shell;
    struct shell_process *next;

    shells->stopped = stopped;
    shells->stopped_context = context;
    if (!shells->all)
        ev_feed_event(shells->loop, &shells->ended, EV_CUSTOM);
    DL_FOREACH_SAFE (shells->all, shell, next)
        retire(shell);
}

void shells_free(struct shells *shells)
{
    free(shells->topology);
    free(shells);
}
