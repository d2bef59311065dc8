#include "runtime/cmd/options/nearest.h"

#include <stdint.h>
#include <string.h>

#include <oob.h>

#include "help/spelling.h"
#include "runtime/cmd/options/table.h"
#include "runtime/util/memory.h"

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
            spelling_distance(search->name, strlen(search->name), spelling + dashes, size - dashes);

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

static const char *name_at(void *table, size_t index)
{
    return index < oob_table_rows(table) ? oob_table_get(table, index, "name") : NULL;
}

void options_check_variables(char *const *environment)
{
    oob_table *table;

    if (oob_list_options(&table) != OOB_OK)
        memory_exhausted();
    spelling_check_variables(environment, name_at, table);
    oob_table_free(table);
}
