#include "runtime/copy/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/copy/temporary.h"
#include "runtime/util/memory.h"

#define OPEN_FOLDER (O_RDONLY | O_DIRECTORY | O_CLOEXEC)
#define PRIVATE (S_IRUSR | S_IWUSR)
#define UNNAMED_BYTES_MIN ((uint64_t)1 << 20) /* a smaller file is whole in a moment */

struct destination {
    const struct manifest *manifest;
    char *path;
    int base;       /* the folder that holds the entries which the user named */
    char *top_name; /* NULL, or what the one such entry is called there: "." for `base` itself */
    bool top_existed;

    bool *unlocked;  /* for each folder: it has its owner's permissions, which its mode lacks */
    uint32_t cached; /* the folder that was opened last */
    int cached_folder;

    /* The file that is being written. */
    uint32_t entry;
    int file; /* or -1 */
    bool unnamed;
    char temporary[TEMPORARY_NAME_SIZE];
};

static const struct entry *entry_of(const struct destination *destination, uint32_t index)
{
    return &destination->manifest->entries[index];
}

static const char *name_of(const struct destination *destination, uint32_t index)
{
    return index == 0 && destination->top_name ? destination->top_name
                                               : entry_of(destination, index)->name;
}

static void close_if_open(int descriptor)
{
    int error = errno;

    if (descriptor >= 0)
        close(descriptor);
    errno = error;
}

/* ---- Folders ---- */

/* A descriptor that lives until the next call, or -1 with errno. It walks down from the folder that
 * was opened last if that lies above, and else from the base. */
static int open_folder(struct destination *destination, uint32_t index)
{
    uint32_t way[MANIFEST_DEPTH_MAX];
    size_t steps = 0;
    uint32_t start = index;

    for (; start != ENTRY_NONE && start != destination->cached;
         start = entry_of(destination, start)->parent)
        way[steps++] = start;

    int folder = start == ENTRY_NONE ? destination->base : destination->cached_folder;

    while (steps > 0 && folder >= 0) {
        uint32_t next = way[--steps];

        folder = openat(folder, name_of(destination, next), OPEN_FOLDER | O_NOFOLLOW);
        close_if_open(destination->cached_folder);
        destination->cached_folder = folder;
        destination->cached = folder < 0 ? ENTRY_NONE : next;
    }
    return folder;
}

/* A destination that was there before keeps its mode. */
static bool keeps_mode(const struct destination *destination, uint32_t index)
{
    return index == ENTRY_NONE || (index == 0 && destination->top_existed);
}

/* As open_folder(), for the folder that holds an entry which is about to be written. */
static int unlock_parent(struct destination *destination, uint32_t index)
{
    uint32_t parent = entry_of(destination, index)->parent;
    int folder = open_folder(destination, parent);

    if (folder < 0 || keeps_mode(destination, parent) ||
        (entry_of(destination, parent)->mode & S_IRWXU) == S_IRWXU)
        return folder;

    destination->unlocked[parent] = true;
    return fchmod(folder, entry_of(destination, parent)->mode | S_IRWXU) == 0 ? folder : -1;
}

static int make_folder(struct destination *destination, uint32_t index)
{
    mode_t mode = entry_of(destination, index)->mode;
    int folder = open_folder(destination, index);
    struct stat status;

    if (folder >= 0)
        temporary_sweep(folder);
    if (folder < 0 && errno == ENOENT) {
        int parent = unlock_parent(destination, index);

        if (parent < 0 ||
            (mkdirat(parent, name_of(destination, index), S_IRWXU) != 0 && errno != EEXIST))
            return errno;
        folder = open_folder(destination, index);
    }
    if (folder < 0 || fstat(folder, &status) != 0)
        return errno;
    if (keeps_mode(destination, index) || (status.st_mode & ALLPERMS) == mode)
        return 0;

    destination->unlocked[index] = (mode & S_IRWXU) != S_IRWXU;
    return fchmod(folder, mode | S_IRWXU) == 0 ? 0 : errno;
}

