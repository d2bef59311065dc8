/* Where the tasks come from, one at a time: lines of standard input, an array's numbers, or a file
 * of shell commands. */
#ifndef RUNTIME_CLIENT_EACH_TASK_SOURCE_H
#define RUNTIME_CLIENT_EACH_TASK_SOURCE_H

#include <stdbool.h>
#include <stdint.h>

#include <ev.h>

#include "help/help.h"
#include "runtime/util/strv.h"

struct task_source_settings {
    const struct strv *command; /* where {} stands for the input; unused with `commands_file` */
    const char *array;          /* a valid list, or NULL */
    const char *commands_file;  /* "-" for standard input, or NULL */
    bool null_ended;
};

/* What one task runs. */
struct task_command {
    uint64_t number; /* from 1, in the order of the inputs */
    char *input;
    struct strv arguments;
};

enum task_result {
    TASK_READY,
    TASK_LATER, /* `readable` will be called */
    TASK_NONE
};

struct task_source;

/* Puts the file of commands, if there is one, in standard input's place. NULL, or a report. */
struct help_report *task_source_open(const struct task_source_settings *settings);

struct task_source *task_source_new(struct ev_loop *loop,
                                    const struct task_source_settings *settings,
                                    void (*readable)(void *), void *context);

/* With TASK_NONE, *error is set if the input has ended in a mistake. */
enum task_result task_source_next(struct task_source *source, struct task_command *command,
                                  struct help_report **error);

/* How many tasks there are in all; 0 while that is not known. */
uint64_t task_source_total(const struct task_source *source);

/* Accepts NULL. */
void task_source_free(struct task_source *source);

/* The command for reports, for free(): as a shell would take it, but escaped, and cut if long. */
char *task_command_show(const struct task_command *command);
void task_command_clear(struct task_command *command);

#endif
