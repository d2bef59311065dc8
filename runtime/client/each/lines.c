#include "runtime/client/each/lines.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/util/memory.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

const char *lines_skip_mark(const char *text)
{
    size_t length = strlen(BYTE_ORDER_MARK);
    return strncmp(text, BYTE_ORDER_MARK, length) == 0 ? text + length : text;
}

void lines_feed(struct lines *lines, const char *bytes, size_t size)
{
    lines->bytes = bytes;
    lines->size = size;
    lines->ended = size == 0;
}

/* Whether it is an input. Files that were joined with cat have a mark at the start of each part. */
static bool end_line(struct lines *lines)
{
    lines->line[lines->length] = '\0';
    lines->length = 0;
    lines->number++;
    if (lines->null_ended)
        return true;

    const char *text = lines_skip_mark(lines->line);
    memmove(lines->line, text, strlen(text) + 1);
    return lines->line[strspn(lines->line, " \t")] != '\0';
}

static void take_byte(struct lines *lines, char byte)
{
    if (byte == '\0')
        lines->problem = "It holds a NUL byte. Save UTF-16 as UTF-8, or use -0 after find -print0.";
    else if (lines->length == LINE_BYTES_MAX)
        lines->problem = "It is 128 KiB or longer, which is more than one argument can hold.";
    else
        lines->line[lines->length++] = byte;

    if (lines->problem)
        lines->number++;
}

enum line_result lines_next(struct lines *lines)
{
    if (!lines->line)
        lines->line = memory_check(malloc(LINE_BYTES_MAX + 1));

    while (lines->size > 0 && !lines->problem) {
        char byte = *lines->bytes++;
        bool second_half = lines->after_return && byte == '\n';
        lines->size--;
        lines->after_return = byte == '\r' && !lines->null_ended;

        if (lines->null_ended ? byte != '\0' : byte != '\n' && byte != '\r')
            take_byte(lines, byte);
        else if (!second_half && end_line(lines))
            return LINE_READY;
    }

    if (lines->problem)
        return LINE_INVALID;
    if (!lines->ended)
        return LINE_NEEDS_BYTES;
    return lines->length > 0 && end_line(lines) ? LINE_READY : LINE_END;
}

void lines_clear(struct lines *lines)
{
    free(lines->line);
    *lines = (struct lines){0};
}
