#include "runtime/shell/shell.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <utlist.h>

#include "runtime/shell/shell_job.h"
#include "runtime/util/descendants.h"
#include "runtime/util/loop.h"
#include "runtime/util/memory.h"
#include "runtime/util/process_status.h"
#include "runtime/util/scratch.h"
#include "runtime/wireup/shared_topology.h"

static const int ending_signals[] = {SIGHUP, SIGINT, SIGTERM};
#define ENDING_SIGNALS (sizeof ending_signals / sizeof *ending_signals)

struct entry {
    struct entry *prev, *next;
    struct shell *shell;
    struct channel *channel;
    struct shell_job *job;
};

struct shell {
    struct ev_loop *loop;
    struct ipc *ipc;
    struct wireup_host *wireup; /* while it has jobs */
    struct entry *entries;
    char *host; /* from its first job until it ends with the daemon alive */
    ev_signal signals[ENDING_SIGNALS];
    ev_io lifeline;
    ev_idle early_release; /* never started, only fed */
};

/* ---- Cleaning up ---- */

/* True if the shell can serve no other job. */
static bool remove_entry(struct entry *entry)
{
    struct shell *shell = entry->shell;

    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it is in the list
    DL_DELETE(shell->entries, entry);
    shell_job_kill(entry->job);
    if (!shell->entries)
        descendants_kill();
    shell_job_free(entry->job);
    channel_handle(entry->channel, MESSAGE_RELEASE, NULL, NULL);
    free(entry);
    if (shell->entries)
        return false;

    bool spent = shell->wireup && wireup_host_is_spent(shell->wireup);

    wireup_host_free(shell->wireup);
    shell->wireup = NULL;
    scratch_remove();
    return spent;
}

static void release(struct entry *entry)
{
    struct channel *channel = entry->channel;
    bool spent = remove_entry(entry);

    message_send(channel, CHANNEL_PEER, MESSAGE_SHELL_CLEAN,
                 memory_check(json_pack("{sb}", "spent", spent)), NULL);
}

static bool on_release(void *context, const struct message *message)
{
    (void)message;
    release(context);
    return true;
}

/* A job with no other host, which has left nothing running, need not wait for the manager's word.
 */
static void on_early_release(struct ev_loop *loop, ev_idle *watcher, int events)
{
    (void)loop, (void)events;
    const struct shell *shell = watcher->data;
    struct entry *only = shell->entries;

    if (only && only->job && !only->next && channel_host_count(only->channel) == 1 &&
        shell_job_has_ended(only->job) && !wireup_host_is_spent(shell->wireup) &&
        !descendants_exist())
        release(only);
}

static void on_ranks_ended(void *context)
{
    struct shell *shell = context;

    ev_feed_event(shell->loop, &shell->early_release, EV_CUSTOM);
}

/* What a rank has left running cannot be traced to one world, so it is spared while any goes on. */
static bool on_killing(void *context)
{
    const struct shell *shell = context;
    const struct entry *entry;

    DL_FOREACH (shell->entries, entry) {
        if (entry->job && !shell_job_is_terminating(entry->job))
            return false;
    }
    return descendants_signal(SIGKILL, NULL, NULL);
}

/* ---- The daemon ---- */

static bool on_start(void *context, const struct message *message)
{
    struct entry *entry = context;
    struct shell *shell = entry->shell;

    if (entry->job)
        return false;
    if (!shell->wireup)
        shell->wireup = wireup_host_new(shell->loop);

    entry->job = shell_job_new(shell->loop, shell->wireup, entry->channel, message,
                               &(struct ranks_events){on_ranks_ended, on_killing, shell});
    channel_handle(entry->channel, MESSAGE_RELEASE, on_release, entry);
    return entry->job != NULL;
}

/* MESSAGE_START follows at once. */
static void on_opened(void *context, struct channel *channel)
{
    struct shell *shell = context;
    struct entry *entry = memory_new(1, sizeof *entry);

    *entry = (struct entry){.shell = shell, .channel = channel};
    DL_APPEND(shell->entries, entry);
    if (!shell->host)
        shell->host = memory_copy(channel_name(channel));
    channel_handle(channel, MESSAGE_START, on_start, entry);
}

