/* Counts how the tasks have ended, for the line of progress, the summary and the exit status. */
#ifndef RUNTIME_CLIENT_EACH_TALLY_H
#define RUNTIME_CLIENT_EACH_TALLY_H

#include <stdbool.h>
#include <stdint.h>

#include "help/help.h"
#include "runtime/client/each/task_source.h"

/* All zeros is the start. */
struct tally {
    uint64_t succeeded; /* in earlier runs too, with --resume */
    uint64_t failed;
    int first_status;
    struct strv failures; /* a line for each of the first few */
};

void tally_add(struct tally *tally, const struct task_command *command, int status);

/* For free(). `total` is 0 if it is not known. */
char *tally_progress(const struct tally *tally, uint64_t running, uint64_t total);

/* How to go on after a failure or an interrupt. */
const char *tally_advice(bool logged);

/* NULL if no task has failed. `halted` says that some may not have been run. */
struct help_report *tally_summary(const struct tally *tally, bool halted, bool logged);

void tally_clear(struct tally *tally);

#endif
