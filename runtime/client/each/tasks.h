/* The tasks that are with the manager, each from its first attempt to its last. */
#ifndef RUNTIME_CLIENT_EACH_TASKS_H
#define RUNTIME_CLIENT_EACH_TASKS_H

#include "runtime/client/each/printer.h"
#include "runtime/client/each/settings.h"
#include "runtime/client/each/tally.h"

struct tasks {
    /* Set by the caller. */
    struct ev_loop *loop;
    const struct ensemble_settings *settings;
    struct printer *printer;
    struct job_wish wish;
    uint64_t run; /* a random number, which tells this run's folders from another's */
    void (*changed)(void *context); /* a task has ended, or all are halted */
    void *context;

    struct task *list;
    uint64_t submitted;
    uint64_t running;
    struct tally tally;
    bool halted;    /* no more attempts are made */
    bool skipped;   /* a task was left unfinished */
    int own_status; /* of the first failure that is no task's */
};

/* Submits a task, unless the job log has its success. Takes the command's contents. */
void tasks_add(struct tasks *tasks, struct task_command *command);

/* Cancels the tasks that have not started; and with `all`, ends the others with that signal. */
void tasks_halt(struct tasks *tasks, bool all, int number);

/* Passes on a signal that does not end them. */
void tasks_signal(const struct tasks *tasks, int number);

/* The printer may have room again. */
void tasks_resume_output(const struct tasks *tasks);

/* For a failure that is no task's. The report, which is printed, may be NULL. */
void tasks_note_failure(struct tasks *tasks, int status, const struct help_report *report);

#endif
