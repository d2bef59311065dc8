/* The user's and the system's files of MCA parameters. Open MPI's ranks read them too, so oobrun
 * looks only for what is meant for the launcher, and leaves the rest for Open MPI to judge. */
#ifndef RUNTIME_CMD_OPTIONS_PARAMETER_FILES_H
#define RUNTIME_CMD_OPTIONS_PARAMETER_FILES_H

#include "runtime/cmd/options/table.h"

/* Those that can be read, the one that wins first. */
struct parameter_files {
    struct strv overriding; /* these win over the command line's parameters and the environment */
    struct strv defaults;
    struct strv host_files; /* the system's default ones */
};

struct parameter_files parameter_files_list(const struct option_use *use);

struct parameter_file {
    struct strv variables; /* OMPI_MCA_NAME=VALUE for each parameter */
    struct strv exports;   /* the value of each -x */
};

/* Adds to *file, which the caller clears also after a failure. */
bool parameter_file_read(const char *path, struct parameter_file *file, struct help_report **error);

#endif
