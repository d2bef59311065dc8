/* The files that the ranks' output goes to: their names, and making them before the ranks start. */
#ifndef RUNTIME_CLIENT_OUTPUT_FILES_H
#define RUNTIME_CLIENT_OUTPUT_FILES_H

#include <stdbool.h>
#include <stdint.h>

#include "help/help.h"
#include "runtime/client/pattern.h"
#include "runtime/messages/stdio.h"

#define RANK_FILE_PREFIX "rank-"

/* The pattern for a stream's files, for free(); NULL if it has none. Attempts count from 1, and the
 * files of a later one lie in a folder "attempt-N" beside those of the first. */
char *output_files_pattern(const struct stdio_settings *settings, enum stream stream,
                           uint32_t attempt);

/* Empties the file. If it is missing, it is made with its folders when `always`, and otherwise only
 * the folders are. NULL, or a report. */
struct help_report *output_files_prepare(const char *path, bool always);

/* Removes the ranks' files that an earlier run left in an output folder. */
void output_files_remove_stale(const char *path);

/* Moves the ranks' files of an output folder into one for that attempt. Its name, for free(). */
char *output_files_set_aside(const char *path, uint32_t attempt);

#endif
