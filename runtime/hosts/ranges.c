#include "runtime/hosts/ranges.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/hosts/hostlist.h"
#include "runtime/util/number.h"

#define RANGE_DIGITS_MAX 18

struct range {
    unsigned long long low;
    unsigned long long high;
    size_t width;   /* to pad each number to */
    size_t longest; /* digits in the longest number */
};

struct expansion {
    bool (*visit)(void *context, const char *name);
    void *context;
    char name[HOST_NAME_LENGTH_MAX + 1];
};

/* Reads "7" or "01-03". Returns the comma or bracket after it, or NULL. */
static const char *read_range(const char *text, struct range *range)
{
    size_t digits = strspn(text, DIGITS);

    range->low = strtoull(text, NULL, 10);
    range->width = digits;
    if (digits > 0 && text[digits] == '-') {
        text += digits + 1;
        digits = strspn(text, DIGITS);
    }
    range->high = strtoull(text, NULL, 10);
    range->longest = digits > range->width ? digits : range->width;

    if (digits == 0 || range->longest > RANGE_DIGITS_MAX)
        return NULL;
    return text[digits] == ',' || text[digits] == ']' ? text + digits : NULL;
}

static uint64_t capped(uint64_t count)
{
    return count < UINT32_MAX ? count : UINT32_MAX;
}

/* Counts the numbers of the bracket at *text and moves past it. */
static uint64_t count_bracket(const char **text, size_t *length, const char **problem)
{
    uint64_t count = 0;
    size_t longest = 0;

    do {
        struct range range;

        *text = read_range(*text + 1, &range);
        if (!*text || range.high < range.low) {
            *problem = *text ? "A range must run from low to high."
                             : "Brackets hold numbers and ranges, as in n[01-03,07].";
            return 0;
        }
        count = capped(count + (range.high - range.low + 1));
        if (range.longest > longest)
            longest = range.longest;
    } while (**text == ',');

    ++*text;
    *length += longest;
    return count;
}

uint32_t ranges_count(const char *pattern, const char **problem)
{
    uint64_t count = 1;
    size_t length = 0;

    while (count > 0 && *pattern) {
        if (*pattern == '[') {
            count = capped(count * count_bracket(&pattern, &length, problem));
        } else {
            pattern++;
            length++;
        }
    }

    if (count > 0 && length > HOST_NAME_LENGTH_MAX) {
        *problem = "A name may have 255 characters at most.";
        return 0;
    }
    return (uint32_t)count;
}

/* Adds one to a number in place, which is much quicker than printing the next. False if it needs
 * another digit. */
static bool count_up(char *number, size_t digits)
{
    while (digits > 0 && number[digits - 1] == '9')
        number[--digits] = '0';
    if (digits > 0)
        number[digits - 1]++;
    return digits > 0;
}

/* Each bracket adds a character or more, so the length of a name bounds the recursion. */
// NOLINTNEXTLINE(misc-no-recursion)
static bool expand(struct expansion *expansion, const char *pattern, size_t length)
{
    for (; *pattern && *pattern != '['; pattern++)
        expansion->name[length++] = *pattern;
    expansion->name[length] = '\0';
    if (!*pattern)
        return expansion->visit(expansion->context, expansion->name);

    const char *rest = pattern + strcspn(pattern, "]") + 1;
    struct range range;

    while (*pattern != ']' && (pattern = read_range(pattern + 1, &range))) {
        size_t digits = 0;

        for (unsigned long long number = range.low; number <= range.high; number++) {
            if (!count_up(expansion->name + length, digits))
                digits = (size_t)snprintf(expansion->name + length, sizeof expansion->name - length,
                                          "%0*llu", (int)range.width, number);
            if (!expand(expansion, rest, length + digits))
                return false;
        }
    }
    return true;
}

bool ranges_expand(const char *pattern, bool (*visit)(void *context, const char *name),
                   void *context)
{
    struct expansion expansion = {.visit = visit, .context = context};

    return expand(&expansion, pattern, 0);
}
