/* What to suggest for a mistyped option. */
#ifndef RUNTIME_CMD_OPTIONS_NEAREST_H
#define RUNTIME_CMD_OPTIONS_NEAREST_H

#include "runtime/cmd/options.h"

/* Takes a name without its dashes. The result is for free(), or NULL if nothing is near. */
char *options_nearest(const struct command_syntax *syntax, const char *name);

/* Shows a notice for each variable that looks like a mistyped option of liboob. */
void options_check_variables(char *const *environment);

#endif
