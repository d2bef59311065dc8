#include "runtime/client/run.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <utlist.h>

#include "runtime/client/drain.h"
#include "runtime/client/exit_codes.h"
#include "runtime/client/mpir.h"
#include "runtime/client/progress.h"
#include "runtime/client/signals.h"
#include "runtime/client/stacks_text.h"
#include "runtime/copy/sender.h"
#include "runtime/messages/fault.h"
#include "runtime/messages/stacks.h"
#include "runtime/util/memory.h"
#include "runtime/util/status.h"

/* Once we have given up: for the daemons to stop, and then for standard error to take the reports.
 */
#define STOPPING_TIMEOUT_S 5.0
#define LAST_REPORTS_TIMEOUT_S 1.0

enum stage {
    STAGE_RUNNING,
    STAGE_STOPPING, /* the job has ended, and the daemons that we started are ending */
    STAGE_FLUSHING, /* output is being written */
    STAGE_REPORTING
};

struct kept_report {
    struct kept_report *next;
    char *text;
    size_t rank_count;
    uint32_t ranks[];
};

struct run {
    const struct run_settings *settings;
    struct ev_loop *loop;
    struct session_job *job;
    struct console *console;
    struct signals signals;
    struct drain drain;
    struct progress progress;
    struct exit_codes codes;
    struct mpir *mpir; /* of the attempt at hand */
    bool held;
    struct copy_sender *sender;
    struct channel *sender_channel;

    enum stage stage;
    int status;
    struct kept_report *reports;
    json_t *counters;
    ev_timer timeout;
    bool timeout_armed;
    bool is_ending;       /* for a reason that the time limit does not replace */
    char *stacks;         /* when the time ran out */
    ev_timer last_chance; /* runs once we have given up */
    bool gave_up;

    /* Our own first failure, which decides if the job had ended well before the manager heard of
     * it. */
    int own_status;
    char *own_report;
};

/* ---- Winding up ---- */

static void keep_report(struct run *run, const char *text, const uint32_t *ranks, size_t count)
{
    struct kept_report *report = memory_new(1, sizeof *report + count * sizeof *ranks);

    report->text = memory_copy(text);
    report->rank_count = count;
    if (count > 0)
        memcpy(report->ranks, ranks, count * sizeof *ranks);
    LL_APPEND(run->reports, report);
}

static void show_report(const struct run *run, struct help_report *report)
{
    console_report(run->console, report->text);
    help_report_free(report);
}

static void show_timing(const struct run *run)
{
    char *text;
    size_t size;
    FILE *stream = memory_check(open_memstream(&text, &size));

    timing_print(run->settings->timing, run->counters, run->settings->timing_as_json, stream);
    memory_close(stream);
    console_print(run->console, text);
    free(text);
}

static void show_last_reports(struct run *run)
{
    bool output_remains = !console_is_empty(run->console);

    exit_codes_show(&run->codes, run->console);
    if (run->stacks) {
        console_print(run->console, "Where the ranks were when the time ran out:\n");
        console_print(run->console, run->stacks);
    }
    if (run->status == 0 && run->own_report)
        console_report(run->console, run->own_report);
    if (run->status == 0)
        run->status = run->own_status;

    while (run->reports) {
        struct kept_report *report = run->reports;

        LL_DELETE(run->reports, report);
        console_report_failure(run->console, report->text, report->ranks, report->rank_count);
        free(report->text);
        free(report);
    }
    if (output_remains)
        show_report(run, help_report("output-dropped", NULL));
    if (run->settings->job.timed)
        show_timing(run);
}

static void check_written(void *context)
{
    struct run *run = context;

    if (run->stage == STAGE_FLUSHING && (console_is_empty(run->console) || run->gave_up)) {
        run->stage = STAGE_REPORTING;
        show_last_reports(run);
        run->last_chance.repeat = LAST_REPORTS_TIMEOUT_S;
        if (run->gave_up)
            ev_timer_again(run->loop, &run->last_chance);
    }
    if (run->stage == STAGE_REPORTING && console_errors_empty(run->console))
        ev_break(run->loop, EVBREAK_ALL);
}

static void flush(struct run *run)
{
    progress_end(&run->progress);
    if (run->stage < STAGE_FLUSHING)
        run->stage = STAGE_FLUSHING;
    check_written(run);
}

static void on_last_chance(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)events;
    struct run *run = timer->data;

    if (run->stage == STAGE_REPORTING)
        ev_break(loop, EVBREAK_ALL);
    else
        flush(run);
}

static void on_drain_expired(void *context)
{
    struct run *run = context;

    if (run->stage == STAGE_REPORTING) {
        ev_break(run->loop, EVBREAK_ALL);
        return;
    }

    run->gave_up = true;
    run->own_status = run->own_status ? run->own_status : STATUS_LAUNCHER;
    ev_timer_again(run->loop, &run->last_chance);
    if (run->job)
        session_order(run->job, ORDER_GIVE_UP, 0, NULL);
    check_written(run);
}

