/* All that `oob each` writes: each task's output in one piece, reports, a line of progress on a
 * terminal, and the job log, which never gets ahead of the output. */
#ifndef RUNTIME_CLIENT_EACH_PRINTER_H
#define RUNTIME_CLIENT_EACH_PRINTER_H

#include <stdbool.h>

#include <ev.h>

#include "runtime/client/console.h"
#include "runtime/client/destinations.h"
#include "runtime/client/each/joblog.h"

struct printer;

/* `log` may be NULL. `changed` also comes when the printer has room again. */
struct printer *printer_new(struct ev_loop *loop, struct joblog *log,
                            const struct console_events *events);

/* Passes a failure on to the events, and frees the report. */
void printer_fail(const struct printer *printer, int status, struct help_report *report);

/* For destinations_open_kept(). */
const struct destinations *printer_destinations(const struct printer *printer);

/* Prints what they have kept. With `as_errors`, all of it goes to standard error. */
void printer_print(struct printer *printer, struct destinations *kept, bool as_errors);

/* With the program's name before it. */
void printer_report(struct printer *printer, const char *text);

/* Logs the entry once all that has been printed so far is written. */
void printer_log(struct printer *printer, const struct joblog_entry *entry);

/* Whether there is a terminal for it; and the line itself, which NULL removes. */
bool printer_shows_progress(const struct printer *printer);
void printer_set_progress(struct printer *printer, const char *line);

/* While it is full, no more tasks should start. */
bool printer_is_full(struct printer *printer);
bool printer_is_empty(struct printer *printer);

void printer_free(struct printer *printer);

#endif
