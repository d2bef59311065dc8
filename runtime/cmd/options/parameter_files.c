#include "runtime/cmd/options/parameter_files.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/cmd/options/installation.h"
#include "runtime/cmd/options/values.h"
#include "runtime/util/memory.h"
#include "runtime/util/textfile.h"

#define BLANKS " \t\f\v"

static void take_if_readable(struct strv *paths, char *path)
{
    if (access(path, R_OK) == 0)
        strv_take(paths, path);
    else
        free(path);
}

static void add_from(struct strv *paths, const char *folder, const char *name)
{
    if (folder)
        take_if_readable(paths, memory_format("%s/%s", folder, name));
}

struct parameter_files parameter_files_list(const struct option_use *use)
{
    const char *named =
        option_variable(use->options, use->environment, "OMPI_MCA_mca_base_param_files");
    const char *home = environment_get(use->environment, "HOME");
    struct installation system = installation_find(use);
    struct parameter_files files = {0};

    if (!named || strcmp(named, "none") != 0)
        add_from(&files.overriding, system.open_mpi, "openmpi-mca-params-override.conf");
    if (named) {
        char *copy = memory_copy(named);

        for (char *rest = copy, *path; (path = strsep(&rest, ","));)
            take_if_readable(&files.defaults, memory_copy(path));
        free(copy);
    } else {
        add_from(&files.defaults, home, ".openmpi/mca-params.conf");
        add_from(&files.defaults, system.open_mpi, OPEN_MPI_PARAMETERS);
    }
    add_from(&files.defaults, home, ".prte/mca-params.conf");
    add_from(&files.defaults, system.prrte, PRRTE_PARAMETERS);

    free(system.open_mpi);
    free(system.prrte);
    return files;
}

/* Cuts off the blanks at both ends, and then a pair of quotes. */
static char *trim(char *text)
{
    text += strspn(text, BLANKS);

    size_t length = strlen(text);

    while (length > 0 && strchr(BLANKS, text[length - 1]))
        length--;
    if (length >= 2 && strchr("\"'", text[0]) && text[length - 1] == text[0]) {
        text++;
        length -= 2;
    }
    text[length] = '\0';
    return text;
}

static bool read_line(void *context, char *line, uint64_t number)
{
    (void)number;
    const char *name = trim(strsep(&line, "="));

    if (line && name[0] != '#')
        strv_take(context, memory_format("OMPI_MCA_%s=%s", name, trim(line)));
    return true;
}

bool parameter_file_read(const char *path, struct strv *variables, struct help_report **error)
{
    const char *cause;

    if (textfile_read(path, read_line, variables, &cause))
        return true;
    *error = help_report("file-unreadable",
                         HELP_ARGS("kind", "file of parameters", "file", path, "cause", cause));
    return false;
}
