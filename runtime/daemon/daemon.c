#include "runtime/daemon/daemon.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "runtime/bootstrap/node.h"
#include "runtime/shell/preload_store.h"
#include "runtime/shell/ranks.h"
#include "runtime/util/loop.h"
#include "runtime/util/memory.h"
#include "runtime/util/scratch.h"
#include "runtime/util/status.h"

/* For the daemons below to end. Our own ranks are dead by then. */
#define STOP_PATIENCE_S 8.0

static const int ending_signals[] = {SIGHUP, SIGINT, SIGTERM};
#define ENDING_SIGNALS (sizeof ending_signals / sizeof *ending_signals)

struct daemon {
    struct ev_loop *loop;
    struct node *node;
    ev_signal signals[ENDING_SIGNALS];
    bool stopping;
    int status;

    /* From MESSAGE_START on. */
    struct plan *plan;
    struct launch launch;
    struct wireup_host *wireup_host;
    struct ranks *ranks;
    struct preload_store *preload;
    char *preload_folder;
};

/* ---- Ending ---- */

static void on_stopped(void *context)
{
    struct daemon *daemon = context;
    ev_break(daemon->loop, EVBREAK_ALL);
}

static void stop(void *context)
{
    struct daemon *daemon = context;
    if (daemon->stopping)
        return;
    daemon->stopping = true;

    node_stop(daemon->node, STOP_PATIENCE_S, on_stopped, daemon);
    ranks_free(daemon->ranks);
    daemon->ranks = NULL;
    job_stdio_free(daemon->launch.stdio);
}

static void on_ending_signal(struct ev_loop *loop, ev_signal *watcher, int events)
{
    (void)loop, (void)events;
    struct daemon *daemon = watcher->data;
    daemon->status = STATUS_SIGNAL + watcher->signum;
    stop(daemon);
}

static void on_failed(void *context, int status, const struct help_report *report)
{
    struct daemon *daemon = context;
    if (daemon->ranks)
        ranks_fail(daemon->ranks, status, report);
}

static bool on_said(void *context, uint32_t rank, const char *lines)
{
    const struct daemon *daemon = context;
    return !daemon->stopping && job_stdio_say(daemon->launch.stdio, rank, lines, true);
}

/* ---- Messages while the job runs ---- */

static bool on_signal(void *context, const struct message *message)
{
    struct daemon *daemon = context;
    int number = message_signal(message);
    if (number)
        ranks_signal(daemon->ranks, number);
    return number != 0;
}

static bool on_terminate(void *context, const struct message *message)
{
    struct daemon *daemon = context;
    int number = message_signal(message);
    if (number)
        ranks_terminate(daemon->ranks, number);
    return number != 0;
}

static bool on_roll_call(void *context, const struct message *message)
{
    (void)message;
    struct daemon *daemon = context;
    ranks_call_roll(daemon->ranks);
    return true;
}

/* ---- Starting ---- */

static void on_preloaded(void *context, const struct help_report *failure)
{
    struct daemon *daemon = context;
    if (failure)
        ranks_fail(daemon->ranks, STATUS_LAUNCHER, failure);
    else
        ranks_start(daemon->ranks);
}

static bool start_wireup(struct daemon *daemon, struct help_report **error)
{
    struct launch *launch = &daemon->launch;
    daemon->wireup_host = wireup_host_new(daemon->loop);
    struct wireup_settings settings = {.host = daemon->wireup_host,
                                       .channel = launch->channel,
                                       .plan = launch->plan,
                                       .protocols = launch->settings.protocols,
                                       .virtual_host = launch->settings.virtual_hosts,
                                       .failed = on_failed,
                                       .say = on_said,
                                       .context = daemon};
    node_rank_key(daemon->node, settings.rank_key);
    launch->wireup = wireup_new(&settings, error);
    return launch->wireup != NULL;
}

static bool start_ranks(struct daemon *daemon, struct help_report **error)
{
    if (!daemon->launch.settings.preloading) {
        ranks_start(daemon->ranks);
        return true;
    }

    const char *scratch = scratch_folder(SCRATCH_DISK, error);
    if (!scratch)
        return false;

    /* Should this fail, so does writing the first file, with a report. */
    daemon->preload_folder = memory_format("%s/preload", scratch);
    (void)mkdir(daemon->preload_folder, S_IRWXU);
    daemon->launch.preload_folder = daemon->preload_folder;
    daemon->preload =
        preload_store_new(daemon->launch.channel, daemon->preload_folder, on_preloaded, daemon);
    return true;
}

static bool on_start(void *context, const struct message *message)
{
    struct daemon *daemon = context;
    struct launch *launch = &daemon->launch;
    struct channel *channel = launch->channel;
    if (daemon->plan || !job_settings_unpack(&launch->settings, message->head))
        return false;

    daemon->plan = plan_decode(message->data, message->size);
    if (!daemon->plan || daemon->plan->names.count != (uint32_t)channel_host_count(channel))
        return false;

    launch->plan = daemon->plan;
    launch->stdio = job_stdio_new(daemon->loop, channel, &launch->settings.stdio);
    daemon->ranks = ranks_new(daemon->loop, launch);
    channel_handle(channel, MESSAGE_SIGNAL, on_signal, daemon);
    channel_handle(channel, MESSAGE_TERMINATE, on_terminate, daemon);
    channel_handle(channel, MESSAGE_ROLL_CALL, on_roll_call, daemon);

    struct help_report *error = NULL;
    if (!start_wireup(daemon, &error) || !start_ranks(daemon, &error)) {
        ranks_fail(daemon->ranks, STATUS_LAUNCHER, error);
        help_report_free(error);
    }
    return true;
}

int daemon_run(void)
{
    struct daemon daemon = {.loop = loop_open()};
    for (size_t i = 0; i < ENDING_SIGNALS; i++) {
        ev_signal_init(&daemon.signals[i], on_ending_signal, ending_signals[i]);
        daemon.signals[i].data = &daemon;
    }

    /* Until it has joined, a daemon has nothing to clean up, and any signal may end it. */
    loop_unblock_signals();
    daemon.node =
        node_start_daemon(daemon.loop, &(struct node_events){.context = &daemon, .released = stop});
    if (!daemon.node)
        return STATUS_LAUNCHER;

    for (size_t i = 0; i < ENDING_SIGNALS; i++)
        ev_signal_start(daemon.loop, &daemon.signals[i]);
    daemon.launch.node = daemon.node;
    daemon.launch.channel = node_channel(daemon.node);
    channel_handle(daemon.launch.channel, MESSAGE_START, on_start, &daemon);
    ev_run(daemon.loop, 0);

    wireup_free(daemon.launch.wireup);
    wireup_host_free(daemon.wireup_host);
    launch_clear(&daemon.launch);
    node_free(daemon.node);
    preload_store_free(daemon.preload);
    free(daemon.preload_folder);
    plan_free(daemon.plan);
    return daemon.status;
}
