/* The one table of what mpirun and the Hydras take for themselves from MCA parameters and from the
 * environment. oobrun stands in their place, so it honours each, or refuses it, or accepts it
 * because it cannot change the result. What is not listed is for the ranks. */
#ifndef RUNTIME_CMD_OPTIONS_SETTINGS_H
#define RUNTIME_CMD_OPTIONS_SETTINGS_H

#include "runtime/cmd/options/table.h"

enum setting_kind {
    SETTING_VALUE,    /* the text is an option, in which the word VALUE stands for the value */
    SETTING_IF_TRUE,  /* the text is an option that applies if the value is true */
    SETTING_IF_FALSE, /* or false */
    SETTING_SPECIAL,  /* the text says what the taker does */
    SETTING_HARMLESS, /* the text says why */
    SETTING_REFUSED,  /* unless it is false or "none"; the text says what to use */
    SETTING_KINDS
};

struct setting {
    /* Between spaces, with * for any text. MCA parameters are in lower case, and also match after
     * OMPI_MCA_ and PRTE_MCA_. The first row that matches counts. */
    const char *names;
    enum setting_kind kind;
    const char *text;
    option_taker *take;
};

/* Each is ended by {0}. The first, which is searched first, says how daemons start and connect. */
extern const struct setting daemon_settings[], job_settings[];

/* Applies the settings of the system's overriding file, of the variables that the options set, of
 * `environment`, and then of the other parameter files. The first to speak of an option wins, and
 * so any option on the command line does. `use` stands for all programs.
 * In an instance, only the command line can speak of the daemons. */
bool settings_apply(const struct option_use *use, char *const *environment,
                    struct help_report **error);

#endif
