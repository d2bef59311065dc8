#include "runtime/shell/linkage.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <gnu/libc-version.h>
#include <libgen.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/shell/process.h"
#include "runtime/util/memory.h"

/* Bounds on the work for one rank. */
#define LIBRARIES_MAX 64
#define LOOKUPS_MAX 24
#define SCRIPTS_MAX 2
#define SCRIPT_BYTES_MAX 16384
#define SEGMENTS_MAX 32
#define DYNAMIC_ENTRIES_MAX 256
#define STRING_SIZE 4096

#define COUNT(array) (sizeof(array) / sizeof *(array))

/* MPICH's libraries end in 12 or 0, and it turns libc's buffering off by itself. */
static const char *const open_mpi_libraries[] = {"libmpi*.so.[2-9]0", "libopen-pal.so*"};

/* These are part of most programs, and lead to no MPI. */
static const char *const plain_libraries[] = {"lib[cm].so.*",    "libdl.so.*",     "librt.so.*",
                                              "libpthread.so.*", "libgcc_s.so.*",  "ld-linux*",
                                              "libstdc++.so.*",  "libselinux.so.*"};

/* What may have a command among its arguments. */
static const char *const wrappers[] = {"env",     "nice",    "nohup",     "time",   "timeout",
                                       "numactl", "taskset", "chrt",      "ionice", "hwloc-bind",
                                       "perf",    "strace",  "valgrind*", "sh",     "bash",
                                       "exec",    "if",      "then",      "else",   "do"};

static const char *const builtins[] = {"cd",   "echo",  "printf", "export", "set",   "exit",   "fi",
                                       "for",  "while", "done",   "case",   "esac",  "source", ".",
                                       "test", "[[]*",  "[{}]",   "ulimit", "[0-9]*"};

struct elf {
    int file;
    bool script;
    ElfW(Dyn) entries[DYNAMIC_ENTRIES_MAX];
    size_t entry_count;
    off_t strings;
};

struct search {
    const struct rank_program *program;
    struct strv names; /* of the libraries met so far */
    struct strv paths; /* of the files to read, the program's first */
    size_t paths_read;
    struct strv scripts;
    int lookups;    /* of words, in PATH */
    char *open_mpi; /* the path of the library that ended the search, if it is there */
};

static bool matches(const char *name, const char *const *patterns, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (fnmatch(patterns[i], name, 0) == 0)
            return true;
    }
    return false;
}

/* ---- One file ---- */

static size_t read_items(int file, void *items, size_t size, size_t count, uint64_t offset)
{
    ssize_t got = pread(file, items, size * count, (off_t)offset);
    return got > 0 ? (size_t)got / size : 0;
}

static void find_strings(struct elf *elf, const ElfW(Phdr) * segment)
{
    for (size_t i = 0; i < elf->entry_count; i++) {
        uint64_t offset = elf->entries[i].d_un.d_ptr - segment->p_vaddr;
        if (elf->entries[i].d_tag == DT_STRTAB && offset < segment->p_filesz)
            elf->strings = (off_t)(segment->p_offset + offset);
    }
}

/* Leaves no entries for anything but a dynamic ELF file of our own word size. */
static void read_dynamic(struct elf *elf)
{
    ElfW(Ehdr) header = {0};
    ElfW(Phdr) segments[SEGMENTS_MAX];
    (void)read_items(elf->file, &header, sizeof header, 1, 0);
    elf->script = memcmp(header.e_ident, "#!", 2) == 0;
    if (memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_phentsize != sizeof *segments)
        return;

    size_t count = header.e_phnum < SEGMENTS_MAX ? header.e_phnum : SEGMENTS_MAX;
    count = read_items(elf->file, segments, sizeof *segments, count, header.e_phoff);
    size_t entries = 0;
    for (size_t i = 0; i < count; i++) {
        if (segments[i].p_type == PT_DYNAMIC)
            entries = read_items(elf->file, elf->entries, sizeof *elf->entries, DYNAMIC_ENTRIES_MAX,
                                 segments[i].p_offset);
    }

    while (elf->entry_count < entries && elf->entries[elf->entry_count].d_tag != DT_NULL)
        elf->entry_count++;
    for (size_t i = 0; i < count; i++) {
        if (segments[i].p_type == PT_LOAD)
            find_strings(elf, &segments[i]);
    }
}