/* ---- Ending early ---- */

static void note_own_failure(struct run *run, int status, const struct help_report *report)
{
    if (run->own_status != 0)
        return;

    run->own_status = status;
    run->own_report = report ? memory_copy(report->text) : NULL;
}

static void on_console_failed(void *context, int status, const struct help_report *report)
{
    struct run *run = context;

    note_own_failure(run, status, report);
    if (run->job)
        session_order(run->job, ORDER_FAIL, status, report ? report->text : NULL);
    drain_begin(&run->drain, job_grace_after(&run->settings->job, 0), false);
}

static void on_sender_failed(void *context, const struct help_report *report)
{
    on_console_failed(context, STATUS_LAUNCHER, report);
}

static void on_stacks(void *context, const char *lines, size_t size)
{
    struct run *run = context;
    json_t *stacks = stacks_read(lines, size);

    if (json_array_size(stacks) > 0)
        run->stacks = stacks_text(stacks, true);
    json_decref(stacks);
}

/* The hosts take the stacks before they hear of the end, so nothing waits for them.
 *
 * The limit holds until the output is written, however early the ranks have ended. */
static void on_timeout(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    struct run *run = timer->data;

    if (!run->job && console_is_empty(run->console))
        return;
    if (run->is_ending) {
        drain_begin(&run->drain, job_grace_after(&run->settings->job, 0), true);
        return;
    }

    char *seconds = memory_format("%g", run->settings->timeout_s);
    struct help_report *report = help_report("job-timed-out", HELP_ARGS("seconds", seconds));

    note_own_failure(run, STATUS_TIMED_OUT, report);
    if (run->job) {
        session_ask(run->settings->session, run->job, 0, MESSAGE_STACKS, on_stacks, run);
        session_order(run->job, ORDER_TIME_OUT, 0, report->text);
    }
    drain_begin(&run->drain, job_grace_after(&run->settings->job, 0), true);
    help_report_free(report);
    free(seconds);
}

static void arm_timeout(struct run *run)
{
    if (run->settings->timeout_s > 0 && !run->timeout_armed)
        ev_timer_start(run->loop, &run->timeout);
    run->timeout_armed = true;
}

/* Whether Ctrl-C ends a running job is for the manager to find out. */
static void on_order(void *context, enum job_order order, int number)
{
    struct run *run = context;

    progress_end(&run->progress);
    if (run->job)
        session_order(run->job, order, number, NULL);
    if (order == ORDER_SIGNAL || (order == ORDER_INTERRUPT && run->job))
        return;

    struct help_report *report = fault_signal_report(number, false);
    bool repeated = order == ORDER_INTERRUPT && run->drain.cancelled;
    double grace_s = job_grace_after(&run->settings->job, run->job ? number : 0);

    note_own_failure(run, STATUS_SIGNAL + number, report);
    drain_begin(&run->drain, repeated || number == SIGKILL ? 0 : grace_s, true);
    ev_timer_stop(run->loop, &run->timeout);
    help_report_free(report);
}

/* ---- News of the job ---- */

static void on_attached(void *context, struct channel *channel, const struct plan *plan,
                        uint32_t first_rank)
{
    struct run *run = context;

    console_attach(run->console, channel, plan, first_rank);
    if (first_rank > 0)
        return;

    if (run->own_status == 0)
        drain_stop(&run->drain);
    arm_timeout(run);
    exit_codes_collect(&run->codes, channel, plan);
    run->mpir = mpir_new(run->loop, channel, plan->map.size, run->held);
    if (run->settings->files) {
        run->sender =
            copy_sender_new(run->loop, channel, run->settings->files, on_sender_failed, run);
        run->sender_channel = channel;
    }
}

static void on_detached(void *context, struct channel *channel)
{
    struct run *run = context;

    if (channel == run->sender_channel) {
        copy_sender_free(run->sender);
        run->sender = NULL;
        run->sender_channel = NULL;
    }
    if (run->mpir && mpir_channel(run->mpir) == channel) {
        mpir_free(run->mpir);
        run->mpir = NULL;
    }
    console_detach(run->console, channel);
}

static void on_host_lost(void *context, struct channel *channel, int host)
{
    struct run *run = context;

    if (channel == run->sender_channel)
        copy_sender_lose_host(run->sender, host);
    console_lose_hosts(run->console, channel, (struct span){host, 1});
    if (run->settings->lost_hosts && (uint32_t)host < run->settings->plan->hosts.count)
        strv_add(run->settings->lost_hosts, run->settings->plan->hosts.hosts[host].name);
}

static void on_report(void *context, const char *text, const uint32_t *ranks, size_t count,
                      bool last)
{
    struct run *run = context;

    progress_end(&run->progress);
    if (last)
        keep_report(run, text, ranks, count);
    else
        console_report_failure(run->console, text, ranks, count);
}

