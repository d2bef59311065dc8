/* The client's end of the ranks' standard streams: where their output goes, and their input. */
#ifndef RUNTIME_CLIENT_CONSOLE_H
#define RUNTIME_CLIENT_CONSOLE_H

#include <stdbool.h>
#include <stdint.h>

#include <ev.h>

#include "help/help.h"
#include "runtime/messages/stdio.h"
#include "runtime/plan/plan.h"

struct console;

/* These come from the loop or from a call below, and must not free the console. */
struct console_events {
    /* Input or output has failed. The report is NULL for a closed pipe, and lives until the call
     * returns. */
    void (*failed)(void *context, int status, const struct help_report *report);

    /* console_is_empty() may have become true. */
    void (*changed)(void *context);
    /* Some is about to be written. May be NULL. */
    void (*output)(void *context);

    void *context;
};

/* Completes `settings` with what it finds of our terminal, so call it before they are packed. Makes
 * the files for the plan's ranks, and gives NULL with a report if it cannot. It starts no thread
 * and reads no input yet. */
struct console *console_new(struct ev_loop *loop, struct stdio_settings *settings,
                            const struct plan *plan, const struct console_events *events,
                            struct help_report **error);

/* Takes a job's output from its channel, after the job has been submitted. With `first_rank` 0 the
 * job is the next attempt, and gets our input; earlier ones must have been detached. Otherwise it
 * is a spawned world, whose ranks are shown from that number on. The plan, of which the map and the
 * names are used, and the channel must last until console_detach(). */
void console_attach(struct console *console, struct channel *channel, const struct plan *plan,
                    uint32_t first_rank);

/* Queues all of that job's output that was held back. Does nothing if it is not attached. */
void console_detach(struct console *console, struct channel *channel);

/* Those hosts of the job are lost, so they get no more input. */
void console_lose_hosts(struct console *console, struct channel *channel, struct span hosts);

/* Queues whole lines for standard error, or a report with the program's name before it. */
void console_print(struct console *console, const char *lines);
void console_report(struct console *console, const char *text);

/* As console_report(), for a report on the failure of these ranks, numbered as they are shown. If
 * their errors went to files, it names one and quotes its end. Call it once the job's output has
 * arrived, and before the next attempt is attached. */
void console_report_failure(struct console *console, const char *text, const uint32_t *ranks,
                            size_t count);

/* Whether all is written: to every destination, or to standard error. */
bool console_is_empty(struct console *console);
bool console_errors_empty(struct console *console);

/* Detaches, drops what is unwritten, restores the terminal, and leaves standard input just past
 * what the ranks were given. Call it before exiting too. Accepts NULL. */
void console_free(struct console *console);

#endif
