#include "runtime/job/root.h"

#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/job/console.h"
#include "runtime/job/input.h"
#include "runtime/job/loop.h"
#include "runtime/job/signals.h"
#include "runtime/job/status.h"
#include "runtime/job/verdict.h"
#include "runtime/plan/memory.h"
#include "runtime/wireup/wireup.h"

/* After a failure the ranks are left alone while more of its kind come, so that the report names
 * them all. Once every rank has been started, there is a limit to that. */
#define STARTING_SETTLE_S 2.0
#define SETTLE_S 0.4
#define SETTLE_LIMIT_S 2.0

/* How long after KILL a job that is ending waits for the last output. */
#define INTERRUPTED_PATIENCE_S 2.0 /* in all, after a signal or --timeout */
#define HOST_PATIENCE_S 4.0        /* otherwise, while no output comes */
#define READER_PATIENCE_S 10.0     /* or while none is read */
#define PATIENCE_CHECK_S 0.2

/* For the daemons to exit. */
#define STOP_PATIENCE_S 10.0
#define HURRIED_STOP_PATIENCE_S 2.0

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
    struct wireup_root *wireup;
    struct console *console;
    struct input *input;
    int input_target;
    struct verdict *verdict;
    struct signals signals;

    enum phase phase;
    int streams_done;
    bool roll_called;
    double started_at_s; /* when the roll call was answered, or 0 */
    ev_timer timeout;
    ev_timer settle;
    ev_timer news; /* runs while lost hosts are still to be named */
    double failed_at_s;

    /* Once the ranks have been told to end. */
    ev_timer patience;
    double kill_at_s;
    bool interrupted;
    uint64_t progress;
    double progress_at_s;
    bool gave_up;
};

/* ---- Winding up ---- */

static void show_reports(struct root *root, struct words reports)
{
    for (size_t i = 0; i < reports.count; i++)
        console_report(root->console, reports.items[i]);
    words_clear(&reports);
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
        (void)fclose(stream);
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
        root->progress_at_s = ev_now(root->loop);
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
        ev_timer_stop(root->loop, &root->settle);
        input_stop(root->input);
        console_detach(root->console);
    }
    if (root->phase == PHASE_STOPPING)
        node_stop(root->node, patience_s, on_stopped, root);
}

/* ---- Ending early ---- */

static double give_up_at(struct root *root)
{
    if (root->gave_up)
        return root->phase == PHASE_REPORTING ? root->progress_at_s + 1 : INFINITY;
    if (root->interrupted)
        return root->kill_at_s + INTERRUPTED_PATIENCE_S;
    if (!console_is_empty(root->console))
        return root->progress_at_s + READER_PATIENCE_S;
    return fmax(root->kill_at_s, root->progress_at_s) + HOST_PATIENCE_S;
}

static void check_patience(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)events;
    struct root *root = timer->data;
    uint64_t progress = console_progress(root->console);
    if (progress != root->progress && !root->gave_up)
        root->progress_at_s = ev_now(loop);
    root->progress = progress;
    if (ev_now(loop) < fmax(root->kill_at_s, give_up_at(root)))
        return;

    if (root->phase == PHASE_REPORTING) {
        ev_break(loop, EVBREAK_ALL);
        return;
    }
    root->gave_up = true;
    stop(root, HURRIED_STOP_PATIENCE_S);
    check_written(root);
}

static bool is_ending(const struct root *root)
{
    return ev_is_active(&root->patience);
}

static void terminate(struct root *root, int number)
{
    double now_s = ev_now(root->loop);
    if (!is_ending(root)) {
        ev_timer_stop(root->loop, &root->timeout);
        ev_timer_stop(root->loop, &root->settle);
        ev_timer_start(root->loop, &root->patience);
        root->kill_at_s = now_s + root->settings->job.grace_s;
        root->progress_at_s = now_s;
    }
    if (number == SIGKILL)
        root->kill_at_s = fmin(root->kill_at_s, now_s);

    if (root->phase == PHASE_RUNNING)
        message_send_signal(node_tree(root->node), MESSAGE_TERMINATE, number);
}

static void on_settled(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    terminate(timer->data, SIGTERM);
}

static void call_roll(struct root *root)
{
    if (!root->roll_called)
        tree_send(node_tree(root->node), TREE_BELOW,
                  &(struct tree_message){.kind = MESSAGE_ROLL_CALL});
    root->roll_called = true;
}

static void settle(struct root *root, bool like_the_first)
{
    double now_s = ev_now(root->loop);
    if (root->failed_at_s == 0)
        root->failed_at_s = now_s;
    call_roll(root);

    bool started = root->started_at_s > 0;
    bool limit_reached =
        started && now_s > fmax(root->started_at_s, root->failed_at_s) + SETTLE_LIMIT_S;
    root->settle.repeat = started ? SETTLE_S : STARTING_SETTLE_S;
    if (!is_ending(root) && (!ev_is_active(&root->settle) || (like_the_first && !limit_reached)))
        ev_timer_again(root->loop, &root->settle);
}

