/* Data that is a line of JSON for each thing, so that the parts of a gather can simply be joined.
 */
#ifndef RUNTIME_MESSAGES_LINES_H
#define RUNTIME_MESSAGES_LINES_H

#include <stddef.h>

#include <jansson.h>

/* A new array of the lines that are objects. */
json_t *message_read_lines(const char *lines, size_t size);

#endif
