#include "runtime/cmd/options/mpi4py.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <regex.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/util/memory.h"

#define SCRIPT_BYTES_MAX 65536

#define IMPORT_PATTERN "^([^#]*[;:])?[ \t]*(from|import([^#;]*,)?)[ \t]+mpi4py\\b"

static bool imports_mpi4py(const char *text)
{
    regex_t pattern;

    if (!strstr(text, "mpi4py") ||
        regcomp(&pattern, IMPORT_PATTERN, REG_EXTENDED | REG_NEWLINE | REG_NOSUB) != 0)
        return false;

    bool found = regexec(&pattern, text, 0, NULL, 0) == 0;

    regfree(&pattern);
    return found;
}

/* False if there is no such file. pread() takes nothing from a pipe, such as /dev/stdin. */
static bool read_start(const char *folder, const char *name, char *text, size_t size)
{
    char *path = name[0] == '/' ? memory_copy(name) : memory_format("%s/%s", folder, name);
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);

    free(path);
    if (file < 0)
        return false;

    ssize_t got = pread(file, text, size - 1, 0);

    text[got > 0 ? got : 0] = '\0';
    close(file);
    return true;
}

/* The first word that names a file is the script: the others before it are options or their values.
 */
static bool interprets_mpi4py(const char *folder, char *const *words)
{
    char text[SCRIPT_BYTES_MAX];

    for (; *words; words++) {
        if (strcmp(*words, "-c") == 0)
            return words[1] && imports_mpi4py(words[1]);
        if (strcmp(*words, "-m") == 0)
            return words[1] && fnmatch("mpi4py*", words[1], 0) == 0;
        if (read_start(folder, *words, text, sizeof text))
            return imports_mpi4py(text);
    }
    return false;
}

static bool is_python_script(const struct rank_program *program)
{
    char start[256];

    if (!read_start(program->folder, program->path, start, sizeof start))
        return false;
    start[strcspn(start, "\n")] = '\0';
    return fnmatch("#!*python*", start, 0) == 0;
}

bool mpi4py_is_used(const struct rank_program *program)
{
    if (is_python_script(program))
        return interprets_mpi4py(program->folder, (char *[]){(char *)program->path, NULL});

    for (char *const *word = program->arguments; *word; word++) {
        if (fnmatch("python*", basename(*word), 0) == 0)
            return interprets_mpi4py(program->folder, word + 1);
    }
    return false;
}