static void on_own_failure(void *context, int status, const struct help_report *failure)
{
    struct root *root = context;
    verdict_add_own(root->verdict, status, failure);
    if (!is_ending(root))
        terminate(root, SIGTERM);
}

/* Takes the report. */
static void interrupt(struct root *root, int status, struct help_report *failure, int number)
{
    verdict_add_own(root->verdict, status, failure);
    help_report_free(failure);

    if (root->phase == PHASE_RUNNING)
        wireup_root_name_missing(root->wireup);
    root->interrupted = true;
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

static bool on_fault(void *context, const struct tree_message *message)
{
    struct root *root = context;
    struct fault fault;
    if (!fault_read(&fault, message, root->settings->plan))
        return false;

    bool like_the_first = verdict_add_fault(root->verdict, &fault);
    if (fault.kind == FAULT_HOST || !root->settings->keep_going)
        settle(root, like_the_first);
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
    if (span_holds(loss->hosts, root->input_target))
        input_stop(root->input);

    if (verdict_all_lost(root->verdict))
        stop(root, STOP_PATIENCE_S);
    else if (!root->settings->keep_going)
        settle(root, like_the_first);
}

static bool on_done(void *context, const struct tree_message *message)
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
    wireup_root_start_clock(root->wireup, WIREUP_PATIENCE_S);
}

static bool on_started(void *context, const struct tree_message *message)
{
    (void)message;
    struct root *root = context;
    timing_reach(root->settings->timing, TIMING_SPAWN);
    root->started_at_s = ev_now(root->loop);
    if (ev_is_active(&root->settle))
        settle(root, true);
    return true;
}

static void on_wired(void *context)
{
    struct root *root = context;
    timing_reach(root->settings->timing, TIMING_WIREUP);
}

/* ---- Starting ---- */

static void listen_to(struct root *root, struct tree *tree)
{
    tree_handle(tree, MESSAGE_STARTED, on_started, root);
    tree_handle(tree, MESSAGE_FAULT, on_fault, root);
    tree_handle(tree, MESSAGE_DONE, on_done, root);
    console_attach(root->console, tree);
    root->wireup = wireup_root_new(&(struct wireup_root_settings){.loop = root->loop,
                                                                  .tree = tree,
                                                                  .plan = root->settings->plan,
                                                                  .failed = on_own_failure,
                                                                  .notice = on_wireup_notice,
                                                                  .wired = on_wired,
                                                                  .context = root});
}

static void send_job(struct root *root, struct tree *tree)
{
    const struct root_settings *settings = root->settings;
    struct tree_message start = {.kind = MESSAGE_START, .head = job_settings_pack(&settings->job)};
    void *plan = plan_encode(settings->plan, &start.size);
    start.data = plan;
    tree_send(tree, TREE_BELOW, &start);
    free(plan);

    if (settings->show_timing)
        call_roll(root);
    if (settings->preload)
        preload_send(settings->preload, tree);

    int rank = settings->job.input_rank;
    root->input_target =
        rank < 0 ? TREE_BELOW : (int)rankmap_host(&settings->plan->map, (uint32_t)rank);
    if (rank != INPUT_TO_NONE)
        root->input = input_start(root->loop, tree, root->input_target, on_own_failure, root);
}

static void set_timers(struct root *root)
{
    ev_timer_init(&root->timeout, on_timeout, root->settings->timeout_s, 0);
    ev_init(&root->settle, on_settled);
    ev_timer_init(&root->news, on_news, 0, SETTLE_S);
    ev_timer_init(&root->patience, check_patience, PATIENCE_CHECK_S, PATIENCE_CHECK_S);
    root->timeout.data = root;
    root->settle.data = root;
    root->news.data = root;
    root->patience.data = root;
    if (root->settings->timeout_s > 0)
        ev_timer_start(root->loop, &root->timeout);
}

static bool open_console(struct root *root)
{
    struct console_settings settings = {.label = root->settings->label,
                                        .folder = root->settings->output_folder,
                                        .ranks = root->settings->plan->map.size,
                                        .failed = on_own_failure,
                                        .changed = check_written,
                                        .context = root};
    struct help_report *error = NULL;
    root->console = console_new(root->loop, &settings, &error);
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
    root.verdict = verdict_new(settings->plan);
    listen_to(&root, node_tree(root.node));
    send_job(&root, node_tree(root.node));
    ev_run(root.loop, 0);

    int status = verdict_status(root.verdict);
    verdict_free(root.verdict);
    wireup_root_free(root.wireup);
    node_free(root.node);
    return status;
}
