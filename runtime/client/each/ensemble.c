#include "runtime/client/each/ensemble.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include <sodium.h>

#include "runtime/client/each/tasks.h"
#include "runtime/client/signals.h"
#include "runtime/client/wish.h"
#include "runtime/util/status.h"

/* Tasks that wait in the manager's queue, so that a slot is filled without asking us. */
#define QUEUED_MAX 64

#define PROGRESS_INTERVAL_S 0.2
#define READER_TIMEOUT_S 2.0 /* after a signal, once the tasks have ended */

struct ensemble {
    struct ev_loop *loop;
    const struct ensemble_settings *settings;
    struct task_source *source;
    struct printer *printer;
    struct signals signals;
    struct tasks tasks;
    uint64_t limit; /* of tasks that are submitted */

    bool source_ended;
    int signal; /* that has ended us, or 0 */
    bool summed_up;

    ev_timer step; /* is only ever fed */
    ev_timer progress;
    ev_timer reader_timeout;
};

/* Handlers only take note, and leave the next move to the loop. */
static void wake(void *context)
{
    struct ensemble *ensemble = context;
    ev_feed_event(ensemble->loop, &ensemble->step, EV_TIMER);
}

/* ---- Ending early ---- */

static void on_printer_failed(void *context, int status, const struct help_report *report)
{
    struct ensemble *ensemble = context;
    if (ensemble->tasks.own_status == status)
        return;

    tasks_note_failure(&ensemble->tasks, status, report);
    tasks_halt(&ensemble->tasks, true, SIGTERM);
}

static void on_order(void *context, enum job_order order, int number)
{
    struct ensemble *ensemble = context;
    if (order != ORDER_SIGNAL) {
        tasks_halt(&ensemble->tasks, true, ensemble->signal ? SIGKILL : number);
        ensemble->signal = ensemble->signal ? ensemble->signal : number;
    } else {
        tasks_signal(&ensemble->tasks, number);
    }
}

/* ---- Running ---- */

static void add_tasks(struct ensemble *ensemble)
{
    while (!ensemble->tasks.halted && !ensemble->source_ended &&
           ensemble->tasks.submitted < ensemble->limit && !printer_is_full(ensemble->printer)) {
        struct task_command command;
        struct help_report *error = NULL;
        enum task_result result = task_source_next(ensemble->source, &command, &error);
        if (result == TASK_LATER)
            return;

        if (result == TASK_READY)
            tasks_add(&ensemble->tasks, &command);
        ensemble->source_ended = result == TASK_NONE;
        if (error)
            tasks_note_failure(&ensemble->tasks, STATUS_USAGE, error);
        help_report_free(error);
    }
}

static void show_report(const struct ensemble *ensemble, struct help_report *report)
{
    if (report)
        printer_report(ensemble->printer, report->text);
    help_report_free(report);
}

static void sum_up(struct ensemble *ensemble)
{
    const struct ensemble_settings *settings = ensemble->settings;
    uint64_t ended = ensemble->tasks.tally.succeeded + ensemble->tasks.tally.failed;
    bool left = ensemble->tasks.skipped || ended != task_source_total(ensemble->source);

    ev_timer_stop(ensemble->loop, &ensemble->progress);
    printer_set_progress(ensemble->printer, NULL);
    show_report(ensemble, tally_summary(&ensemble->tasks.tally, left, settings->log));
    if (ensemble->signal)
        show_report(ensemble,
                    help_report("tasks-interrupted",
                                HELP_ARGS("signal", HELP_NUMBER(ensemble->signal), "cause",
                                          strsignal(ensemble->signal), "succeeded",
                                          HELP_NUMBER(ensemble->tasks.tally.succeeded), "advice",
                                          tally_advice(settings->log))));
    else if (ensemble->tasks.skipped && ensemble->tasks.tally.failed == 0 &&
             ensemble->tasks.own_status == STATUS_LAUNCHER)
        show_report(ensemble,
                    help_report("tasks-unfinished",
                                HELP_ARGS("succeeded", HELP_NUMBER(ensemble->tasks.tally.succeeded),
                                          "advice", tally_advice(settings->log))));

    if (session_is_owner(settings->session) && !session_is_over(settings->session))
        session_stop(settings->session, 0);
}

static void on_step(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)events;
    struct ensemble *ensemble = timer->data;
    struct session *session = ensemble->settings->session;
    add_tasks(ensemble);
    if (ensemble->tasks.list || !(ensemble->tasks.halted || ensemble->source_ended))
        return;

    if (!ensemble->summed_up)
        sum_up(ensemble);
    ensemble->summed_up = true;

    bool stopped = !session_is_owner(session) || session_is_over(session);
    if (printer_is_empty(ensemble->printer) && stopped)
        ev_break(loop, EVBREAK_ALL);
    else if (ensemble->signal && stopped && !ev_is_active(&ensemble->reader_timeout))
        ev_timer_start(loop, &ensemble->reader_timeout);
}

