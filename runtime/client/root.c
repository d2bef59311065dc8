#include "runtime/client/root.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/client/console.h"
#include "runtime/client/patience.h"
#include "runtime/client/signals.h"
#include "runtime/manager/settling.h"
#include "runtime/manager/verdict.h"
#include "runtime/util/loop.h"
#include "runtime/util/memory.h"
#include "runtime/util/status.h"
#include "runtime/wireup/root.h"

/* For the daemons to exit. */
#define STOP_PATIENCE_S 10.0
#define HURRIED_STOP_PATIENCE_S 2.0

/* For standard error to take the reports, when other output has been dropped. */
#define LAST_WORDS_S 1.0

enum phase {
    PHASE_RUNNING,
    PHASE_STOPPING, /* the ranks have ended, and the daemons are released */
    PHASE_FLUSHING, /* they have exited, and output is being written */
    PHASE_REPORTING
};

struct root {
    const struct root_settings *settings;
    struct ev_loop *loop;
    struct node *node;
    struct wireup_instance *instance;
    struct wireup_root *wireup;
    struct console *console;
    struct job_settings job;
    struct verdict *verdict;
    struct signals signals;

    enum phase phase;
    int streams_done;
    ev_timer timeout;
    ev_timer news; /* runs while lost hosts are still to be named */
    struct settling settling;
    struct patience patience;
    bool gave_up;
    ev_timer last_words; /* runs from the reports on, if it has given up */
};

/* ---- Winding up ---- */

static void show_reports(struct root *root, struct strv reports)
{
    for (size_t i = 0; i < reports.count; i++)
        console_report(root->console, reports.items[i]);
    strv_clear(&reports);
}

static void report(struct root *root)
{
    bool output_remains = !console_is_empty(root->console);
    ev_timer_stop(root->loop, &root->news);
    show_reports(root, verdict_reports(root->verdict, root->settings->keep_going));

    if (output_remains) {
        struct help_report *dropped = help_report("output-dropped", NULL);
        console_report(root->console, dropped->text);
        help_report_free(dropped);
    }

    if (root->settings->show_timing) {
        char *text;
        size_t size;
        FILE *stream = memory_check(open_memstream(&text, &size));
        timing_print(root->settings->timing, node_counters(root->node),
                     root->settings->timing_as_json, stream);
        memory_close(stream);
        console_print(root->console, text);
        free(text);
    }
}

static void check_written(void *context)
{
    struct root *root = context;
    if (root->phase == PHASE_FLUSHING && (console_is_empty(root->console) || root->gave_up)) {
        root->phase = PHASE_REPORTING;
        report(root);
        patience_renew(&root->patience);
        if (root->gave_up)
            ev_timer_start(root->loop, &root->last_words);
    }
    if (root->phase == PHASE_REPORTING && console_errors_empty(root->console))
        ev_break(root->loop, EVBREAK_ALL);
}

static void on_stopped(void *context)
{
    struct root *root = context;
    timing_reach(root->settings->timing, TIMING_SHUTDOWN);
    root->phase = PHASE_FLUSHING;
    check_written(root);
}

static void stop(struct root *root, double patience_s)
{
    if (root->phase == PHASE_RUNNING) {
        root->phase = PHASE_STOPPING;
        root->signals.node = NULL;
        settling_cancel(&root->settling);
        console_detach(root->console, node_channel(root->node));
    }
    if (root->phase == PHASE_STOPPING)
        node_stop(root->node, patience_s, on_stopped, root);
}

/* ---- Ending early ---- */

static void on_patience_exhausted(void *context)
{
    struct root *root = context;
    if (root->phase == PHASE_REPORTING) {
        ev_break(root->loop, EVBREAK_ALL);
        return;
    }

    root->gave_up = true;
    stop(root, HURRIED_STOP_PATIENCE_S);
    check_written(root);
}

static void on_last_words_over(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)timer, (void)events;
    ev_break(loop, EVBREAK_ALL);
}