static void read_strings(const struct elf *elf, int64_t tag, struct strv *strings)
{
    for (size_t i = 0; i < elf->entry_count; i++) {
        if (elf->entries[i].d_tag != tag)
            continue;

        char text[STRING_SIZE];
        uint64_t offset = (uint64_t)elf->strings + elf->entries[i].d_un.d_val;
        text[read_items(elf->file, text, 1, sizeof text - 1, offset)] = '\0';
        strv_add(strings, text);
    }
}

/* ---- Libraries ---- */

/* Where the loader would look, but for its cache: the folder of our own libc stands for that. */
static void list_folders(const struct search *search, const struct elf *elf, struct strv *lists)
{
    read_strings(elf, DT_RPATH, lists);
    const char *path = environment_get(search->program->environment->items, "LD_LIBRARY_PATH");
    if (path)
        strv_add(lists, path);
    read_strings(elf, DT_RUNPATH, lists);

    Dl_info libc;
    if (dladdr(gnu_get_libc_version(), &libc) && strrchr(libc.dli_fname, '/'))
        strv_take(lists, memory_check(strndup(libc.dli_fname,
                                              strrchr(libc.dli_fname, '/') - libc.dli_fname)));
    strv_add(lists, "/usr/local/lib:/usr/lib");
}

static char *library_in(const char *folder, const char *name, const char *needed_by)
{
    size_t origin = strncmp(folder, "$ORIGIN", strlen("$ORIGIN")) == 0       ? strlen("$ORIGIN")
                    : strncmp(folder, "${ORIGIN}", strlen("${ORIGIN}")) == 0 ? strlen("${ORIGIN}")
                                                                             : 0;
    char *real = origin ? realpath(needed_by, NULL) : NULL;
    char *path = memory_format("%s%s/%s", real ? dirname(real) : "", folder + origin, name);
    free(real);

    if (access(path, R_OK) == 0)
        return path;
    free(path);
    return NULL;
}

static char *find_library(const struct search *search, const struct elf *elf, const char *name,
                          const char *needed_by)
{
    struct strv lists = {0};
    list_folders(search, elf, &lists);
    char *path = name[0] == '/' ? memory_copy(name) : NULL;
    for (size_t i = 0; i < lists.count; i++) {
        for (char *rest = lists.items[i], *folder; !path && (folder = strsep(&rest, ":"));)
            path = library_in(folder, name, needed_by);
    }

    strv_clear(&lists);
    return path;
}

static void add_library(struct search *search, const struct elf *elf, const char *name,
                        const char *needed_by)
{
    for (size_t i = 0; i < search->names.count; i++) {
        if (strcmp(search->names.items[i], name) == 0)
            return;
    }
    if (search->names.count == LIBRARIES_MAX ||
        matches(name, plain_libraries, COUNT(plain_libraries)))
        return;
    strv_add(&search->names, name);

    char *path = find_library(search, elf, name, needed_by);
    if (path)
        strv_take(&search->paths, path);
}

/* Whether the file itself needs Open MPI. If not, its libraries are added to the search. */
static bool needs_open_mpi(struct search *search, const char *path, bool *script)
{
    struct elf elf = {.file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)};
    if (elf.file < 0)
        return false;

    struct strv needed = {0};
    read_dynamic(&elf);
    read_strings(&elf, DT_NEEDED, &needed);
    *script |= elf.script;

    bool found = false;
    for (size_t i = 0; !found && i < needed.count; i++) {
        found = matches(needed.items[i], open_mpi_libraries, COUNT(open_mpi_libraries));
        if (found)
            search->open_mpi = find_library(search, &elf, needed.items[i], path);
    }
    for (size_t i = 0; !found && i < needed.count; i++)
        add_library(search, &elf, needed.items[i], path);

    strv_clear(&needed);
    close(elf.file);
    return found;
}

