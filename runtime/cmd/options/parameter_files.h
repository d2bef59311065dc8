/* The user's and the system's files of MCA parameters. Open MPI's ranks read them too, so oobrun
 * looks only for what is meant for the launcher, and leaves the rest for Open MPI to judge. */
#ifndef RUNTIME_CMD_OPTIONS_PARAMETER_FILES_H
#define RUNTIME_CMD_OPTIONS_PARAMETER_FILES_H

#include "runtime/cmd/options/table.h"

/* Those that can be read, the one that wins first. */
struct parameter_files {
    struct strv overriding; /* these win over the command line's parameters and the environment */
    struct strv defaults;
};

struct parameter_files parameter_files_list(const struct option_use *use);

/* Adds each of the file's parameters as OMPI_MCA_NAME=VALUE. */
bool parameter_file_read(const char *path, struct strv *variables, struct help_report **error);

#endif
