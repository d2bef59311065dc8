/* Files that hold options and programs, such as those of --app and --tune.
 *
 * Words are split at blanks. Quotes and backslashes keep them together as in a shell, but nothing
 * is expanded. A backslash at the end of a line joins the next, and a word that starts with #
 * starts a comment. */
#ifndef RUNTIME_CMD_OPTIONS_ARGFILE_H
#define RUNTIME_CMD_OPTIONS_ARGFILE_H

#include <stdbool.h>
#include <stdint.h>

#include "help/help.h"
#include "runtime/util/strv.h"

/* Gets each line that has words, with the number of the line where they start. False stops the
 * reading, and must leave a report. */
typedef bool argfile_visitor(void *context, const struct strv *words, uint64_t line);

bool argfile_read(const char *path, argfile_visitor *visit, void *context,
                  struct help_report **error);

/* The word at *text without its quotes, for free(), or NULL if one is not closed. It overwrites the
 * word, and moves past it. */
char *argfile_cut_word(char **text);

#endif