/* Libraries that the search has met before are not read again. */
static bool loads_open_mpi(struct search *search, const char *path, bool *script)
{
    strv_take(&search->paths, path[0] == '/'
                                  ? memory_copy(path)
                                  : memory_format("%s/%s", search->program->folder, path));

    bool found = false;
    while (!found && search->paths_read < search->paths.count)
        found = needs_open_mpi(search, search->paths.items[search->paths_read++], script);
    return found;
}

/* ---- Wrappers and scripts ---- */

static bool is_wrapper(const char *path)
{
    const char *slash = strrchr(path, '/');
    return matches(slash ? slash + 1 : path, wrappers, COUNT(wrappers));
}

static bool names_open_mpi(struct search *search, const char *word)
{
    if (word[0] == '-' || strpbrk(word, "=$<>") || matches(word, builtins, COUNT(builtins)) ||
        is_wrapper(word) || search->lookups++ >= LOOKUPS_MAX)
        return false;

    const struct rank_program *program = search->program;
    const char *folders = environment_get(program->environment->items, "PATH");
    char *path = process_find(word, NULL, folders, program->folder);
    bool script = false;
    bool found = path && loads_open_mpi(search, path, &script);
    if (script)
        strv_add(&search->scripts, search->paths.items[search->paths.count - 1]);
    free(path);
    return found;
}

/* A rough reading of shell: a command's first word counts, and after a wrapper every word. */
static bool runs_open_mpi(struct search *search, char *text)
{
    for (char *command; (command = strsep(&text, "\n;&|"));) {
        bool wrapped = false;
        command[strcspn(command, "#")] = '\0';
        for (const char *word; (word = strsep(&command, " \t\"'()"));) {
            if (*word && names_open_mpi(search, word))
                return true;
            wrapped |= is_wrapper(word);
            if (*word && !wrapped && !strchr(word, '='))
                break;
        }
    }
    return false;
}

static bool script_runs_open_mpi(struct search *search, const char *path)
{
    char text[SCRIPT_BYTES_MAX + 1];
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return false;
    text[read_items(file, text, 1, SCRIPT_BYTES_MAX, 0)] = '\0';
    close(file);

    char *rest = text;
    const char *interpreter = strsep(&rest, "\n");
    return strstr(interpreter, "sh") && runs_open_mpi(search, rest);
}

/* An argument may be a whole command, as for `sh -c`. */
static bool wraps_open_mpi(struct search *search)
{
    bool found = false;
    for (char *const *argument = search->program->arguments + 1; *argument && !found; argument++) {
        char *copy = memory_copy(*argument);
        found = runs_open_mpi(search, copy);
        free(copy);
    }

    for (size_t i = 0; !found && i < search->scripts.count && i < SCRIPTS_MAX; i++)
        found = script_runs_open_mpi(search, search->scripts.items[i]);
    return found;
}

static bool search_for_open_mpi(const struct rank_program *program, char **library)
{
    struct search search = {.program = program};
    bool script = false;
    bool found = loads_open_mpi(&search, program->path, &script);
    if (script)
        strv_add(&search.scripts, search.paths.items[0]);
    if (!found && (script || is_wrapper(program->path)))
        found = wraps_open_mpi(&search);

    strv_clear(&search.names);
    strv_clear(&search.paths);
    strv_clear(&search.scripts);
    *library = search.open_mpi;
    return found;
}

bool linkage_has_open_mpi(const struct rank_program *program)
{
    char *library;
    bool found = search_for_open_mpi(program, &library);
    free(library);
    return found;
}

char *linkage_find_open_mpi(const struct rank_program *program)
{
    char *library;
    (void)search_for_open_mpi(program, &library);
    return library;
}
