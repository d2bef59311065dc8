#include "runtime/cmd/options/installation.h"

#include <fcntl.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/cmd/options/mpi4py.h"
#include "runtime/cmd/options/values.h"
#include "runtime/shell/linkage.h"
#include "runtime/shell/process.h"
#include "runtime/util/memory.h"

struct package {
    const char *parameters;
    const char *library; /* a pattern for the one that has the package's folders compiled in */
    const char *folder_variable;
    const char *prefix_variable;
};

static const struct package open_mpi = {OPEN_MPI_PARAMETERS, "libopen-pal.so.*", "OPAL_SYSCONFDIR",
                                        "OPAL_PREFIX"};
static const struct package prrte = {PRRTE_PARAMETERS, "libprrte.so.*", "PRTE_SYSCONFDIR",
                                     "PRTE_PREFIX"};

/* ---- The programs' libraries ---- */

/* As the ranks will have it, once --prefix has been applied. */
static void add_search_path(struct strv *environment, const struct option_use *use,
                            const struct app_request *app, const char *name, const char *folder)
{
    const char *prefix = use->options->said.prefix;
    const char *value = option_variable_of(use, app, name);

    if (prefix)
        strv_take(environment,
                  memory_format("%s=%s/%s:%s", name, prefix, folder, value ? value : ""));
    else if (value)
        strv_take(environment, memory_format("%s=%s", name, value));
}

/* mpirun reads the files of its own installation, so the one in PATH stands for a program that does
 * not show its own. That of Open MPI 5 is not linked with the library, but `ompi_info` beside it
 * is.
 */
static char *library_of_mpirun(const struct rank_program *program)
{
    char *found = process_find("mpirun", NULL, environment_get(program->environment->items, "PATH"),
                               program->folder);
    char *real = found ? realpath(found, NULL) : NULL;
    char *library = NULL;

    if (real && CHOOSE(basename(real), "mpirun", "orterun") >= 0) {
        char *tool = memory_format("%.*sompi_info", (int)(basename(real) - real), real);

        library =
            linkage_find_open_mpi(&(struct rank_program){.path = tool,
                                                         .arguments = (char *[]){tool, NULL},
                                                         .folder = program->folder,
                                                         .environment = program->environment});
        free(tool);
    }
    free(real);
    free(found);
    return library;
}

static char *library_of(const struct option_use *use, const struct app_request *app)
{
    const struct app_request *all = &use->options->request.all;
    const char *folder = app->folder ? app->folder : all->folder;
    char *absolute = realpath(folder ? folder : ".", NULL);
    struct strv environment = {0};
    struct rank_program program = {.arguments = app->arguments.items,
                                   .folder = absolute ? absolute : "/",
                                   .environment = &environment};

    add_search_path(&environment, use, app, "PATH", "bin");
    add_search_path(&environment, use, app, "LD_LIBRARY_PATH", "lib");

    char *path = process_find(app->arguments.items[0], app->path ? app->path : all->path,
                              environment_get(environment.items, "PATH"), program.folder);

    program.path = path;

    char *library = path ? linkage_find_open_mpi(&program) : NULL;

    if (path && !library && mpi4py_is_used(&program))
        library = library_of_mpirun(&program);
    free(path);
    free(absolute);
    strv_clear(&environment);
    return library;
}

/* The folder of Open MPI's libraries, for the first program that uses them; or NULL. */
static char *find_libraries(const struct option_use *use)
{
    const struct plan_request *request = &use->options->request;
    char *library = NULL;

    /* The words of a command that starts no ranks name no program. */
    if (!option_exists(use, "--pmi"))
        return NULL;
    for (uint32_t i = 0; !library && i < request->app_count; i++)
        if (request->apps[i].arguments.count > 0)
            library = library_of(use, &request->apps[i]);

    char *real = library ? realpath(library, NULL) : NULL;

    if (real)
        *strrchr(real, '/') = '\0';
    free(library);
    return real;
}

/* ---- A package's folder ---- */

static bool has_parameters(const char *folder, const struct package *package)
{
    char *path = memory_format("%s/%s", folder, package->parameters);
    bool found = access(path, F_OK) == 0;

    free(path);
    return found;
}

static char *folder_under(const char *prefix, size_t length, const struct package *package)
{
    char *folder = memory_format("%.*s/etc", (int)length, prefix);

    if (has_parameters(folder, package))
        return folder;
    free(folder);
    return NULL;
}

/* A library also names /tmp and the folders that it was built in, where anyone may put a file. */
static bool is_in_etc(const char *path)
{
    const char *last = strrchr(path, '/');

    return strstr(path, "/etc/") || strcmp(last, "/etc") == 0;
}

static char *folder_among_strings(const char *bytes, size_t size, const struct package *package)
{
    const char *end = bytes + size;

    for (const char *text = bytes + 1; (text = memchr(text, '/', (size_t)(end - text))); text++) {
        if (text[-1] == '\0' && memchr(text, '\0', (size_t)(end - text)) && is_in_etc(text) &&
            has_parameters(text, package))
            return memory_copy(text);
    }
    return NULL;
}

/* A --sysconfdir that is not below the prefix stands in the library as a string of its own. */
static char *folder_compiled_into(const char *library, const struct package *package)
{
    int file = open(library, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat status;
    char *folder = NULL;

    if (file < 0)
        return NULL;

    size_t size = fstat(file, &status) == 0 ? (size_t)status.st_size : 0;
    void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);

    if (bytes != MAP_FAILED) {
        folder = folder_among_strings(bytes, size, package);
        munmap(bytes, size);
    }
    close(file);
    return folder;
}

/* The last in order of name, for free(); or NULL. */
static char *find_library(const char *libraries, const char *name)
{
    char *pattern = memory_format("%s/%s", libraries, name);
    glob_t found;
    char *path = NULL;

    if (glob(pattern, 0, NULL, &found) == 0)
        path = memory_copy(found.gl_pathv[found.gl_pathc - 1]);
    globfree(&found);
    free(pattern);
    return path;
}

/* The prefix is what stands before lib, lib64 or lib/TRIPLET. */
static size_t prefix_length(const char *libraries)
{
    size_t length = strlen(libraries);

    for (const char *next = libraries; (next = strstr(next, "/lib")); next++)
        length = (size_t)(next - libraries);
    return length;
}

static char *find_folder(const struct option_use *use, const char *libraries,
                         const struct package *package)
{
    const char *named = option_variable(use->options, use->environment, package->folder_variable);
    const char *prefix = option_variable(use->options, use->environment, package->prefix_variable);

    if (named && *named)
        return memory_copy(named);

    char *folder = prefix && *prefix ? folder_under(prefix, strlen(prefix), package) : NULL;

    if (!folder && libraries)
        folder = folder_under(libraries, prefix_length(libraries), package);

    char *library = !folder && libraries ? find_library(libraries, package->library) : NULL;

    if (library)
        folder = folder_compiled_into(library, package);
    free(library);
    return folder;
}

struct installation installation_find(const struct option_use *use)
{
    char *libraries = find_libraries(use);
    struct installation found = {.open_mpi = find_folder(use, libraries, &open_mpi)};

    /* Up to version 4 the launcher is ORTE, and a PRRTE beside it is not Open MPI's. */
    char *orte = libraries ? find_library(libraries, "libopen-rte.so.*") : NULL;

    if (!orte)
        found.prrte = find_folder(use, libraries, &prrte);
    if (!orte && !found.prrte)
        found.prrte = memory_copy(found.open_mpi);
    free(orte);
    free(libraries);
    return found;
}