static void on_closed(void *context, struct channel *closed)
{
    const struct shell *shell = context;
    struct entry *entry;

    DL_SEARCH_SCALAR(shell->entries, entry, channel, closed);
    if (entry)
        remove_entry(entry);
}

static void on_ended(void *context)
{
    ev_break(((struct shell *)context)->loop, EVBREAK_ALL);
}

static bool on_dismiss(void *context, const struct message *message)
{
    (void)message;
    struct shell *shell = context;

    free(shell->host);
    shell->host = NULL;
    on_ended(shell);
    return true;
}

static bool on_scratch(void *context, const struct message *message)
{
    (void)context;
    struct scratch_names names;

    if (message->size != sizeof names)
        return false;
    memcpy(&names, message->data, sizeof names);
    scratch_use_names(&names);
    return true;
}

static bool on_topology(void *context, const struct message *message)
{
    (void)context;
    const char *xml = message_text(message);

    if (xml)
        shared_topology_adopt(xml);
    return xml != NULL;
}

/* A batch system signals every process of a job. The ranks still have their grace. */
static void on_ending_signal(struct ev_loop *loop, ev_signal *watcher, int events)
{
    (void)loop, (void)events;
    struct shell *shell = watcher->data;
    const struct entry *entry;

    if (!shell->entries)
        on_dismiss(shell, NULL);
    DL_FOREACH (shell->entries, entry) {
        if (entry->job)
            shell_job_leave(entry->job, watcher->signum);
    }
}

/* A daemon that is stopped would miss the end of its lifeline, and the ranks would run on. A
 * needless SIGCONT would cancel the stop that an attaching debugger waits for. */
static void on_lifeline_end(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)events;
    struct process_status daemon;

    ev_io_stop(loop, watcher);
    if (process_status_read(getppid(), &daemon) && daemon.state == 'T')
        (void)kill(getppid(), SIGCONT);
}

/* Only the daemon may read it, and libev cannot watch for a hang-up alone. */
static void watch_lifeline(struct shell *shell)
{
    int watch = epoll_create1(EPOLL_CLOEXEC);

    if (watch < 0)
        return;

    (void)epoll_ctl(watch, EPOLL_CTL_ADD, STDIN_FILENO,
                    &(struct epoll_event){.events = EPOLLRDHUP});
    ev_io_init(&shell->lifeline, on_lifeline_end, watch, EV_READ);
    ev_io_start(shell->loop, &shell->lifeline);
}

char *shell_run(int socket)
{
    /* Its own name keeps `killall oobd` from taking both processes at once, and its own group lets
     * it outlive a signal to the daemon's. If the daemon dies while we are stopped, we wake to
     * clean up.
     */
    (void)prctl(PR_SET_NAME, SHELL_NAME);
    (void)setpgid(0, 0);
    (void)prctl(PR_SET_CHILD_SUBREAPER, 1);
    (void)prctl(PR_SET_PDEATHSIG, SIGCONT);
    (void)fcntl(socket, F_SETFD, FD_CLOEXEC);
    (void)dup2(STDERR_FILENO, STDOUT_FILENO);

    struct shell shell = {.loop = loop_open()};

    shell.ipc =
        ipc_new(shell.loop, socket, &(struct ipc_events){on_opened, on_closed, on_ended, &shell});
    channel_handle(ipc_channel(shell.ipc), MESSAGE_SCRATCH, on_scratch, NULL);
    channel_handle(ipc_channel(shell.ipc), MESSAGE_TOPOLOGY, on_topology, NULL);
    channel_handle(ipc_channel(shell.ipc), MESSAGE_DISMISS, on_dismiss, &shell);
    ev_idle_init(&shell.early_release, on_early_release);
    shell.early_release.data = &shell;
    ev_set_priority(&shell.early_release, -1);
    for (size_t i = 0; i < ENDING_SIGNALS; i++) {
        ev_signal_init(&shell.signals[i], on_ending_signal, ending_signals[i]);
        shell.signals[i].data = &shell;
        ev_signal_start(shell.loop, &shell.signals[i]);
    }
    watch_lifeline(&shell);
    loop_unblock_signals();

    ev_run(shell.loop, 0);

    struct entry *entry;
    struct entry *next;

    DL_FOREACH_SAFE (shell.entries, entry, next)
        remove_entry(entry);
    ipc_free(shell.ipc);
    return shell.host;
}
