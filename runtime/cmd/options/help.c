/* --help, from the table. */
#include <string.h>

#include "runtime/cmd/options/table.h"

#define SUMMARY_COLUMN 30

static void print_entry(FILE *stream, const struct option_entry *entry)
{
    const char *spelling = entry->spellings;
    int column = 0;

    for (size_t size; (size = spellings_next(&spelling)) > 0; spelling += size)
        column += fprintf(stream, "%s%.*s", column ? ", " : "  ", (int)size, spelling);
    if (entry->values)
        column += fprintf(stream, " %s", entry->values);

    if (column + 2 > SUMMARY_COLUMN) {
        fputc('\n', stream);
        column = 0;
    }
    fprintf(stream, "%*s%s\n", SUMMARY_COLUMN - column, "", entry->summary);
}

/* An earlier row of the same name takes a row's place, as where a command refuses an option. */
static bool is_in_force(const struct command_syntax *syntax, const struct option_entry *entry)
{
    const struct option_group *group;
    const char *name = entry->spellings + strspn(entry->spellings, "-");

    return options_find(syntax, name, strcspn(name, " "), &group) == entry;
}

void options_print_help(const struct command_syntax *syntax, FILE *stream)
{
    const struct option_group *group;

    fputs(syntax->usage, stream);
    for (size_t i = 0; (group = options_group(syntax, i)); i++) {
        if (group->title)
            fprintf(stream, "\n%s:\n", group->title);
        for (const struct option_entry *entry = group->entries; entry->spellings; entry++) {
            if (entry->summary && is_in_force(syntax, entry))
                print_entry(stream, entry);
        }
    }

    fprintf(stream,
            "\nAny option works with one dash or two, and as --OPTION=VALUE.\n"
            "Each is explained in %s.\n",
            syntax->pages);
}
