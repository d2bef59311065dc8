/* The one table of oobrun's options, which feeds the parser, --help and the hints for a miss. */
#ifndef RUNTIME_CMD_OPTIONS_TABLE_H
#define RUNTIME_CMD_OPTIONS_TABLE_H

#include <stdbool.h>
#include <stddef.h>

#include "runtime/cmd/options.h"

/* An option as it was met on the command line. */
struct option_use {
    struct options *options;
    struct app_request *app;    /* the program that it stands before */
    struct app_request *shared; /* before the first program, all programs; later, as `app` */
    void *field;                /* the member of `options` that the table names, if any */
    const char *values[2];
    bool *binding_chosen; /* by --bind-to, even as none */
    bool *launcher_chosen;
};

struct option_entry {
    const char *spellings; /* between spaces; any of them also works with one dash or two */
    const char *values;    /* for --help, a word for each: "NAME VALUE"; NULL for none */
    const char *(*take)(const struct option_use *use); /* returns what is wrong, or NULL */
    size_t field;
    const char *description; /* NULL for a spelling of another launcher's that --help leaves out */
};

/* NULL past the last. */
const struct option_entry *options_entry(size_t index);

/* These two take the `length` bytes of a name without its dashes. */
const struct option_entry *options_find(const char *name, size_t length);
bool spellings_hold(const char *spellings, const char *name, size_t length);

/* Moves *spellings to the next spelling, and returns its length with its dashes; 0 at the end. */
size_t spellings_next(const char **spellings);

#endif