/* ---- Links and files ---- */

/* Gives the temporary name's file the entry's name, or removes it if there has been an `error`. */
static int put_in_place(struct destination *destination, uint32_t index, int error)
{
    int parent = unlock_parent(destination, index);

    if (parent < 0)
        return error ? error : errno;
    if (!error &&
        renameat(parent, destination->temporary, parent, name_of(destination, index)) != 0)
        error = errno;
    if (error)
        (void)unlinkat(parent, destination->temporary, 0);
    return error;
}

static int make_link(struct destination *destination, uint32_t index)
{
    const char *target = entry_of(destination, index)->target;
    int parent = open_folder(destination, entry_of(destination, index)->parent);
    char present[PATH_MAX];
    ssize_t length = readlinkat(parent, name_of(destination, index), present, sizeof present);

    if (length == (ssize_t)strlen(target) && memcmp(present, target, (size_t)length) == 0)
        return 0;

    temporary_choose_name(destination->temporary);
    parent = unlock_parent(destination, index);
    if (parent < 0 || symlinkat(target, parent, destination->temporary) != 0)
        return errno;
    return put_in_place(destination, index, 0);
}

/* Renaming would take the place of /dev/null as of any file. */
static bool is_special(struct destination *destination, uint32_t index)
{
    int parent = open_folder(destination, entry_of(destination, index)->parent);
    struct stat status;

    return fstatat(parent, name_of(destination, index), &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           !S_ISREG(status.st_mode) && !S_ISLNK(status.st_mode) && !S_ISDIR(status.st_mode);
}

int destination_prepare(struct destination *destination, uint32_t index)
{
    enum entry_type type = entry_of(destination, index)->type;

    if (type == ENTRY_FOLDER)
        return make_folder(destination, index);
    if (is_special(destination, index))
        return ENODEV;
    return type == ENTRY_LINK ? make_link(destination, index) : 0;
}

int destination_open_similar(struct destination *destination, uint32_t index)
{
    const struct entry *entry = entry_of(destination, index);
    const char *name = name_of(destination, index);
    int parent = entry->type == ENTRY_FILE ? open_folder(destination, entry->parent) : -1;
    struct stat status;

    if (parent < 0 || fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
        (status.st_mode & (S_IFMT | ACCESSPERMS)) != (S_IFREG | entry->mode) ||
        (uint64_t)status.st_size != entry->size)
        return -1;
    return openat(parent, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
}

int destination_begin_file(struct destination *destination, uint32_t index)
{
    int parent = unlock_parent(destination, index);

    if (parent < 0)
        return errno;

    temporary_choose_name(destination->temporary);
    destination->entry = index;

    /* With no name, it goes when this process is killed. Network file systems cannot do that. */
    destination->unnamed =
        entry_of(destination, index)->size >= UNNAMED_BYTES_MIN &&
        (destination->file = openat(parent, ".", O_WRONLY | O_TMPFILE | O_CLOEXEC, PRIVATE)) >= 0;
    if (!destination->unnamed)
        destination->file = openat(parent, destination->temporary,
                                   O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, PRIVATE);
    return destination->file < 0 ? errno : 0;
}

int destination_append(struct destination *destination, const void *bytes, size_t size)
{
    for (size_t written = 0; written < size;) {
        ssize_t more = write(destination->file, (const char *)bytes + written, size - written);

        if (more < 0 && errno != EINTR)
            return errno;
        written += more < 0 ? 0 : (size_t)more;
    }
    return 0;
}

void destination_refresh(const struct destination *destination)
{
    if (destination->file >= 0)
        (void)futimens(destination->file, NULL);
}

/* Network file systems report a full disk as late as close(). */
static int close_file(struct destination *destination, int error)
{
    if (close(destination->file) != 0 && !error)
        error = errno;
    destination->file = -1;
    return put_in_place(destination, destination->entry, error);
}

static bool give_temporary_name(struct destination *destination)
{
    int parent = unlock_parent(destination, destination->entry);
    char path[sizeof "/proc/self/fd/2147483647"];

    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", destination->file);
    return parent >= 0 &&
           linkat(AT_FDCWD, path, parent, destination->temporary, AT_SYMLINK_FOLLOW) == 0;
}

int destination_end_file(struct destination *destination)
{
    const struct entry *entry = entry_of(destination, destination->entry);
    const struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, entry->modified};
    bool set = (!destination->unnamed || give_temporary_name(destination)) &&
               fchmod(destination->file, entry->mode) == 0 &&
               futimens(destination->file, times) == 0;

    return close_file(destination, set ? 0 : errno);
}

/* ---- The whole ---- */

struct destination *destination_new(const struct manifest *manifest)
{
    struct destination *destination = memory_new(1, sizeof *destination);

    *destination = (struct destination){.manifest = manifest,
                                        .base = -1,
                                        .unlocked = memory_new(manifest->count, sizeof(bool)),
                                        .cached = ENTRY_NONE,
                                        .cached_folder = -1,
                                        .file = -1};
    return destination;
}

static int open_base(struct destination *destination, const char *path)
{
    destination->base = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (destination->base < 0)
        return errno;

    temporary_sweep(destination->base);
    return 0;
}

static bool lacks_name(const char *path)
{
    const char *last = basename(path);

    return !*last || strcmp(last, ".") == 0 || strcmp(last, "..") == 0;
}

int destination_open(struct destination *destination, const char *path)
{
    bool from_folder = entry_of(destination, 0)->type == ENTRY_FOLDER;
    struct stat status;
    bool to_folder = stat(path, &status) == 0 && S_ISDIR(status.st_mode);
    bool shared = to_folder && (status.st_mode & (S_ISVTX | S_IWOTH)) == (S_ISVTX | S_IWOTH);
    bool inside = strcmp(entry_of(destination, 0)->name, CONTENT_NAME) != 0 &&
                  (lacks_name(path) || shared || (to_folder && !from_folder));

    destination->path = memory_copy(path);
    if (!inside)
        destination->top_name = memory_copy(from_folder ? "." : basename(path));

    if (inside || from_folder) {
        destination->top_existed = to_folder && !inside;
        if (!to_folder && mkdir(path, inside ? ACCESSPERMS : S_IRWXU) != 0 && errno != EEXIST)
            return errno;
        return open_base(destination, path);
    }

    char *parent = memory_format("%.*s", (int)(basename(path) - path), path);
    int error = open_base(destination, parent);

    free(parent);
    return error;
}

int destination_finish(struct destination *destination)
{
    int error = 0;

    if (destination->file >= 0)
        (void)close_file(destination, ECANCELED);

    for (uint32_t index = destination->manifest->count; index-- > 0;) {
        if (!destination->unlocked[index])
            continue;

        int folder = open_folder(destination, index);

        destination->unlocked[index] = false;
        if (folder < 0 || fchmod(folder, entry_of(destination, index)->mode) != 0)
            error = errno;
    }
    return error;
}

char *destination_path(const struct destination *destination, uint32_t index)
{
    const char *path = destination->path;
    uint32_t top = index;

    while (top != ENTRY_NONE && entry_of(destination, top)->parent != ENTRY_NONE)
        top = entry_of(destination, top)->parent;
    if (top == ENTRY_NONE)
        return memory_copy(path);

    int length = (int)strlen(path) - (path[strlen(path) - 1] == '/');
    char *top_path = destination->top_name
                         ? memory_format("%.*s", length, path)
                         : memory_format("%.*s/%s", length, path, entry_of(destination, top)->name);
    char *result = manifest_path(destination->manifest, index, top_path);

    free(top_path);
    return result;
}

void destination_free(struct destination *destination)
{
    if (!destination)
        return;

    (void)destination_finish(destination);
    close_if_open(destination->cached_folder);
    close_if_open(destination->base);
    free(destination->unlocked);
    free(destination->top_name);
    free(destination->path);
    free(destination);
}
