#include "runtime/util/textfile.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/util/memory.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* Room for the most hosts with the longest names, and an end to a stream that has no lines. */
#define LINE_BYTES_MAX ((size_t)64 << 20)

/* The next byte, with CR and CR LF both as LF. */
static int next_byte(FILE *stream)
{
    int byte = getc_unlocked(stream);

    if (byte != '\r')
        return byte;

    byte = getc_unlocked(stream);
    if (byte != '\n')
        (void)ungetc(byte, stream);
    return '\n';
}

/* The next line, for free(), or NULL with a cause. */
static char *next_line(FILE *stream, const char **cause)
{
    char *line = NULL;

    for (size_t length = 0;; length++) {
        int byte = next_byte(stream);

        if (byte == EOF && ferror(stream))
            *cause = strerror(errno);
        else if (byte == '\0')
            *cause = "It holds NUL bytes, as UTF-16 does. Save it as UTF-8 or ASCII.";
        else if (length > LINE_BYTES_MAX)
            *cause = "It has a line of more than 64 MiB.";

        if (*cause) {
            free(line);
            return NULL;
        }

        line = memory_grow(line, length, 1);
        if (byte == EOF || byte == '\n') {
            line[length] = '\0';
            return line;
        }
        line[length] = (char)byte;
    }
}

bool textfile_read_stream(FILE *stream, textfile_visitor *visit, void *context, const char **cause)
{
    size_t mark = strlen(BYTE_ORDER_MARK);
    bool valid = true;

    *cause = NULL;
    for (uint64_t number = 1; valid && !feof(stream); number++) {
        char *line = next_line(stream, cause);

        /* Files that were joined with cat have a mark at the start of each part. */
        valid = line &&
                visit(context, line + (strncmp(line, BYTE_ORDER_MARK, mark) ? 0 : mark), number);
        free(line);
    }
    return valid;
}

bool textfile_read(const char *path, textfile_visitor *visit, void *context, const char **cause)
{
    FILE *stream = fopen(path, "re");

    if (!stream) {
        *cause = strerror(errno);
        return false;
    }

    bool valid = textfile_read_stream(stream, visit, context, cause);

    (void)fclose(stream);
    return valid;
}
