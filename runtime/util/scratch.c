#include "runtime/util/scratch.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/util/memory.h"

/* MPI libraries put sockets below the folder, and a socket's whole name has 107 bytes at most. */
#define PARENT_LENGTH_MAX 64
#define FOLDER_TEMPLATE "/oob.XXXXXX"

struct folders {
    char paths[SCRATCH_KINDS][PARENT_LENGTH_MAX + sizeof FOLDER_TEMPLATE];
};

static struct folders unshared_folders;
static struct folders *folders = &unshared_folders;

void scratch_share(void)
{
    void *page =
        mmap(NULL, sizeof *folders, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED)
        memory_exhausted();
    folders = page;
}

/* mkdtemp() writes the name before it makes the folder, so the other process knows of the folder
 * however suddenly this one dies. */
static bool make_below(const char *parent, enum scratch_kind kind)
{
    if (!parent || parent[0] != '/' || strlen(parent) > PARENT_LENGTH_MAX)
        return false;

    char *path = folders->paths[kind];
    (void)snprintf(path, sizeof folders->paths[kind], "%s" FOLDER_TEMPLATE, parent);
    if (mkdtemp(path))
        return true;

    path[0] = '\0';
    return false;
}

const char *scratch_folder(enum scratch_kind kind, struct help_report **error)
{
    if (folders->paths[kind][0] || (kind == SCRATCH_MEMORY && make_below("/dev/shm", kind)) ||
        make_below(getenv("TMPDIR"), kind) || make_below("/tmp", kind))
        return folders->paths[kind];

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
        if (folders->paths[kind][0])
            remove_entry(AT_FDCWD, folders->paths[kind]);
        folders->paths[kind][0] = '\0';
    }
}