static void on_reader_timeout(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)timer, (void)events;
    ev_break(loop, EVBREAK_ALL);
}

static void on_progress(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    struct ensemble *ensemble = timer->data;
    char *line = tally_progress(&ensemble->tasks.tally, ensemble->tasks.running,
                                task_source_total(ensemble->source));
    printer_set_progress(ensemble->printer, line);
    free(line);
}

static void on_printer_changed(void *context)
{
    struct ensemble *ensemble = context;
    tasks_resume_output(&ensemble->tasks);
    wake(ensemble);
}

/* ---- The instance ---- */

static void on_news(void *context, const char *text)
{
    printer_report(((struct ensemble *)context)->printer, text);
}

static void on_stopped(void *context, json_t *counters)
{
    struct ensemble *ensemble = context;
    (void)counters;
    if (!ensemble->summed_up)
        tasks_note_failure(&ensemble->tasks, STATUS_LAUNCHER, NULL);
    tasks_halt(&ensemble->tasks, false, SIGTERM);
}

static void on_lost(void *context)
{
    struct ensemble *ensemble = context;
    if (!ensemble->summed_up)
        show_report(ensemble, help_report("instance-lost", NULL));
    on_stopped(ensemble, NULL);
}

/* With --halt none is queued, or it would start in a failed task's slot before we heard. */
static uint64_t choose_limit(const struct ensemble *ensemble)
{
    const struct ensemble_settings *settings = ensemble->settings;
    uint64_t ranks = 0;
    for (uint32_t i = 0; i < settings->plan->pool.count; i++)
        ranks +=
            settings->plan->pool.hosts[i].slots / (uint32_t)ensemble->tasks.wish.slots_per_rank;

    uint64_t fit = ranks > settings->plan->map.size ? ranks / settings->plan->map.size : 1;
    uint64_t limit = fit + (settings->halt ? 0 : fit < QUEUED_MAX ? fit : QUEUED_MAX);
    return settings->tasks_at_once && settings->tasks_at_once < limit ? settings->tasks_at_once
                                                                      : limit;
}

static void begin(struct ensemble *ensemble)
{
    const struct ensemble_settings *settings = ensemble->settings;
    struct console_events events = {
        .failed = on_printer_failed, .changed = on_printer_changed, .context = ensemble};
    ensemble->printer = printer_new(ensemble->loop, settings->log, &events);
    ensemble->signals =
        (struct signals){.session = settings->session, .order = on_order, .context = ensemble};
    signals_watch(&ensemble->signals, ensemble->loop);

    ensemble->tasks = (struct tasks){.loop = ensemble->loop,
                                     .settings = settings,
                                     .printer = ensemble->printer,
                                     .changed = wake,
                                     .context = ensemble};
    wish_for_plan(session_hosts(settings->session), settings->plan, &ensemble->tasks.wish);
    ensemble->limit = choose_limit(ensemble);
    randombytes_buf(&ensemble->tasks.run, sizeof ensemble->tasks.run);
    session_listen(settings->session, &(struct session_events){.lost = on_lost,
                                                               .news = on_news,
                                                               .stopped = on_stopped,
                                                               .context = ensemble});

    ev_init(&ensemble->step, on_step);
    ev_timer_init(&ensemble->progress, on_progress, 0, PROGRESS_INTERVAL_S);
    ev_timer_init(&ensemble->reader_timeout, on_reader_timeout, READER_TIMEOUT_S, 0);
    ensemble->step.data = ensemble->progress.data = ensemble;
    if (printer_shows_progress(ensemble->printer))
        ev_timer_again(ensemble->loop, &ensemble->progress);
    wake(ensemble);
}

int ensemble_run(struct ev_loop *loop, const struct ensemble_settings *settings)
{
    struct ensemble ensemble = {.loop = loop, .settings = settings};
    ensemble.source = task_source_new(loop, &settings->source, wake, &ensemble);
    begin(&ensemble);
    ev_run(loop, 0);

    int status =
        ensemble.tasks.own_status ? ensemble.tasks.own_status : ensemble.tasks.tally.first_status;
    printer_free(ensemble.printer);
    task_source_free(ensemble.source);
    job_wish_clear(&ensemble.tasks.wish);
    tally_clear(&ensemble.tasks.tally);
    return ensemble.signal ? STATUS_SIGNAL + ensemble.signal : status;
}
