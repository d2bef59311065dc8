#include "runtime/cmd/options/parameter_files.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/cmd/options/argfile.h"
#include "runtime/cmd/options/installation.h"
#include "runtime/cmd/options/values.h"
#include "runtime/util/memory.h"
#include "runtime/util/textfile.h"

#define BLANKS " \t\f\v"

struct reader {
    const char *path;
    struct parameter_file *file;
    struct help_report **error;
    bool in_comment;
};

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
    add_from(&files.host_files, system.prrte, "prte-default-hostfile");
    add_from(&files.host_files, system.open_mpi, "openmpi-default-hostfile");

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

/* As in Open MPI, a comment opens only where a parameter could, and so never inside a value. */
static char *skip_comments(struct reader *reader, char *line)
{
    for (;; line += 2) {
        line = reader->in_comment ? strstr(line, "*/") : line + strspn(line, BLANKS);
        if (!line || (!reader->in_comment && (*line == '#' || strncmp(line, "//", 2) == 0)))
            return NULL;
        if (!reader->in_comment && strncmp(line, "/*", 2) != 0)
            return line;
        reader->in_comment = !reader->in_comment;
    }
}

static void add_parameter(struct parameter_file *file, const char *name, const char *value)
{
    strv_take(&file->variables, memory_format("OMPI_MCA_%s=%s", name, value));
}

static bool read_options(struct parameter_file *file, char *line)
{
    struct strv words = {0};
    bool valid = true;

    while (valid && *(line += strspn(line, BLANKS)) && *line != '#') {
        char *word = argfile_cut_word(&line);

        /* It stops at a backslash that would join the next line, which Open MPI does not do. */
        valid = word && *line != '\\';
        if (word)
            strv_take(&words, word);
    }

    for (size_t next = 0; valid && next < words.count;) {
        char **word = &words.items[next];

        if (CHOOSE(word[0], "-x", "--x") >= 0 && (next += 2) <= words.count)
            strv_add(&file->exports, word[1]);
        else if (CHOOSE(word[0], "-mca", "--mca") >= 0 && (next += 3) <= words.count)
            add_parameter(file, word[1], word[2]);
        else
            valid = false;
    }
    strv_clear(&words);
    return valid;
}

static bool read_line(void *context, char *line, uint64_t number)
{
    struct reader *reader = context;

    line = skip_comments(reader, line);
    if (line && *line != '-') {
        const char *name = trim(strsep(&line, "="));

        if (line)
            add_parameter(reader->file, name, trim(line));
    } else if (line && !read_options(reader->file, line)) {
        *reader->error = help_report(
            "file-line-invalid",
            HELP_ARGS("file", reader->path, "line", HELP_NUMBER(number), "problem",
                      "A line holds NAME = VALUE, or else --mca NAME VALUE and -x NAME=VALUE."));
        return false;
    }
    return true;
}

bool parameter_file_read(const char *path, struct parameter_file *file, struct help_report **error)
{
    struct reader reader = {.path = path, .file = file, .error = error};
    const char *cause;
    bool valid = textfile_read(path, read_line, &reader, &cause);

    if (cause)
        *error = help_report("file-unreadable",
                             HELP_ARGS("kind", "file of parameters", "file", path, "cause", cause));
    return valid;
}
