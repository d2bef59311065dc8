#include "runtime/util/number.h"

#include <stdlib.h>
#include <string.h>

bool number_parse(const char *text, uint32_t *number)
{
    if (!*text || text[strspn(text, DIGITS)])
        return false;

    unsigned long long value = strtoull(text, NULL, 10);

    *number = value < UINT32_MAX ? (uint32_t)value : UINT32_MAX;
    return true;
}
