#include "help/spelling.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>

#include "help/help.h"

#define PREFIX "OOB_"
#define ABBREVIATION_MIN 4 /* letters */

static bool differ(char a, char b)
{
    return tolower((unsigned char)a) != tolower((unsigned char)b);
}

size_t spelling_distance(const char *typed, size_t typed_length, const char *right, size_t length)
{
    size_t rows[3][SPELLING_LENGTH_MAX + 1] = {0};
    size_t best = SIZE_MAX;

    length = MIN(length, SPELLING_LENGTH_MAX);
    for (size_t j = 0; j <= length; j++)
        rows[0][j] = j;

    for (size_t i = 1; i <= typed_length; i++) {
        size_t *row = rows[i % 3];
        const size_t *above = rows[(i + 2) % 3];

        row[0] = i;
        for (size_t j = 1; j <= length; j++) {
            row[j] = MIN(above[j - 1] + differ(typed[i - 1], right[j - 1]),
                         MIN(above[j], row[j - 1]) + 1);
            if (i > 1 && j > 1 && !differ(typed[i - 1], right[j - 2]) &&
                !differ(typed[i - 2], right[j - 1]))
                row[j] = MIN(row[j], rows[(i + 1) % 3][j - 2] + 1);
        }
    }

    for (size_t j = 0; j <= length; j++)
        best = MIN(best, rows[typed_length % 3][j] * SPELLING_LENGTH_MAX + length - j);
    return best;
}

static void check_variable(const char *variable, const char *(*name_at)(void *, size_t),
                           void *context)
{
    const char *typed = variable + strlen(PREFIX);
    size_t length = strcspn(typed, "=");
    const char *nearest = NULL;
    size_t best = SIZE_MAX;
    const char *name;

    for (size_t i = 0; (name = name_at(context, i)); i++) {
        size_t apart = spelling_distance(typed, length, name, strlen(name));

        /* TIMEOUT for PEER_TIMEOUT */
        if (strlen(name) > length && strncasecmp(name + strlen(name) - length, typed, length) == 0)
            apart = MIN(apart, SPELLING_LENGTH_MAX);
        if (apart < best) {
            nearest = name;
            best = apart;
        }
    }
    if (!nearest || best / SPELLING_LENGTH_MAX > (length + 1) / 4)
        return;

    /* A short word may well be the user's own, unless it is a name with one letter left out. */
    if (length < ABBREVIATION_MIN && (strlen(nearest) != length + 1 || best > SPELLING_LENGTH_MAX))
        return;

    char meant[sizeof PREFIX + SPELLING_LENGTH_MAX];
    char shown[sizeof meant];

    snprintf(meant, sizeof meant, PREFIX "%s", nearest);
    snprintf(shown, sizeof shown, "%.*s", (int)strcspn(variable, "="), variable);
    for (char *letter = meant; *letter; letter++)
        *letter = (char)toupper((unsigned char)*letter);
    if (strcmp(shown, meant) != 0)
        help_show("variable-mistyped", HELP_ARGS("variable", shown, "nearest", meant));
}

void spelling_check_variables(char *const *environment, const char *(*name_at)(void *, size_t),
                              void *context)
{
    for (; environment && *environment; environment++) {
        if (strncasecmp(*environment, PREFIX, strlen(PREFIX)) == 0)
            check_variable(*environment, name_at, context);
    }
}
