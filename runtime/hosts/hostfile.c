#include "runtime/hosts/hostfile.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/util/memory.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* Room for the most hosts with the longest names, and an end to a stream that has no lines. */
#define LINE_BYTES_MAX ((size_t)HOSTS_MAX * (HOST_NAME_LENGTH_MAX + 1))

static bool refuse_file(struct host_reader *reader, const char *cause)
{
    *reader->error =
        help_report("host-file-unreadable", HELP_ARGS("file", reader->source, "cause", cause));
    return false;
}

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

/* The next line, for free(), or NULL with a report. */
static char *next_line(struct host_reader *reader, FILE *stream)
{
    char *line = NULL;

    for (size_t length = 0;; length++) {
        int byte = next_byte(stream);
        const char *cause = NULL;

        if (byte == EOF && ferror(stream))
            cause = strerror(errno);
        else if (byte == '\0')
            cause = "It holds NUL bytes, as UTF-16 does. Save it as UTF-8 or ASCII.";
        else if (length > LINE_BYTES_MAX)
            cause = "It has a line of more than 64 MiB.";

        if (cause) {
            refuse_file(reader, cause);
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

bool hostfile_read_stream(struct host_reader *reader, FILE *stream)
{
    bool sound = true;

    for (reader->line = 1; sound && !feof(stream); reader->line++) {
        char *line = next_line(reader, stream);

        if (!line)
            return false;

        /* Files that were joined with cat have a mark at the start of each part. */
        size_t mark = strlen(BYTE_ORDER_MARK);

        line[strcspn(line, "#")] = '\0';
        sound = hostline_read(reader, line + (strncmp(line, BYTE_ORDER_MARK, mark) ? 0 : mark));
        free(line);
    }

    reader->line = 0;
    return sound;
}

bool hostfile_read(struct host_reader *reader)
{
    FILE *stream = fopen(reader->source, "re");

    if (!stream)
        return refuse_file(reader, strerror(errno));

    bool sound = hostfile_read_stream(reader, stream);

    (void)fclose(stream);
    return sound;
}
