#include "runtime/client/each/tasks.h"

#include <signal.h>
#include <stdlib.h>

#include <utlist.h>

#include "runtime/client/each/task_folder.h"
#include "runtime/client/each/task_output.h"
#include "runtime/copy/sender.h"
#include "runtime/hosts/fold.h"
#include "runtime/util/clock.h"
#include "runtime/util/status.h"

/* A task that loses more hosts than this may be what brings them down. */
#define FREE_LOSSES_MAX 2

struct task {
    struct task *prev, *next;
    struct tasks *tasks;
    struct task_command command;
    struct host_set avoided;
    char *folder; /* under --output-dir, once it has started */
    uint32_t attempts;
    uint32_t retries;
    uint32_t losses;

    /* This attempt. */
    struct session_job *job;
    struct task_output *output;
    struct copy_sender *sender;
    struct channel *sender_channel;
    bool started;
    bool cancelled;
    double start_s; /* since 1970 */
    double clock_s;
    ev_timer timeout;
};

static void submit(struct task *task);

/* ---- All tasks ---- */

void tasks_halt(struct tasks *tasks, bool all, int number)
{
    tasks->halted = true;
    struct task *task;
    DL_FOREACH (tasks->list, task) {
        if (task->job && (all || (!task->started && !task->cancelled))) {
            task->cancelled = tasks->skipped = true;
            ev_timer_stop(tasks->loop, &task->timeout);
            session_order(task->job, ORDER_TERMINATE, number, NULL);
            task_output_hurry(task->output);
        }
    }
    tasks->changed(tasks->context);
}

void tasks_note_failure(struct tasks *tasks, int status, const struct help_report *report)
{
    if (tasks->own_status == 0)
        tasks->own_status = status;
    if (report)
        printer_report(tasks->printer, report->text);
}

void tasks_signal(const struct tasks *tasks, int number)
{
    /* A task that starts while we are stopped runs on, and is heard of afterwards. */
    struct task *task;
    DL_FOREACH (tasks->list, task) {
        if (task->started || number == SIGCONT)
            session_order(task->job, ORDER_SIGNAL, number, NULL);
    }
}

void tasks_resume_output(const struct tasks *tasks)
{
    struct task *task;
    DL_FOREACH (tasks->list, task)
        task_output_resume(task->output);
}

/* ---- One task ---- */

static void on_timeout(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    struct task *task = timer->data;
    char *seconds = memory_format("%g", task->tasks->settings->timeout_s);
    struct help_report *report = help_report("job-timed-out", HELP_ARGS("seconds", seconds));

    session_order(task->job, ORDER_TIME_OUT, 0, report->text);
    help_report_free(report);
    free(seconds);
}

static void on_sender_failed(void *context, const struct help_report *report)
{
    struct task *task = context;
    session_order(task->job, ORDER_FAIL, STATUS_LAUNCHER, report->text);
}

/* The task whose output found no room may have written little. The one that wrote most pays. */
static void on_overflowed(void *context, const struct help_report *report)
{
    struct task *largest = context;
    struct task *task;
    DL_FOREACH (largest->tasks->list, task) {
        if (task_output_size(task->output) > task_output_size(largest->output))
            largest = task;
    }

    task_output_drop(largest->output, report);
    session_order(largest->job, ORDER_FAIL, STATUS_LAUNCHER, NULL);
}

static const char *folder_of(struct task *task)
{
    const struct ensemble_settings *settings = task->tasks->settings;
    const char *parent = settings->job.stdio.folder;
    if (parent && !task->folder)
        task->folder = task_folder_claim(
            parent, &task->command, task->tasks->run,
            settings->log && joblog_has_success(settings->log, &task->command.arguments));
    return task->folder;
}

static void on_attached(void *context, struct channel *channel, const struct plan *plan,
                        uint32_t first_rank)
{
    struct task *task = context;
    struct tasks *tasks = task->tasks;
    if (!task->started) {
        task->started = true;
        task->start_s = ev_time();
        task->clock_s = clock_now_s();
        tasks->running++;
        task_output_use_folder(task->output, folder_of(task));
        ev_timer_set(&task->timeout, tasks->settings->timeout_s, 0);
        if (tasks->settings->timeout_s > 0 && !task->cancelled)
            ev_timer_start(tasks->loop, &task->timeout);
    }
    if (first_rank == 0 && tasks->settings->files) {
        task->sender =
            copy_sender_new(tasks->loop, channel, tasks->settings->files, on_sender_failed, task);
        task->sender_channel = channel;
    }
    task_output_attach(task->output, channel, plan, first_rank);
}

static void on_detached(void *context, struct channel *channel)
{
    struct task *task = context;
    if (channel == task->sender_channel) {
        copy_sender_free(task->sender);
        task->sender = NULL;
        task->sender_channel = NULL;
    }
    task_output_detach(task->output, channel);
}

static void on_report(void *context, const char *text, const uint32_t *ranks, size_t count,
                      bool last)
{
    (void)last;
    task_output_report(((struct task *)context)->output, text, ranks, count);
}

static void free_task(struct task *task)
{
    DL_DELETE(task->tasks->list, task);
    task->tasks->submitted--;
    ev_timer_stop(task->tasks->loop, &task->timeout);
    task_output_free(task->output);
    host_set_clear(&task->avoided);
    task_command_clear(&task->command);
    free(task->folder);
    free(task);
}

