/* Splits a stream of bytes into inputs, one a line. It does no I/O.
 *
 * A line ends with LF, CR LF or CR, and may start with a byte-order mark. Blank lines are left out.
 * With `null_ended`, an input ends with a NUL instead, and is taken exactly as it is. */
#ifndef RUNTIME_CLIENT_EACH_LINES_H
#define RUNTIME_CLIENT_EACH_LINES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Linux takes no longer argument. */
#define LINE_BYTES_MAX (((size_t)128 << 10) - 1)

enum line_result {
    LINE_READY,
    LINE_NEEDS_BYTES,
    LINE_END,
    LINE_INVALID
};

/* All zeros, with the first set as needed, is the start. */
struct lines {
    bool null_ended;

    char *line;          /* after LINE_READY, until the next call */
    uint64_t number;     /* of that line, or of the invalid one */
    const char *problem; /* after LINE_INVALID, as a sentence */

    const char *bytes;
    size_t size;
    size_t length;
    bool after_return;
    bool ended;
};

/* The bytes must last until lines_next() asks for more. None is the end. */
void lines_feed(struct lines *lines, const char *bytes, size_t size);

enum line_result lines_next(struct lines *lines);
void lines_clear(struct lines *lines);

/* What follows a byte-order mark at the start of a text, or else the text. */
const char *lines_skip_mark(const char *text);

#endif
