/* The lines of a file that a person wrote, however it was saved: with any line ends, and with or
 * without byte order marks. */
#ifndef RUNTIME_UTIL_TEXTFILE_H
#define RUNTIME_UTIL_TEXTFILE_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* Gets each line without its end, and its number from 1. It may change the line. False stops. */
typedef bool textfile_visitor(void *context, char *line, uint64_t number);

/* False if `visit` stopped, with *cause NULL; or if the file cannot be read, with the reason. */
bool textfile_read(const char *path, textfile_visitor *visit, void *context, const char **cause);
bool textfile_read_stream(FILE *stream, textfile_visitor *visit, void *context, const char **cause);

#endif
