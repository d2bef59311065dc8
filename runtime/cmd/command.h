/* What the commands share: reading their options, and ending with a report. */
#ifndef RUNTIME_CMD_COMMAND_H
#define RUNTIME_CMD_COMMAND_H

#include "runtime/cmd/options.h"

/* Prints and frees the report, and returns the status. */
int command_refuse(struct help_report *report, int status);

/* Flushes standard output. Gives 0, or prints a report and gives an exit status. */
int command_check_printed(void);

/* Parses the arguments and calls `obey`, unless they are wrong or ask for the help or the version.
 * Returns the exit status. */
int command_run(const struct command_syntax *syntax, char *const *arguments, void *own,
                int (*obey)(struct options *options, void *own));

#endif
