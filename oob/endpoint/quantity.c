#include "oob/endpoint/quantity.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"

struct unit {
    const char *name;
    uint64_t factor;
};

bool quantity_number(const char *text, int base, uint64_t most, uint64_t *value)
{
    if (!*text || text[strspn(text, base == 16 ? DIGITS "abcdefABCDEF" : DIGITS)])
        return false;

    errno = 0;
    uint64_t number = strtoull(text, NULL, base);
    if (errno || number > most)
        return false;
    *value = number;
    return true;
}

/* strtod() would take its decimal point from the locale of the program that we are part of. */
static bool scale(const char *text, const struct unit *units, uint64_t most, uint64_t *value)
{
    size_t digits = strspn(text, DIGITS);
    const char *end = text + digits;
    double number = digits ? (double)strtoull(text, NULL, 10) : 0;

    if (*end == '.') {
        double weight = 1;

        for (end++; *end >= '0' && *end <= '9'; end++, digits++)
            number += (*end - '0') * (weight /= 10);
    }
    end += *end == ' ';

    while (units->name && strcasecmp(units->name, end) != 0)
        units++;
    number = number * (double)units->factor + 0.5;
    if (digits == 0 || !units->name || number >= (double)most + 1)
        return false;
    *value = (uint64_t)number;
    return true;
}

bool quantity_bytes(const char *text, uint64_t most, uint64_t *bytes)
{
    static const struct unit units[] = {
        {"", 1},          {"B", 1},        {"K", 1 << 10},   {"KB", 1 << 10},
        {"KiB", 1 << 10}, {"M", 1 << 20},  {"MB", 1 << 20},  {"MiB", 1 << 20},
        {"G", 1 << 30},   {"GB", 1 << 30}, {"GiB", 1 << 30}, {NULL, 0},
    };

    return scale(text, units, most, bytes);
}

bool quantity_milliseconds(const char *text, uint64_t most, uint64_t *milliseconds)
{
    static const struct unit units[] = {
        {"", 1000}, {"ms", 1}, {"s", 1000}, {"m", 60000}, {"min", 60000}, {"h", 3600000}, {NULL, 0},
    };

    return scale(text, units, most, milliseconds);
}
