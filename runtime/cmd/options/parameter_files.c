#include "runtime/cmd/options/parameter_files.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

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

struct strv parameter_files_list(const struct option_use *use)
{
    const char *named =
        option_variable(use->options, use->environment, "OMPI_MCA_mca_base_param_files");
    const char *home = environment_get(use->environment, "HOME");
    struct strv paths = {0};

    if (named) {
        char *copy = memory_copy(named);

        for (char *rest = copy, *path; (path = strsep(&rest, ","));)
            take_if_readable(&paths, memory_copy(path));
        free(copy);
    } else if (home) {
        take_if_readable(&paths, memory_format("%s/.openmpi/mca-params.conf", home));
    }
    if (home)
        take_if_readable(&paths, memory_format("%s/.prte/mca-params.conf", home));
    return paths;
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
