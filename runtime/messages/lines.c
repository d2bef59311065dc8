#include "runtime/messages/lines.h"

#include <string.h>

#include "runtime/util/memory.h"

json_t *message_read_lines(const char *lines, size_t size)
{
    json_t *rows = memory_check(json_array());

    for (const char *end; size > 0 && (end = memchr(lines, '\n', size)); lines = end + 1) {
        json_t *row = json_loadb(lines, (size_t)(end - lines), 0, NULL);

        if (json_is_object(row) && json_array_append(rows, row))
            memory_exhausted();
        json_decref(row);
        size -= (size_t)(end + 1 - lines);
    }
    return rows;
}
