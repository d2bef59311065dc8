#include "runtime/client/each/printer.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <utlist.h>

#include "runtime/util/status.h"

#define SINKS (STREAMS + 1)
#define UNLOGGED_MAX 1024

/* A task whose output is still being written. */
struct unlogged {
    struct unlogged *prev, *next;
    uint64_t marks[SINKS]; /* how much each sink must have written */
    char *line;
    const char *rest; /* of the line, which the log has yet to take */
};

struct printer {
    struct ev_loop *loop;
    struct console_events events;
    struct destinations destinations;
    struct sink *sinks[SINKS];
    int progress_width; /* of the line on the screen, or 0 */

    struct joblog *log;
    ev_io log_room; /* active while the log's reader is behind */
    struct unlogged *unlogged;
    size_t unlogged_count;
};

void printer_fail(const struct printer *printer, int status, struct help_report *report)
{
    printer->events.failed(printer->events.context, status, report);
    help_report_free(report);
}

/* ---- The log ---- */

static void drop_oldest(struct printer *printer)
{
    struct unlogged *oldest = printer->unlogged;
    DL_DELETE(printer->unlogged, oldest);
    printer->unlogged_count--;
    free(oldest->line);
    free(oldest);
}

static bool is_written(const struct printer *printer, const struct unlogged *task)
{
    for (int i = 0; i < SINKS; i++) {
        if (sink_progress(printer->sinks[i]) < task->marks[i])
            return false;
    }
    return true;
}

static void log_written(struct printer *printer)
{
    while (printer->log && !ev_is_active(&printer->log_room) && printer->unlogged &&
           is_written(printer, printer->unlogged)) {
        struct help_report *error = joblog_append(printer->log, &printer->unlogged->rest);
        if (!error && *printer->unlogged->rest) {
            ev_io_start(printer->loop, &printer->log_room);
            return;
        }

        drop_oldest(printer);
        if (error) {
            printer->log = NULL;
            printer_fail(printer, STATUS_LAUNCHER, error);
        }
    }
}

bool printer_is_empty(struct printer *printer)
{
    bool empty = true;
    for (int i = 0; i < SINKS; i++) {
        empty &= sink_is_empty(printer->sinks[i]);
        struct help_report *report;
        int status = sink_take_failure(printer->sinks[i], &report);
        if (status)
            printer_fail(printer, status, report);
    }

    log_written(printer);
    return empty && !ev_is_active(&printer->log_room);
}

void printer_log(struct printer *printer, const struct joblog_entry *entry)
{
    if (!printer->log)
        return;

    struct unlogged *task = memory_new(1, sizeof *task);
    task->rest = task->line = joblog_format(entry);
    for (int i = 0; i < SINKS; i++)
        task->marks[i] = sink_queued(printer->sinks[i]);
    DL_APPEND(printer->unlogged, task);
    printer->unlogged_count++;

    /* Asking makes each sink tell us when it has caught up. */
    (void)printer_is_empty(printer);
}

bool printer_is_full(struct printer *printer)
{
    bool full = printer->unlogged_count >= UNLOGGED_MAX;
    for (int i = 0; i < SINKS; i++)
        full |= sink_is_full(printer->sinks[i]);
    return full;
}

static void on_sink_changed(void *context)
{
    struct printer *printer = context;
    (void)printer_is_empty(printer);
    printer->events.changed(printer->events.context);
}

static void on_log_room(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)events;
    ev_io_stop(loop, watcher);
    on_sink_changed(watcher->data);
}

/* ---- Printing ---- */

static struct destination *errors_of(const struct printer *printer)
{
    return printer->destinations.standard[STREAM_ERRORS];
}

bool printer_shows_progress(const struct printer *printer)
{
    return errors_of(printer)->merge.terminal;
}

static bool is_in_background(void)
{
    pid_t group = tcgetpgrp(STDERR_FILENO);
    return group >= 0 && group != getpgrp();
}

/* The cursor is left at the start of the line, and blanks cover what was there before. */
void printer_set_progress(struct printer *printer, const char *line)
{
    struct destination *errors = errors_of(printer);
    if (line ? sink_is_full(errors->sink) || is_in_background() : printer->progress_width == 0)
        return;

    char *text = memory_format("%-*s\r", printer->progress_width, line ? line : "");
    printer->progress_width = line ? (int)strlen(line) : 0;
    merge_end_line(&errors->merge);
    spool_append(&errors->merge.ready, text, strlen(text));
    destination_write(errors);
    free(text);
}

void printer_print(struct printer *printer, struct destinations *kept, bool as_errors)
{
    for (int stream = 0; stream < STREAMS; stream++) {
        struct destination *real =
            printer->destinations.standard[as_errors ? STREAM_ERRORS : stream];
        if (kept->standard[stream]->merge.ready.size == 0)
            continue;

        if (real == errors_of(printer))
            printer_set_progress(printer, NULL);
        merge_add_merged(&real->merge, &kept->standard[stream]->merge);
        destination_write(real);
    }
}

void printer_report(struct printer *printer, const char *text)
{
    char *lines = memory_format("%s: %s\n", program_invocation_short_name, text);
    printer_set_progress(printer, NULL);
    merge_add_lines(&errors_of(printer)->merge, NULL, lines, strlen(lines));
    destination_write(errors_of(printer));
    free(lines);
}

struct printer *printer_new(struct ev_loop *loop, struct joblog *log,
                            const struct console_events *events)
{
    struct printer *printer = memory_new(1, sizeof *printer);
    printer->events = *events;
    printer->loop = loop;
    printer->log = log;
    ev_io_init(&printer->log_room, on_log_room, log ? joblog_descriptor(log) : -1, EV_WRITE);
    printer->log_room.data = printer;

    destinations_open(&printer->destinations, loop, on_sink_changed, printer);
    for (int stream = 0; stream < STREAMS; stream++)
        printer->sinks[stream] = printer->destinations.standard[stream]->sink;
    printer->sinks[STREAMS] = printer->destinations.file_sink;
    return printer;
}

const struct destinations *printer_destinations(const struct printer *printer)
{
    return &printer->destinations;
}

void printer_free(struct printer *printer)
{
    ev_io_stop(printer->loop, &printer->log_room);
    while (printer->unlogged)
        drop_oldest(printer);
    destinations_close(&printer->destinations);
    free(printer);
}