/* Adds the hosts to those that the task avoids, and gives their folded names, for free(). */
static char *note_hosts(struct task *task, const struct host_set *hosts)
{
    const struct hostlist *list = session_hosts(task->tasks->settings->session);
    const char **names = NULL;
    size_t count = 0;
    for (size_t i = 0; i < hosts->count; i++) {
        const struct span *span = &hosts->spans[i];

        for (int host = span->first; host < span->first + span->count; host++) {
            names = memory_grow((void *)names, count, sizeof *names);
            names[count++] = list->hosts[host].name;
            if (!host_set_holds(&task->avoided, host))
                host_set_add(&task->avoided, host);
        }
    }

    char *folded = count ? fold_names(names, count) : memory_copy("");
    free((void *)names);
    return folded;
}

static bool may_retry(struct task *task, bool host_lost)
{
    const struct tasks *tasks = task->tasks;
    if (tasks->halted)
        return false;
    if (host_lost && task->losses++ < FREE_LOSSES_MAX)
        return true;
    return task->retries++ < tasks->settings->retries;
}

static void conclude(struct task *task, int status, const char *hosts)
{
    struct tasks *tasks = task->tasks;
    task_output_print(task->output, false);
    task_output_print_reports(task->output, status ? " failed" : "");
    tally_add(&tasks->tally, &task->command, status);
    printer_log(tasks->printer, &(struct joblog_entry){.task = task->command.number,
                                                       .command = &task->command.arguments,
                                                       .status = status,
                                                       .attempts = task->attempts,
                                                       .hosts = hosts,
                                                       .start_s = task->start_s,
                                                       .seconds = clock_now_s() - task->clock_s});
    if (status != 0 && tasks->settings->halt)
        tasks_halt(tasks, false, SIGTERM);
}

/* The instance has gone, or has refused the task, as it would any other. */
static void give_up(struct task *task, int status)
{
    struct tasks *tasks = task->tasks;

    /* A reader that has closed its pipe, as head does, has asked for no more. */
    if (tasks->own_status == STATUS_SIGNAL + SIGPIPE)
        return;

    task_output_print(task->output, true);
    if (!task->cancelled || task_output_is_dropped(task->output))
        task_output_print_reports(task->output, task->cancelled ? " failed" : NULL);
    if (!task->cancelled) {
        tasks_note_failure(tasks, status ? status : STATUS_LAUNCHER, NULL);
        tasks->skipped = true;
        tasks_halt(tasks, false, SIGTERM);
    }
}

static void on_ended(void *context, const struct job_outcome *outcome)
{
    struct task *task = context;
    struct tasks *tasks = task->tasks;
    task->job = NULL;
    tasks->running -= task->started;
    ev_timer_stop(tasks->loop, &task->timeout);

    /* It may have ended by itself before the manager heard that its output was dropped. */
    int status = outcome->status;
    if (status == 0 && task_output_is_dropped(task->output))
        status = STATUS_LAUNCHER;

    /* The manager never gives 0 for a task that it ended, whatever the ranks' handlers return. So
     * one that we cancelled and that has 0 had finished before. */
    bool cut_short = task->cancelled && status != 0;
    char *hosts = note_hosts(task, &outcome->hosts);
    if (cut_short || !task->started || session_is_over(tasks->settings->session)) {
        give_up(task, status);
    } else if (status != 0 && may_retry(task, outcome->host_lost)) {
        task_output_set_aside(task->output);
        task_output_print(task->output, true);
        task_output_print_reports(task->output, " failed, and is tried again");
        submit(task);
    } else {
        conclude(task, status, hosts);
    }

    free(hosts);
    if (!task->job)
        free_task(task);
    tasks->changed(tasks->context);
}

static void submit(struct task *task)
{
    static const struct session_job_events events = {
        .attached = on_attached, .detached = on_detached, .report = on_report, .ended = on_ended};
    const struct ensemble_settings *settings = task->tasks->settings;

    task_output_free(task->output);
    task->output = task_output_new(task->tasks->printer, &settings->job.stdio, &task->command,
                                   ++task->attempts, on_overflowed, task);
    task->started = false;

    struct app app = settings->plan->apps[0];
    struct plan plan = *settings->plan;
    struct job_wish wish = task->tasks->wish;
    app.arguments = task->command.arguments;
    plan.apps = &app;
    wish.avoided = task->avoided;
    task->job = session_submit(settings->session,
                               &(struct submission){.plan = &plan,
                                                    .settings = &settings->job,
                                                    .wish = &wish,
                                                    .pmix_library = settings->pmix_library,
                                                    .many = true},
                               &events, task);
}

void tasks_add(struct tasks *tasks, struct task_command *command)
{
    if (tasks->settings->log && joblog_claim(tasks->settings->log, &command->arguments)) {
        tally_add(&tasks->tally, command, 0);
        task_command_clear(command);
        return;
    }

    struct task *task = memory_new(1, sizeof *task);
    *task = (struct task){.tasks = tasks, .command = *command};
    ev_init(&task->timeout, on_timeout);
    task->timeout.data = task;
    DL_APPEND(tasks->list, task);
    tasks->submitted++;
    submit(task);
}