static void terminate(struct root *root, int number)
{
    ev_timer_stop(root->loop, &root->timeout);
    settling_cancel(&root->settling);
    patience_begin(&root->patience, number == SIGKILL ? 0 : root->settings->job.grace_s);
    if (root->phase == PHASE_RUNNING)
        message_send_signal(node_channel(root->node), MESSAGE_TERMINATE, number);
}

static void on_settled(void *context)
{
    terminate(context, SIGTERM);
}

static void on_own_failure(void *context, int status, const struct help_report *failure)
{
    struct root *root = context;
    verdict_add_own(root->verdict, status, failure);
    if (!patience_has_begun(&root->patience))
        terminate(root, SIGTERM);
}

/* Takes the report. */
static void interrupt(struct root *root, int status, struct help_report *failure, int number)
{
    verdict_add_own(root->verdict, status, failure);
    help_report_free(failure);

    if (root->phase == PHASE_RUNNING)
        wireup_root_name_missing(root->wireup);
    root->patience.interrupted = true;
    terminate(root, number);
}

/* The limit holds until the output is written, however early the ranks have ended. */
static void on_timeout(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    struct root *root = timer->data;
    if (root->phase != PHASE_RUNNING && console_is_empty(root->console))
        return;

    char *seconds = memory_format("%g", root->settings->timeout_s);
    interrupt(root, STATUS_TIMED_OUT, help_report("job-timed-out", HELP_ARGS("seconds", seconds)),
              SIGTERM);
    free(seconds);
}

static void on_interrupted(void *context, int number)
{
    struct help_report *failure = help_report(
        "job-interrupted", HELP_ARGS("signal", HELP_NUMBER(number), "cause", strsignal(number)));
    interrupt(context, STATUS_SIGNAL + number, failure, number);
}

static void on_hurried(void *context)
{
    terminate(context, SIGKILL);
}

/* ---- News from the tree ---- */

static bool on_fault(void *context, const struct message *message)
{
    struct root *root = context;
    struct fault fault;
    if (!fault_read(&fault, message, root->settings->plan))
        return false;

    bool like_the_first = verdict_add_fault(root->verdict, &fault);
    if (fault.kind == FAULT_HOST || !root->settings->keep_going)
        settling_add_failure(&root->settling, like_the_first);
    return true;
}

static void on_news(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)events;
    struct root *root = timer->data;
    ev_timer_stop(loop, timer);
    show_reports(root, verdict_news(root->verdict, root->settings->keep_going));
}

static void on_lost(void *context, const struct loss *loss)
{
    struct root *root = context;
    bool like_the_first = verdict_add_loss(root->verdict, loss);
    ev_timer_again(root->loop, &root->news);
    console_lose_hosts(root->console, node_channel(root->node), loss->hosts);

    if (verdict_all_lost(root->verdict))
        stop(root, STOP_PATIENCE_S);
    else if (!root->settings->keep_going)
        settling_add_failure(&root->settling, like_the_first);
}

static bool on_done(void *context, const struct message *message)
{
    (void)message;
    struct root *root = context;
    if (++root->streams_done == STREAMS) {
        timing_reach(root->settings->timing, TIMING_RUN);
        stop(root, STOP_PATIENCE_S);
    }
    return true;
}

static void show_notice(void *context, const char *text)
{
    struct root *root = context;
    console_report(root->console, text);
}

static void on_wireup_notice(void *context, const struct help_report *notice)
{
    show_notice(context, notice->text);
}

static void on_joined(void *context)
{
    struct root *root = context;
    timing_reach(root->settings->timing, TIMING_DAEMONS);
    wireup_root_start_clock(root->wireup, WIREUP_STALL_S);
}

static bool on_started(void *context, const struct message *message)
{
    (void)message;
    struct root *root = context;
    timing_reach(root->settings->timing, TIMING_SPAWN);
    settling_hear_started(&root->settling);
    return true;
}

static void on_wired(void *context)
{
    struct root *root = context;
    timing_reach(root->settings->timing, TIMING_WIREUP);
}

/* ---- Starting ---- */

