/* The subcommands of oob. Each takes its arguments from its own name on, and returns an exit
 * status.
 */
#ifndef RUNTIME_CMD_SUBCOMMANDS_H
#define RUNTIME_CMD_SUBCOMMANDS_H

#include "runtime/cmd/options.h"

extern const struct command_syntax start_syntax, each_syntax, jobs_syntax, ps_syntax, stacks_syntax;

extern const struct command_syntax copy_syntax;

int copy_main(char *const *arguments);
int start_main(char *const *arguments);
int each_main(char *const *arguments);
int jobs_main(char *const *arguments);
int ps_main(char *const *arguments);
int stacks_main(char *const *arguments);

#endif
