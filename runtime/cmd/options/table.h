/* The one table of options, which feeds the parser, --help, the man page and the hints for a miss.
 * Each group of rows is a file in this folder, and a command takes the groups that it needs. */
#ifndef RUNTIME_CMD_OPTIONS_TABLE_H
#define RUNTIME_CMD_OPTIONS_TABLE_H

#include <stdbool.h>
#include <stddef.h>

#include "runtime/cmd/options.h"

/* An option as it was met. */
struct option_use {
    struct parser *parser;
    const struct option_entry *entry;
    struct options *options;
    struct app_request *app;    /* the program that it stands before */
    struct app_request *shared; /* before the first program, all programs; later, as `app` */
    void *field;                /* the member that the row names, if any */
    const char *values[2];
    char *const *environment;
    bool is_setting;  /* it stands for a variable or an MCA parameter, and yields to options */
    bool is_standing; /* and that is from the environment or a file, not the command line */
};

/* Returns what is wrong, as a sentence, or NULL. */
typedef const char *option_taker(const struct option_use *use);

struct option_entry {
    const char *spellings; /* between spaces; any of them also works with one dash or two */
    const char *values;    /* a word for each, as in "NAME VALUE"; NULL for none */
    option_taker *take;
    size_t field;
    const char *summary; /* for --help and the man page; NULL leaves the row out of --help */
    const char *details; /* whole sentences for the man page, or NULL; `words` are set in bold */
};

#define FIELD(member) offsetof(struct options, member)

/* Rows for other launchers' options. In a `meaning`, such as "--map-by ppr:N:package", the word
 * that is `values` stands for the value. */
#define SAME_AS(spellings, values, meaning)               \
    {                                                     \
        spellings, values, take_same_as, 0, NULL, meaning \
    }
#define HARMLESS(spellings, values, reason)               \
    {                                                     \
        spellings, values, take_harmless, 0, NULL, reason \
    }
#define REFUSED(spellings, advice)             \
    {                                          \
        spellings, NULL, NULL, 0, NULL, advice \
    }

option_taker take_same_as, take_harmless;

struct option_group {
    const char *title;
    const struct option_entry *entries; /* ended by {0} */

    /* These may be NULL. The first runs before any option, the second after the last. */
    void (*set_defaults)(struct options *options);
    bool (*finish)(struct options *options, char *const *environment, struct help_report **error);
};

extern const struct option_group host_options, placement_options, environment_options, mpi_options,
    preload_options, output_options, stdio_options, job_options, starting_options, route_options,
    report_options, help_options, foreign_options;

/* A command's groups, its own first; NULL past the last. */
const struct option_group *options_group(const struct command_syntax *syntax, size_t index);

/* Takes the `length` bytes of a name without its dashes. NULL if the command has no such row. */
const struct option_entry *options_find(const struct command_syntax *syntax, const char *name,
                                        size_t length, const struct option_group **group);

/* Moves *spellings to the next spelling, and returns its length with its dashes; 0 at the end. */
size_t spellings_next(const char **spellings);

/* For takers: acts as if `option` stood in this one's place, with `value` or NULL. A setting does
 * nothing if the command lacks that option, or if it was given before. */
const char *option_apply(const struct option_use *use, const char *option, const char *value);

/* The same for an option and its value in one text, in which `placeholder`, unless it is NULL,
 * stands for this use's value. */
const char *option_apply_text(const struct option_use *use, const char *text,
                              const char *placeholder);

/* A variable as the options set it for all programs, or else as `environment` has it; or NULL. */
const char *option_variable(const struct options *options, char *const *environment,
                            const char *name);

/* Likewise, with what the options set for that program alone first. */
const char *option_variable_of(const struct option_use *use, const struct app_request *app,
                               const char *name);

/* As -x VALUE for all programs, unless an earlier one has named that variable. */
void option_export_by_default(struct options *options, const char *value);

/* Undoes what a setting has said of placement and binding if that contradicts `before`, a shallow
 * copy of the options from just before it. */
void options_yield_placement(struct options *options, const struct options *before);

bool option_exists(const struct option_use *use, const char *option);

/* Takers for the rows that name a file of programs, and files of options. */
option_taker take_program_file, take_option_files;

/* Keeps a text from malloc() for as long as the options live, and returns it. */
const char *options_keep(struct options *options, char *text);

/* Makes the report on a value that cannot be used, and returns false. */
bool options_refuse_value(struct help_report **error, const char *option, const char *value,
                          const char *problem);

#endif
