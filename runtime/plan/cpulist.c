#include "runtime/plan/cpulist.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define ANY UINT32_MAX

struct range {
    uint32_t low;
    uint32_t high; /* ANY for a star */
};

enum numbering {
    BY_KERNEL,
    IN_HOST,
    IN_PACKAGE
};

struct selection {
    enum numbering numbering;
    enum level unit;
    struct range packages;
    struct range units;
};

static const char absent[] =
    "It names a processor that the host lacks, or that the job may not use.";

static bool read_number(const char **text, uint32_t *number)
{
    char *end;

    if (!isdigit((unsigned char)**text))
        return false;

    unsigned long value = strtoul(*text, &end, 10);

    *text = end;
    *number = (uint32_t)value;
    return value < CPUS_MAX;
}

static bool skip_letter(const char **text, char letter)
{
    bool found = toupper((unsigned char)**text) == letter;

    *text += found;
    return found;
}

/* Reads "3", "0-3" or "*", and moves past it. */
static bool read_range(const char **text, struct range *range)
{
    *range = (struct range){0, ANY};
    if (**text == '*') {
        ++*text;
        return true;
    }
    if (!read_number(text, &range->low))
        return false;

    range->high = range->low;
    if (**text != '-')
        return true;
    ++*text;
    return read_number(text, &range->high) && range->high >= range->low;
}

static bool holds(struct range range, uint32_t number)
{
    return number >= range.low && number <= range.high;
}

static uint32_t number_of(const struct processor *processor, const struct selection *selection)
{
    if (selection->numbering == BY_KERNEL)
        return processor->cpu;
    if (selection->numbering == IN_HOST)
        return processor->within[selection->unit];
    return selection->unit == LEVEL_CORE ? processor->core_in_package
                                         : processor->thread_in_package;
}

/* False unless every number that it names is there. */
static bool add_selection(const struct selection *selection, const struct topology *topology,
                          struct cpus *cpus)
{
    const struct range *units = &selection->units;
    struct cpus found = {0};

    if (!topology)
        return true;

    for (uint32_t i = 0; i < topology->processor_count; i++) {
        const struct processor *processor = &topology->processors[i];

        if (holds(selection->packages, processor->within[LEVEL_PACKAGE]) &&
            holds(*units, number_of(processor, selection))) {
            CPU_SET_S(number_of(processor, selection), sizeof found, found.sets);
            CPU_SET_S(processor->cpu, sizeof *cpus, cpus->sets);
        }
    }

    uint32_t count = (uint32_t)CPU_COUNT_S(sizeof found, found.sets);

    return units->high == ANY ? count > 0 : count == units->high - units->low + 1;
}

const char *cpulist_logical(const char *text, const struct topology *topology, enum level unit,
                            struct cpus *cpus)
{
    static const char form[] = "Cores are written as 0-3,6, or after their package as 1:0-2.";
    struct selection selection = {IN_HOST, unit, .packages = {0, ANY}};

    do {
        if (skip_letter(&text, 'S'))
            selection = (struct selection){IN_HOST, LEVEL_PACKAGE, .packages = {0, ANY}};
        else if (selection.numbering == IN_PACKAGE)
            skip_letter(&text, 'C');
        if (!read_range(&text, &selection.units))
            return form;
        if (*text == ':') {
            text++;
            selection = (struct selection){IN_PACKAGE, unit, .packages = selection.units};
            skip_letter(&text, 'C');
            if (!read_range(&text, &selection.units))
                return form;
        }
        if (!add_selection(&selection, topology, cpus))
            return absent;
        if (*text == ';')
            selection = (struct selection){IN_HOST, unit, .packages = {0, ANY}};
    } while (*text && strchr(",;", *text) && text++);
    return *text ? form : NULL;
}

const char *cpulist_ordered(const char *text, uint32_t position, const struct topology *topology,
                            enum level unit, struct cpus *cpus)
{
    struct range range;
    uint64_t count = 0;
    const char *next = text;

    do {
        if (!read_range(&next, &range) || range.high == ANY || (*next && *next != ','))
            return "Cores are written as 0-3,6.";
        count += range.high - range.low + 1;
    } while (*next++);

    position = (uint32_t)(position % count);
    for (; read_range(&text, &range) && position > range.high - range.low; text++)
        position -= range.high - range.low + 1;

    struct selection selection = {
        IN_HOST, unit, {0, ANY}, {range.low + position, range.low + position}};

    return add_selection(&selection, topology, cpus) ? NULL : absent;
}

const char *cpulist_user(const char *text, uint32_t position, const struct topology *topology,
                         struct cpus *cpus)
{
    struct selection selection = {BY_KERNEL, .packages = {0, ANY}};
    uint32_t items = 1;

    for (const char *next = text; *next; next++)
        items += *next == ',';

    for (uint32_t item = 0;; item += *text++ == ',') {
        if (!read_range(&text, &selection.units) || (*text && !strchr(",+", *text)))
            return "It takes a list for each rank in turn, as in user:0+2,4-6,1.";
        if (item == position % items && !add_selection(&selection, topology, cpus))
            return absent;
        if (!*text)
            return NULL;
    }
}
