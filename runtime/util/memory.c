#include "runtime/util/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "help/help.h"
#include "runtime/util/status.h"

void memory_exhausted(void)
{
    help_show("out-of-memory", NULL);
    _exit(STATUS_LAUNCHER);
}

void *memory_check(void *block)
{
    if (!block)
        memory_exhausted();
    return block;
}

void *memory_new(size_t count, size_t size)
{
    return memory_check(calloc(count ? count : 1, size));
}

void *memory_grow(void *array, size_t count, size_t size)
{
    /* The room doubles, so it is used up exactly when the count is zero or a power of two. */
    if (count & (count - 1))
        return array;
    return memory_check(reallocarray(array, count ? 2 * count : 1, size));
}

char *memory_copy(const char *text)
{
    return text ? memory_check(strdup(text)) : NULL;
}

char *memory_format(const char *format, ...)
{
    va_list arguments;
    char *text;

    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);

    if (length < 0)
        memory_exhausted();
    return text;
}

void memory_close(FILE *stream)
{
    if (ferror(stream) || fclose(stream) != 0)
        memory_exhausted();
}
