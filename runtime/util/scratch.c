#include "runtime/util/scratch.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <sodium.h>

/* MPI libraries put sockets below the folder, and a socket's whole name has 107 bytes at most. */
#define PARENT_LENGTH_MAX 64
#define FOLDER_PREFIX "/oob."
#define PATH_SIZE (PARENT_LENGTH_MAX + sizeof FOLDER_PREFIX + SCRATCH_SUFFIX_LENGTH)
#define PARENTS 3

static struct scratch_names names_in_use;
static char paths[SCRATCH_KINDS][PATH_SIZE];

void scratch_pick_names(struct scratch_names *names)
{
    static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";

    randombytes_buf(names, sizeof *names);
    for (char *next = (char *)names; next < (char *)(names + 1); next++)
        *next = letters[(unsigned char)*next % (sizeof letters - 1)];
}

void scratch_use_names(const struct scratch_names *names)
{
    names_in_use = *names;
}

/* The place that a folder takes if it cannot have the earlier ones. False if it has none such. */
static bool name_place(char path[PATH_SIZE], const struct scratch_names *names,
                       enum scratch_kind kind, int place)
{
    const char *parents[PARENTS] = {kind == SCRATCH_MEMORY ? "/dev/shm" : NULL, getenv("TMPDIR"),
                                    "/tmp"};
    const char *parent = parents[place];

    return parent && parent[0] == '/' && strlen(parent) <= PARENT_LENGTH_MAX &&
           snprintf(path, PATH_SIZE, "%s" FOLDER_PREFIX "%.*s", parent, SCRATCH_SUFFIX_LENGTH,
                    names->suffixes[kind]) > 0;
}

const char *scratch_folder(enum scratch_kind kind, struct help_report **error)
{
    if (paths[kind][0])
        return paths[kind];
    if (!names_in_use.suffixes[kind][0])
        scratch_pick_names(&names_in_use);

    for (int place = 0; place < PARENTS; place++) {
        if (name_place(paths[kind], &names_in_use, kind, place) && mkdir(paths[kind], S_IRWXU) == 0)
            return paths[kind];
    }

    paths[kind][0] = '\0';
    *error = help_report("no-temporary-folder", HELP_ARGS("cause", strerror(errno), "limit",
                                                          HELP_NUMBER(PARENT_LENGTH_MAX)));
    return NULL;
}

/* Unlike nftw(), this gets into folders that a rank made read-only, and minds no path's length. */
static void remove_entry(int parent, const char *name) // NOLINT(misc-no-recursion)
{
    if (unlinkat(parent, name, 0) == 0 || errno != EISDIR)
        return;

    (void)fchmodat(parent, name, S_IRWXU, 0);
    int descriptor = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *folder = descriptor < 0 ? NULL : fdopendir(descriptor);
    if (!folder)
        return;

    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            remove_entry(descriptor, entry->d_name);
    }
    closedir(folder);
    (void)unlinkat(parent, name, AT_REMOVEDIR);
}

void scratch_remove(void)
{
    for (int kind = 0; kind < SCRATCH_KINDS; kind++) {
        if (paths[kind][0])
            remove_entry(AT_FDCWD, paths[kind]);
        paths[kind][0] = '\0';
    }
    names_in_use = (struct scratch_names){0};
}

/* Others can see a name once it is in use, and may have taken it in another place. */
void scratch_remove_named(const struct scratch_names *names)
{
    char path[PATH_SIZE];
    struct stat folder;

    for (int kind = 0; kind < SCRATCH_KINDS && names->suffixes[kind][0]; kind++) {
        for (int place = 0; place < PARENTS; place++) {
            if (name_place(path, names, kind, place) && lstat(path, &folder) == 0 &&
                S_ISDIR(folder.st_mode) && folder.st_uid == geteuid())
                remove_entry(AT_FDCWD, path);
        }
    }
}