static void on_phase(void *context, enum job_phase phase)
{
    timing_reach(((struct run *)context)->settings->timing, phase);
}

static void on_ending(void *context, double grace_s, bool cancelled)
{
    struct run *run = context;

    run->is_ending = cancelled || run->settings->job.max_restarts == 0;
    drain_begin(&run->drain, grace_s, cancelled && (run->own_status == 0 || run->drain.cancelled));
}

static void on_ended(void *context, const struct job_outcome *outcome)
{
    struct run *run = context;

    run->job = NULL;
    run->status = outcome->status;
    if (run->drain.kill_at_s > 0)
        drain_begin(&run->drain, job_grace_after(&run->settings->job, 0), false);

    if (run->stage == STAGE_RUNNING)
        run->stage = STAGE_STOPPING;

    /* If the root has gone, on_lost() follows with its report. */
    if (!session_is_owner(run->settings->session) && !session_is_over(run->settings->session))
        flush(run);
}

static const struct session_job_events job_events = {.attached = on_attached,
                                                     .detached = on_detached,
                                                     .host_lost = on_host_lost,
                                                     .report = on_report,
                                                     .phase = on_phase,
                                                     .ending = on_ending,
                                                     .ended = on_ended};

/* ---- News of the instance ---- */

static void on_news(void *context, const char *text)
{
    on_report(context, text, NULL, 0, false);
}

static void on_growth(void *context, int joined, int hosts)
{
    progress_show(&((struct run *)context)->progress, joined, hosts);
}

static void on_ready(void *context, uint32_t lost_hosts)
{
    (void)lost_hosts;
    progress_end(&((struct run *)context)->progress);
}

static void on_output(void *context)
{
    progress_end(&((struct run *)context)->progress);
}

static void on_stopped(void *context, json_t *counters)
{
    struct run *run = context;

    run->counters = json_incref(counters);
    timing_reach(run->settings->timing, PHASE_SHUTDOWN);
    flush(run);
}

/* An instance that stops just after our job has ended has cost us nothing. */
static void on_lost(void *context)
{
    struct run *run = context;

    if (run->status == STATUS_LAUNCHER && !run->reports) {
        struct help_report *report = help_report("instance-lost", NULL);

        keep_report(run, report->text, NULL, 0);
        help_report_free(report);
    }
    flush(run);
}

/* ---- Starting ---- */

static void watch(struct run *run)
{
    struct session *session = run->settings->session;

    run->signals = (struct signals){.session = session, .order = on_order, .context = run};
    run->drain = (struct drain){.loop = run->loop, .expired = on_drain_expired, .context = run};
    signals_watch(&run->signals, run->loop);
    progress_begin(&run->progress);
    session_listen(session, &(struct session_events){.lost = on_lost,
                                                     .news = on_news,
                                                     .growth = on_growth,
                                                     .ready = on_ready,
                                                     .stopped = on_stopped,
                                                     .context = run});

    ev_now_update(run->loop);
    ev_timer_init(&run->timeout, on_timeout, run->settings->timeout_s, 0);
    ev_timer_init(&run->last_chance, on_last_chance, 0, STOPPING_TIMEOUT_S);
    run->timeout.data = run->last_chance.data = run;
}

/* Signals stay blocked, so one that comes now is still there for another job on this loop. */
static void unwatch(struct run *run)
{
    ev_io_stop(run->loop, &run->signals.arrivals);
    close(run->signals.arrivals.fd);
    drain_stop(&run->drain);
    ev_timer_stop(run->loop, &run->timeout);
    ev_timer_stop(run->loop, &run->last_chance);
}

int run_job(struct ev_loop *loop, const struct run_settings *settings)
{
    struct run run = {.settings = settings, .loop = loop};
    struct job_settings job = settings->job;
    struct console_events events = {.failed = on_console_failed,
                                    .changed = check_written,
                                    .output = on_output,
                                    .context = &run};
    struct help_report *error = NULL;

    run.console = console_new(loop, &job.stdio, settings->plan, &events, &error);
    if (!run.console) {
        help_print(error->text);
        help_report_free(error);
        return STATUS_LAUNCHER;
    }

    watch(&run);
    job.held = run.held = mpir_is_debugged();
    if (session_is_owner(settings->session))
        arm_timeout(&run);
    run.job = session_submit(settings->session,
                             &(struct submission){.plan = settings->plan,
                                                  .settings = &job,
                                                  .wish = settings->wish,
                                                  .pmix_library = settings->pmix_library},
                             &job_events, &run);
    ev_run(loop, 0);

    if (settings->lost_hosts && (run.drain.cancelled || run.own_status != 0))
        strv_clear(settings->lost_hosts);
    unwatch(&run);
    copy_sender_free(run.sender);
    mpir_free(run.mpir);
    console_free(run.console);
    exit_codes_clear(&run.codes);
    json_decref(run.counters);
    free(run.own_report);
    free(run.stacks);
    return run.status;
}
