/* make-manual: the build's filter that turns oobrun.1.in into oobrun.1. It copies its input, and
 * writes the table of options where a line says @OPTIONS@ or @OTHER_OPTIONS@, and that of settings
 * for @SETTINGS@. For oob-each.1, @EACH_OPTIONS@ stands for that command's own options. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/cmd/options/settings.h"
#include "runtime/cmd/subcommands.h"

static void write_escaped(const char *text, size_t length)
{
    bool bold = false;

    for (size_t i = 0; i < length; i++) {
        if (text[i] == '`')
            fputs((bold = !bold) ? "\\fB" : "\\fP", stdout);
        else if (text[i] == '-')
            fputs("\\-", stdout);
        else if (text[i] == '\\')
            fputs("\\e", stdout);
        else
            putchar(text[i]);
    }
}

static void write_line(const char *before, const char *text, const char *after)
{
    printf("\\&%s", before);
    write_escaped(text, strlen(text));
    puts(after);
}

static void write_term(const char *spellings, const char *values)
{
    const char *separator = ".TP\n";

    for (size_t size; (size = spellings_next(&spellings)) > 0; spellings += size) {
        printf("%s\\fB", separator);
        write_escaped(spellings, size);
        fputs("\\fP", stdout);
        separator = ", ";
    }
    if (values)
        printf(" \\fI%s\\fP", values);
    putchar('\n');
}

static bool is_foreign(const struct option_entry *entry)
{
    return !entry->take || entry->take == take_same_as || entry->take == take_harmless;
}

static void write_group(const struct option_group *group)
{
    printf(".SS %s\n", group->title ? group->title : "Others");

    for (const struct option_entry *entry = group->entries; entry->spellings; entry++) {
        if (is_foreign(entry))
            continue;
        write_term(entry->spellings, entry->values);
        if (entry->summary)
            write_line((char[]){(char)toupper(*entry->summary), '\0'}, entry->summary + 1, ".");
        if (entry->details)
            write_line("", entry->details, "");
    }
}

static void write_foreign(const char *title, option_taker *take)
{
    printf(".SS %s\n", title);
    for (const struct option_group *const *group = oobrun_syntax.groups; *group; group++) {
        for (const struct option_entry *entry = (*group)->entries; entry->spellings; entry++) {
            if (entry->take != take)
                continue;
            write_term(entry->spellings, entry->values);
            if (take == take_same_as)
                write_line("\\fB", entry->details, "\\fP");
            else
                write_line("", entry->details, "");
        }
    }
}

static void write_settings(const struct setting *rows)
{
    static const char *const openings[SETTING_KINDS] = {
        [SETTING_VALUE] = "As \\fB",           [SETTING_IF_TRUE] = "If true, \\fB",
        [SETTING_IF_FALSE] = "If false, \\fB", [SETTING_SPECIAL] = "",
        [SETTING_HARMLESS] = "Accepted. ",     [SETTING_REFUSED] = "Refused. "};

    for (const struct setting *setting = rows; setting->names; setting++) {
        write_term(setting->names, NULL);
        write_line(openings[setting->kind], setting->text,
                   setting->kind < SETTING_SPECIAL ? "\\fP." : "");
    }
}

int main(void)
{
    char *line = NULL;
    size_t size = 0;

    while (getline(&line, &size, stdin) > 0) {
        if (strcmp(line, "@OPTIONS@\n") == 0) {
            for (const struct option_group *const *group = oobrun_syntax.groups; *group; group++)
                write_group(*group);
        } else if (strcmp(line, "@OTHER_OPTIONS@\n") == 0) {
            write_foreign("Other spellings", take_same_as);
            write_foreign("Accepted, since they cannot change the result", take_harmless);
            write_foreign("Refused", NULL);
        } else if (strcmp(line, "@EACH_OPTIONS@\n") == 0) {
            write_group(each_syntax.own);
        } else if (strcmp(line, "@SETTINGS@\n") == 0) {
            write_settings(daemon_settings);
            write_settings(job_settings);
        } else {
            fputs(line, stdout);
        }
    }
    free(line);
    return fflush(stdout) == 0 && !ferror(stdin) ? EXIT_SUCCESS : EXIT_FAILURE;
}
