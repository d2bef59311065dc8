#include "runtime/client/pattern.h"

#include <stdio.h>
#include <string.h>

#include "runtime/util/memory.h"

bool pattern_is_valid(const char *pattern)
{
    for (const char *mark = pattern; (mark = strchr(mark, '%')); mark += 2) {
        if (!mark[1] || !strchr("rhgspt%", mark[1]))
            return false;
    }
    return true;
}

bool pattern_has(const char *pattern, char letter)
{
    for (const char *mark = pattern; (mark = strchr(mark, '%')); mark += 2) {
        if (mark[1] == letter)
            return true;
    }
    return false;
}

static void put_value(FILE *stream, char letter, const struct pattern_values *values)
{
    switch (letter) {
    case 'r':
        fprintf(stream, "%u", values->rank);
        break;
    case 'h':
        fputs(values->host_name, stream);
        break;
    case 'g':
        fprintf(stream, "%u", values->world);
        break;
    case 's':
        fputs(values->stream == STREAM_OUTPUT ? "stdout" : "stderr", stream);
        break;
    case 'p':
        fprintf(stream, "%u", values->host);
        break;
    case 't':
        fprintf(stream, "%.6f", values->seconds);
        break;
    default:
        fputc(letter, stream);
    }
}

char *pattern_expand(const char *pattern, const struct pattern_values *values)
{
    char *text;
    size_t size;
    FILE *stream = memory_check(open_memstream(&text, &size));
    for (const char *next = pattern; *next; next++) {
        if (*next == '%')
            put_value(stream, *++next, values);
        else
            fputc(*next, stream);
    }
    memory_close(stream);
    return text;
}

char *pattern_quote(const char *text)
{
    char *pattern = memory_new(2 * strlen(text) + 1, 1);
    for (char *end = pattern; *text; text++) {
        if (*text == '%')
            *end++ = '%';
        *end++ = *text;
    }
    return pattern;
}
