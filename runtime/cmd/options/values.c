#include "runtime/cmd/options/values.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "runtime/hosts/hostlist.h"
#include "runtime/util/memory.h"
#include "runtime/util/number.h"

#define TIME_MAX_S 2000000 /* so that the milliseconds fit an int */
#define MINUTE_S 60
#define HOUR_S (60 * MINUTE_S)
#define DAY_S (24 * HOUR_S)

static const char empty[] = "It must not be empty.";

int value_choose(const char *word, const char *const *choices)
{
    for (int i = 0; word && choices[i]; i++) {
        if (strcasecmp(word, choices[i]) == 0)
            return i;
    }
    return -1;
}

const char *value_count(const char *text, uint32_t *count)
{
    if (!text || !number_parse(text, count) || *count == 0 || *count > RANKS_MAX)
        return "It takes a whole number from 1 to 16777216.";
    return NULL;
}

const char *value_text(const char *text, const char **field)
{
    *field = text;
    return *text ? NULL : empty;
}

const char *value_truth(const char *text, bool *truth)
{
    uint32_t number;

    if (number_parse(text, &number)) {
        *truth = number > 0;
        return NULL;
    }
    *truth = CHOOSE(text, "true", "t", "yes", "y", "on", "enable", "enabled") >= 0;
    if (!*truth && CHOOSE(text, "false", "f", "no", "n", "off", "disable", "disabled") < 0)
        return "It takes 1 or 0, true or false.";
    return NULL;
}

const char *value_add(struct strv *words, const char *word)
{
    strv_add(words, word);
    return *word ? NULL : empty;
}

const char *value_add_list(struct strv *words, const char *list)
{
    const char *problem = *list ? NULL : empty;

    while (*(list += strspn(list, ","))) {
        size_t length = strcspn(list, ",");

        strv_take(words, memory_check(strndup(list, length)));
        list += length;
    }
    return problem;
}

const char *take_flag(const struct option_use *use)
{
    *(bool *)use->field = true;
    return NULL;
}

const char *take_flag_off(const struct option_use *use)
{
    *(bool *)use->field = false;
    return NULL;
}

const char *take_text(const struct option_use *use)
{
    return value_text(use->values[0], use->field);
}

const char *take_word(const struct option_use *use)
{
    return value_add(use->field, use->values[0]);
}

const char *take_word_list(const struct option_use *use)
{
    return value_add_list(use->field, use->values[0]);
}

const char *take_count(const struct option_use *use)
{
    return value_count(use->values[0], use->field);
}

const char *take_count_or_zero(const struct option_use *use)
{
    uint32_t *count = use->field;

    if (!number_parse(use->values[0], count) || *count > RANKS_MAX)
        return "It takes a whole number from 0 to 16777216.";
    return NULL;
}

/* Reads digits with at most one point, and moves past them. */
static bool read_decimal(const char **text, double *number)
{
    char *digits = memory_check(strndup(*text, strspn(*text, DIGITS ".")));
    char *end;

    *number = strtod(digits, &end);
    *text += end - digits;

    bool valid = end > digits && !*end;

    free(digits);
    return valid;
}

/* [[[DAYS:]HOURS:]MINUTES:]SECONDS, as mpirun 5 takes it. */
static bool read_clock_time(const char *text, double *seconds)
{
    static const double units_s[] = {1, MINUTE_S, HOUR_S, DAY_S};
    double parts[sizeof units_s / sizeof *units_s];
    size_t count = 0;

    do {
        if (count == sizeof parts / sizeof *parts || !read_decimal(&text, &parts[count++]))
            return false;
    } while (*text++ == ':');

    *seconds = 0;
    for (size_t i = 0; i < count; i++)
        *seconds += parts[i] * units_s[count - 1 - i];
    return text[-1] == '\0';
}

/* Numbers with units, as in 1h30m. */
static bool read_time_with_units(const char *text, double *seconds)
{
    static const struct {
        const char *name;
        double size_s;
    } units[] = {{"ms", 0.001},   {"s", 1},      {"min", MINUTE_S},
                 {"m", MINUTE_S}, {"h", HOUR_S}, {"d", DAY_S}};
    const size_t count = sizeof units / sizeof *units;

    *seconds = 0;
    do {
        double number;
        size_t i = 0;

        if (!read_decimal(&text, &number))
            return false;
        while (i < count && strncmp(text, units[i].name, strlen(units[i].name)) != 0)
            i++;
        if (i == count)
            return false;
        *seconds += number * units[i].size_s;
        text += strlen(units[i].name);
    } while (*text);
    return true;
}

const char *take_time(const struct option_use *use)
{
    const char *text = use->values[0];
    double *seconds = use->field;

    if ((read_clock_time(text, seconds) || read_time_with_units(text, seconds)) &&
        *seconds <= TIME_MAX_S)
        return NULL;
    return "It takes seconds, as in 30 or 0.5, or a time such as 10m, 1h30m or 1:30:00, up to 23d.";
}

const char *take_positive_time(const struct option_use *use)
{
    const char *problem = take_time(use);

    return problem || *(double *)use->field >= 0.01 ? problem : "It takes 0.01 seconds or more.";
}
