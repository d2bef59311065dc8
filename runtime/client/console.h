/* Where the ranks' output goes on oobrun: its own standard output and error, or files. A console
 * lasts as long as the process. */
#ifndef RUNTIME_CLIENT_CONSOLE_H
#define RUNTIME_CLIENT_CONSOLE_H

#include <stdbool.h>
#include <stdint.h>

#include <ev.h>

#include "help/help.h"
#include "runtime/client/merge.h"

struct console;

struct console_settings {
    enum merge_label label;
    const char *folder; /* for a file a rank, or NULL */
    uint32_t ranks;

    /* A write has failed. The report is NULL for a closed pipe, and lives until the call returns.
     */
    void (*failed)(void *context, int status, const struct help_report *report);

    /* console_is_empty() may have become true. */
    void (*changed)(void *context);
    void *context;
};

/* NULL with a report if the folder or its files cannot be made. */
struct console *console_new(struct ev_loop *loop, const struct console_settings *settings,
                            struct help_report **error);

/* Takes the ranks' output from the tree, until console_detach() queues all that was held back. */
void console_attach(struct console *console, struct channel *channel);
void console_detach(struct console *console);

/* Queues whole lines for standard error, or a report with the program's name before it. */
void console_print(struct console *console, const char *lines);
void console_report(struct console *console, const char *text);

/* Whether all is written: to every destination, or to standard error. */
bool console_is_empty(struct console *console);
bool console_errors_empty(struct console *console);

/* Bytes written so far. */
uint64_t console_progress(const struct console *console);

#endif
