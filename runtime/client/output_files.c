#include "runtime/client/output_files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/util/memory.h"
#include "runtime/util/number.h"

#define ATTEMPT_PREFIX "attempt-"

static char *first_pattern(const struct stdio_settings *settings, enum stream stream)
{
    if (settings->files[stream] || (!settings->folder && !settings->file_stem))
        return memory_copy(settings->files[stream]);

    char *start = pattern_quote(settings->folder ? settings->folder : settings->file_stem);
    char *pattern =
        memory_format("%s%s%%r.%s", start, settings->folder ? "/" RANK_FILE_PREFIX : ".",
                      stream == STREAM_OUTPUT ? "out" : "err");
    free(start);
    return pattern;
}

char *output_files_pattern(const struct stdio_settings *settings, enum stream stream,
                           uint32_t attempt)
{
    char *first = first_pattern(settings, stream);
    if (!first || attempt == 1 || strncmp(first, "/dev/", strlen("/dev/")) == 0)
        return first;

    const char *slash = strrchr(first, '/');
    int length = slash ? (int)(slash + 1 - first) : 0;
    char *pattern =
        memory_format("%.*s" ATTEMPT_PREFIX "%u/%s", length, first, attempt, first + length);
    free(first);
    return pattern;
}

static struct help_report *describe_failure(const char *path, int error)
{
    return help_report("output-failed", HELP_ARGS("destination", path, "cause", strerror(error)));
}

/* NULL, or a report on the first folder that is missing and cannot be made. */
static struct help_report *make_folders(const char *file)
{
    char *path = memory_copy(file);
    struct help_report *report = NULL;
    for (char *slash = path; !report && *slash && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (access(path, F_OK) < 0 && mkdir(path, 0777) < 0 && errno != EEXIST)
            report = describe_failure(path, errno);
        *slash = '/';
    }
    free(path);
    return report;
}

struct help_report *output_files_prepare(const char *path, bool always)
{
    int flags = O_WRONLY | O_TRUNC | O_NONBLOCK | O_NOCTTY | O_CLOEXEC | (always ? O_CREAT : 0);
    int file = open(path, flags, 0666);
    if (file < 0 && errno == ENOENT) {
        struct help_report *report = make_folders(path);
        if (report || !always)
            return report;
        file = open(path, flags, 0666);
    }
    if (file < 0)
        return describe_failure(path, errno);

    close(file);
    return NULL;
}

/* What follows the prefix and a number, or NULL if the name does not start so. */
static const char *after_number(const char *name, const char *prefix)
{
    size_t length = strlen(prefix);
    size_t digits = strncmp(name, prefix, length) == 0 ? strspn(name + length, DIGITS) : 0;
    return digits > 0 ? name + length + digits : NULL;
}

/* A link or a FIFO was put there by the user. */
static bool is_ranks_file(DIR *folder, const char *name)
{
    const char *rest = after_number(name, RANK_FILE_PREFIX);
    struct stat file;
    return rest && (strcmp(rest, ".out") == 0 || strcmp(rest, ".err") == 0) &&
           fstatat(dirfd(folder), name, &file, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(file.st_mode);
}

static void remove_if_ranks_file(DIR *folder, const char *name)
{
    if (is_ranks_file(folder, name))
        (void)unlinkat(dirfd(folder), name, 0);
}

static void remove_attempt(DIR *parent, const char *name)
{
    int descriptor = openat(dirfd(parent), name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *folder = descriptor < 0 ? NULL : fdopendir(descriptor);
    if (!folder)
        return;

    for (const struct dirent *entry; (entry = readdir(folder));)
        remove_if_ranks_file(folder, entry->d_name);
    closedir(folder);
    (void)unlinkat(dirfd(parent), name, AT_REMOVEDIR);
}

void output_files_remove_stale(const char *path)
{
    DIR *folder = opendir(path);
    if (!folder)
        return;

    for (const struct dirent *entry; (entry = readdir(folder));) {
        const char *rest = after_number(entry->d_name, ATTEMPT_PREFIX);
        if (rest && !*rest)
            remove_attempt(folder, entry->d_name);
        else
            remove_if_ranks_file(folder, entry->d_name);
    }
    closedir(folder);
}

char *output_files_set_aside(const char *path, uint32_t attempt)
{
    char *name = memory_format(ATTEMPT_PREFIX "%u", attempt);
    DIR *folder = opendir(path);
    if (!folder)
        return name;

    (void)mkdirat(dirfd(folder), name, 0777);
    for (const struct dirent *entry; (entry = readdir(folder));) {
        char *moved = memory_format("%s/%s", name, entry->d_name);
        if (is_ranks_file(folder, entry->d_name))
            (void)renameat(dirfd(folder), entry->d_name, dirfd(folder), moved);
        free(moved);
    }
    closedir(folder);
    return name;
}
