#include "runtime/cmd/options/nearest.h"

#include <stdint.h>
#include <string.h>

#include "runtime/cmd/options/table.h"
#include "runtime/util/memory.h"

#define SPELLING_LENGTH_MAX 32

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* Levenshtein's distance, with the end of our spelling cheap to leave off, so that an abbreviation
 * finds its option. */
static size_t distance(const char *typed, size_t typed_length, const char *ours, size_t length)
{
    size_t row[SPELLING_LENGTH_MAX + 1];
    size_t best = SIZE_MAX;

    length = least(length, SPELLING_LENGTH_MAX);
    for (size_t j = 0; j <= length; j++)
        row[j] = j;

    for (size_t i = 0; i < typed_length; i++) {
        size_t diagonal = row[0]++;

        for (size_t j = 1; j <= length; j++) {
            size_t changed = diagonal + (typed[i] != ours[j - 1]);

            diagonal = row[j];
            row[j] = least(changed, least(row[j], row[j - 1]) + 1);
        }
    }

    for (size_t j = 0; j <= length; j++)
        best = least(best, row[j] * SPELLING_LENGTH_MAX + length - j);
    return best;
}

struct search {
    const char *name;
    const char *best;
    size_t best_distance;
};

static void try_spellings(struct search *search, const char *spelling)
{
    for (size_t size; (size = spellings_next(&spelling)) > 0; spelling += size) {
        size_t dashes = strspn(spelling, "-");
        size_t apart =
            distance(search->name, strlen(search->name), spelling + dashes, size - dashes);

        if (apart < search->best_distance) {
            search->best = spelling;
            search->best_distance = apart;
        }
    }
}

char *options_nearest(const struct command_syntax *syntax, const char *name)
{
    struct search search = {name, "", SIZE_MAX};
    const struct option_group *group;

    for (size_t i = 0; (group = options_group(syntax, i)); i++) {
        for (const struct option_entry *entry = group->entries; entry->spellings; entry++) {
            if (entry->take)
                try_spellings(&search, entry->spellings);
        }
    }

    /* With more than a third of its letters wrong, it is another word and not a slip. */
    if (search.best_distance / SPELLING_LENGTH_MAX > strlen(name) / 3)
        return NULL;
    return memory_check(strndup(search.best, strcspn(search.best, " ")));
}
