#include "runtime/client/each/array.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/util/memory.h"
#include "runtime/util/number.h"

#define DIGITS_MAX 12 /* so that no sum overflows */

static bool read_number(struct array *array, uint64_t *number)
{
    size_t digits = strspn(array->rest, DIGITS);
    *number = strtoull(array->rest, NULL, 10);
    array->rest += digits;
    return digits > 0 && digits <= DIGITS_MAX;
}

static bool skip(struct array *array, char mark)
{
    bool found = *array->rest == mark;
    array->rest += found;
    return found;
}

static bool read_range(struct array *array)
{
    array->width = (int)strspn(array->rest, DIGITS);
    array->step = 1;
    if (!read_number(array, &array->next))
        return false;

    uint64_t last = array->next;
    if (skip(array, '-') &&
        (!read_number(array, &last) || (skip(array, ':') && !read_number(array, &array->step))))
        return false;
    if (last < array->next || array->step == 0)
        return false;

    array->left = (last - array->next) / array->step + 1;
    return skip(array, ',') ? *array->rest != '\0' : *array->rest == '\0';
}

uint64_t array_count(const char *list)
{
    struct array array = {.rest = list};
    uint64_t count = 0;
    while (*array.rest) {
        if (!read_range(&array))
            return 0;
        count += array.left;
    }
    return count;
}

char *array_next(struct array *array)
{
    if (array->left == 0 && (!*array->rest || !read_range(array)))
        return NULL;

    char *number = memory_format("%0*" PRIu64, array->width, array->next);
    array->next += array->step;
    array->left--;
    return number;
}
