#include "runtime/hosts/fold.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/util/memory.h"

#define FOLD_DIGITS_MAX 18

/* A name cut round its last number. One that cannot be folded is all prefix. */
struct split_name {
    const char *name;
    int prefix; /* bytes before the number */
    int digits;
    uint64_t number;
};

static struct split_name split(const char *name)
{
    int length = (int)strlen(name);
    int end = length;

    while (end > 0 && !isdigit((unsigned char)name[end - 1]))
        end--;

    int start = end;

    while (start > 0 && isdigit((unsigned char)name[start - 1]))
        start--;

    if (start == end || end - start > FOLD_DIGITS_MAX || strchr(name, ':'))
        return (struct split_name){name, length, 0, 0};
    return (struct split_name){name, start, end - start, strtoull(name + start, NULL, 10)};
}

static const char *suffix(const struct split_name *name)
{
    return name->name + name->prefix + name->digits;
}

/* Zero for names that differ in their numbers alone. */
static int compare_families(const struct split_name *a, const struct split_name *b)
{
    int order = memcmp(a->name, b->name, (size_t)(a->prefix < b->prefix ? a->prefix : b->prefix));

    if (order == 0)
        order = a->prefix - b->prefix;
    if (order == 0)
        order = (a->digits > 0) - (b->digits > 0);
    return order ? order : strcmp(suffix(a), suffix(b));
}

static int compare_names(const void *left, const void *right)
{
    const struct split_name *a = left;
    const struct split_name *b = right;
    int order = compare_families(a, b);

    if (order == 0)
        order = a->digits - b->digits;
    return order ? order : (a->number > b->number) - (a->number < b->number);
}

/* Whether a range that starts at `first` would write `name` right after `last`. */
static bool continues(const struct split_name *first, const struct split_name *last,
                      const struct split_name *name)
{
    return name->number == last->number + 1 &&
           (name->digits == first->digits || name->name[name->prefix] != '0');
}

static void write_family(FILE *stream, const struct split_name *names, size_t count)
{
    if (count == 1) {
        fputs(names->name, stream);
        return;
    }

    fprintf(stream, "%.*s", names->prefix, names->name);
    for (size_t first = 0, last = 0; first < count; first = ++last) {
        while (last + 1 < count && continues(&names[first], &names[last], &names[last + 1]))
            last++;

        fprintf(stream, "%c%0*" PRIu64, first ? ',' : '[', names[first].digits,
                names[first].number);
        if (last > first)
            fprintf(stream, "-%0*" PRIu64, names[last].digits, names[last].number);
    }
    fprintf(stream, "]%s", suffix(names));
}

char *fold_names(const char *const *names, size_t count)
{
    struct split_name *sorted = memory_new(count, sizeof *sorted);
    size_t unique = 0;

    for (size_t i = 0; i < count; i++)
        sorted[i] = split(names[i]);
    qsort(sorted, count, sizeof *sorted, compare_names);
    for (size_t i = 0; i < count; i++) {
        if (unique == 0 || compare_names(&sorted[unique - 1], &sorted[i]) != 0)
            sorted[unique++] = sorted[i];
    }

    char *text;
    size_t size;
    FILE *stream = memory_check(open_memstream(&text, &size));

    for (size_t first = 0, end = 0; first < unique; first = end) {
        while (end < unique && compare_families(&sorted[first], &sorted[end]) == 0)
            end++;
        fputs(first ? "," : "", stream);
        write_family(stream, &sorted[first], end - first);
    }

    memory_close(stream);
    free(sorted);
    return text;
}

static int compare_numbers(const void *left, const void *right)
{
    uint32_t a = *(const uint32_t *)left;
    uint32_t b = *(const uint32_t *)right;

    return (a > b) - (a < b);
}

char *fold_numbers(const uint32_t *numbers, size_t count)
{
    uint32_t *sorted = memory_new(count, sizeof *sorted);
    char *text;
    size_t size;
    FILE *stream = memory_check(open_memstream(&text, &size));

    for (size_t i = 0; i < count; i++)
        sorted[i] = numbers[i];
    qsort(sorted, count, sizeof *sorted, compare_numbers);

    for (size_t first = 0, last = 0; first < count; first = ++last) {
        while (last + 1 < count && sorted[last + 1] - sorted[last] <= 1)
            last++;

        fprintf(stream, "%s%" PRIu32, first ? "," : "", sorted[first]);
        if (sorted[last] > sorted[first])
            fprintf(stream, "-%" PRIu32, sorted[last]);
    }

    memory_close(stream);
    free(sorted);
    return text;
}
