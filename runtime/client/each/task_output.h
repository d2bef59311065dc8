/* What one attempt at a task writes, and the reports on it, kept until the attempt has ended. */
#ifndef RUNTIME_CLIENT_EACH_TASK_OUTPUT_H
#define RUNTIME_CLIENT_EACH_TASK_OUTPUT_H

#include "runtime/client/each/printer.h"
#include "runtime/client/each/task_source.h"

struct task_output;

/* There is no room for more output, and printing will make none. Some must be dropped. */
typedef void task_output_overflowed(void *context, const struct help_report *report);

/* Attempts count from 1. The printer and the command must outlive it. */
struct task_output *task_output_new(struct printer *printer, const struct stdio_settings *settings,
                                    const struct task_command *command, uint32_t attempt,
                                    task_output_overflowed *overflowed, void *context);

/* With --output-dir, before the first world is attached. The path must outlive it. */
void task_output_use_folder(struct task_output *output, const char *folder);

/* The attempt has failed: its files make room for the next one's. */
void task_output_set_aside(struct task_output *output);

/* As console_attach() and console_detach(). Failures go to the printer's events. */
void task_output_attach(struct task_output *output, struct channel *channel,
                        const struct plan *plan, uint32_t first_rank);
void task_output_detach(struct task_output *output, struct channel *channel);

/* The printer may have room again. */
void task_output_resume(struct task_output *output);

/* The task is being ended, so it no longer waits for a reader to make room. */
void task_output_hurry(struct task_output *output);

/* How much it has taken, and not dropped. */
uint64_t task_output_size(const struct task_output *output);

/* Frees all that is kept, ignores all that is to come, and keeps the report on why. */
void task_output_drop(struct task_output *output, const struct help_report *report);
bool task_output_is_dropped(const struct task_output *output);

/* Keeps a report, which is about those ranks. */
void task_output_report(struct task_output *output, const char *text, const uint32_t *ranks,
                        size_t count);

/* With `as_errors`, all of it goes to standard error. */
void task_output_print(struct task_output *output, bool as_errors);

/* Each starts with the task's number and command and the `note`, unless that is NULL. */
void task_output_print_reports(struct task_output *output, const char *note);

/* Accepts NULL. */
void task_output_free(struct task_output *output);

#endif