static void on_spawn(void *context, struct wireup_spawn *spawn)
{
    const struct plan *plan = ((struct root *)context)->settings->plan;
    const char *host = plan->hosts.hosts[rankmap_host(&plan->map, spawn->rank)].name;
    struct help_report *report =
        help_report("spawn-unsupported", HELP_ARGS("rank", HELP_NUMBER(spawn->rank), "host", host));
    wireup_spawn_failed(spawn, report);
    help_report_free(report);
}

static void listen_to(struct root *root, struct channel *channel)
{
    channel_handle(channel, MESSAGE_STARTED, on_started, root);
    channel_handle(channel, MESSAGE_FAULT, on_fault, root);
    channel_handle(channel, MESSAGE_DONE, on_done, root);
    root->instance = wireup_instance_new(root->loop, false);
    struct wireup_root_settings settings = {.instance = root->instance,
                                            .channel = channel,
                                            .plan = root->settings->plan,
                                            .failed = on_own_failure,
                                            .notice = on_wireup_notice,
                                            .wired = on_wired,
                                            .spawn = on_spawn,
                                            .context = root};
    node_rank_key(root->node, settings.rank_key);
    root->wireup = wireup_root_new(&settings);
}

static void send_job(struct root *root, struct channel *channel)
{
    const struct root_settings *settings = root->settings;
    struct message start = {.kind = MESSAGE_START, .head = job_settings_pack(&root->job)};
    void *plan = plan_encode(settings->plan, &start.size);
    start.data = plan;
    channel_send(channel, CHANNEL_ALL, &start);
    free(plan);

    if (settings->show_timing)
        settling_call_roll(&root->settling);
    if (settings->preload)
        preload_send(settings->preload, channel);

    console_attach(root->console, channel, settings->plan, 0);
}

static void set_timers(struct root *root)
{
    ev_timer_init(&root->timeout, on_timeout, root->settings->timeout_s, 0);
    ev_timer_init(&root->news, on_news, 0, SETTLING_QUIET_S);
    ev_timer_init(&root->last_words, on_last_words_over, LAST_WORDS_S, 0);
    root->timeout.data = root;
    root->news.data = root;
    if (root->settings->timeout_s > 0)
        ev_timer_start(root->loop, &root->timeout);
}

static bool open_console(struct root *root)
{
    struct console_events events = {on_own_failure, check_written, root};
    struct help_report *error = NULL;
    root->console =
        console_new(root->loop, &root->job.stdio, root->settings->plan, &events, &error);
    if (error)
        help_print(error->text);
    help_report_free(error);
    return root->console != NULL;
}

int root_run(const struct root_settings *settings)
{
    static struct root root; /* its console and input outlive this call */
    root = (struct root){
        .settings = settings,
        .job = settings->job,
        .loop = loop_open(),
        .signals = {.interrupted = on_interrupted, .hurried = on_hurried, .context = &root}};
    if (!open_console(&root))
        return STATUS_LAUNCHER;

    signals_watch(&root.signals, root.loop);
    set_timers(&root);
    root.node = node_start_root(
        root.loop, &settings->node,
        &(struct node_events){
            .context = &root, .complete = on_joined, .lost = on_lost, .notice = show_notice});
    if (!root.node)
        return STATUS_LAUNCHER;

    root.signals.node = root.node;
    root.settling = (struct settling){.loop = root.loop,
                                      .channel = node_channel(root.node),
                                      .settled = on_settled,
                                      .context = &root};
    root.patience = (struct patience){.loop = root.loop,
                                      .console = root.console,
                                      .exhausted = on_patience_exhausted,
                                      .context = &root};
    root.verdict = verdict_new(settings->plan);
    listen_to(&root, node_channel(root.node));
    send_job(&root, node_channel(root.node));
    ev_run(root.loop, 0);

    int status = verdict_status(root.verdict);
    console_free(root.console);
    verdict_free(root.verdict);
    wireup_root_free(root.wireup);
    wireup_instance_free(root.instance);
    node_free(root.node);
    return status;
}
