/* The job log: a line of JSON for each task that has ended. docs/ensembles.md gives the format. */
#ifndef RUNTIME_CLIENT_EACH_JOBLOG_H
#define RUNTIME_CLIENT_EACH_JOBLOG_H

#include <stdbool.h>
#include <stdint.h>

#include "help/help.h"
#include "runtime/util/strv.h"

#define JOBLOG_VERSION 1

struct joblog_entry {
    uint64_t task;
    const struct strv *command;
    int status;
    uint32_t attempts;
    const char *hosts; /* folded; these three are of the last attempt */
    double start_s;    /* since 1970 */
    double seconds;
};

struct joblog;

/* Opens and locks the log, to add to it. Unless `resume`, one that has entries is refused. With it
 * they are read, and a last line that was cut short is removed. NULL with a report. */
struct joblog *joblog_open(const char *path, bool resume, struct help_report **error);

/* Whether the log had a success of this command that no earlier call has claimed. */
bool joblog_claim(struct joblog *log, const struct strv *command);

/* Whether it had any, claimed or not. */
bool joblog_has_success(const struct joblog *log, const struct strv *command);

/* An entry's line, for free(). */
char *joblog_format(const struct joblog_entry *entry);

/* Moves *line past what it writes. A pipe or a terminal may leave a rest, for when the descriptor
 * is writable. NULL, or a report. */
struct help_report *joblog_append(struct joblog *log, const char **line);
int joblog_descriptor(const struct joblog *log);

/* Accepts NULL. */
void joblog_close(struct joblog *log);

#endif
