/* What the subcommands that look inside a job share. */
#ifndef RUNTIME_CMD_INSPECT_H
#define RUNTIME_CMD_INSPECT_H

#include <jansson.h>

#include "runtime/cmd/options.h"

/* --json, for a command whose own struct is one bool. */
extern const struct option_group inspect_options;

/* As command_run(), but options may also follow the job's ID. `obey` gets that bool. */
int inspect_run(const struct command_syntax *syntax, char *const *arguments,
                int (*obey)(struct options *options, void *as_json));

/* Asks the job that the operands name for the gather `what`, and gives its lines as a new array.
 * NULL after printing a report, with the exit status in `status`. */
json_t *inspect_job(const struct options *options, const char *what, int *status);

/* Prints one object with that array, whose reference it takes. */
void inspect_print_json(const char *name, json_t *array);

#endif
