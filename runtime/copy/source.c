#include "runtime/copy/source.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/util/memory.h"
#include "runtime/util/table.h"

/* An entry that the user named, by its name. */
struct top {
    uint32_t index;
    UT_hash_handle hh;
};

struct listing {
    struct copy_source *source;
    struct top *tops;
    struct help_report **error;
};

static bool refuse(struct listing *listing, const char *path, const char *cause)
{
    *listing->error =
        listing->source->manifest.destination
            ? help_report("copy-unreadable", HELP_ARGS("file", path, "cause", cause))
            : help_report("preload-unreadable", HELP_ARGS("file", path, "cause", cause));
    return false;
}

/* Returns why the file cannot be sent, or NULL. */
static const char *check_file(const FTSENT *found)
{
    int file = open(found->fts_path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    char byte;

    if (file < 0)
        return strerror(errno);

    bool sized = found->fts_statp->st_size > 0 || read(file, &byte, sizeof byte) == 0;

    close(file);
    return sized ? NULL : "Its size is unknown, as under /proc, so only a copy of it can be sent";
}

/* Fills in what depends on the kind of file. Returns why it cannot be sent, or NULL. */
static const char *describe(const FTSENT *found, struct entry *entry)
{
    ssize_t length;

    switch (found->fts_info) {
    case FTS_D:
        entry->type = ENTRY_FOLDER;
        entry->mode = found->fts_statp->st_mode & ALLPERMS;
        return NULL;
    case FTS_F:
        entry->type = ENTRY_FILE;
        entry->mode = found->fts_statp->st_mode & ACCESSPERMS;
        entry->size = (uint64_t)found->fts_statp->st_size;
        entry->modified = found->fts_statp->st_mtim;
        return check_file(found);
    case FTS_SL:
        entry->type = ENTRY_LINK;
        length = readlink(found->fts_path, entry->target, PATH_MAX - 1);
        entry->target[length < 0 ? 0 : length] = '\0';
        return length < 0 ? strerror(errno) : NULL;
    case FTS_SLNONE:
        return "It is a link that leads nowhere";
    case FTS_DC:
        return "It is a folder that holds itself";
    case FTS_DEFAULT:
        return "It is not a regular file, a folder or a link";
    default:
        return strerror(found->fts_errno);
    }
}

static bool add_entry(struct listing *listing, FTSENT *found, const char *top_name)
{
    struct copy_source *source = listing->source;
    bool is_top = found->fts_level == FTS_ROOTLEVEL;
    char target[PATH_MAX];
    struct entry entry = {.parent = is_top ? ENTRY_NONE : (uint32_t)found->fts_parent->fts_number,
                          .name = is_top ? (char *)top_name : found->fts_name,
                          .target = target};

    target[0] = '\0';

    const char *cause = describe(found, &entry);

    if (cause)
        return refuse(listing, found->fts_path, cause);

    uint32_t index = source->manifest.count;

    source->files = memory_grow(source->files, index, sizeof *source->files);
    if (!manifest_add(&source->manifest, &entry))
        return refuse(listing, found->fts_path,
                      entry.name[0] ? "The list of files would take more than 512 MiB"
                                    : "It has no name to give its copy");

    found->fts_number = index;
    source->files[index] =
        (struct source_file){memory_copy(found->fts_path), found->fts_statp->st_dev,
                             found->fts_statp->st_ino, found->fts_statp->st_ctim};
    return true;
}

static bool add_tree(struct listing *listing, const char *path, const char *name)
{
    FTS *walk =
        fts_open((char *[]){(char *)path, NULL}, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
    bool added = walk || refuse(listing, path, strerror(errno));

    for (FTSENT *found; added && (errno = 0, found = fts_read(walk));)
        added = found->fts_info == FTS_DP || add_entry(listing, found, name);
    if (added && errno)
        added = refuse(listing, path, strerror(errno));
    if (walk)
        fts_close(walk);
    return added;
}

/* The last name in the path. As for cp, "." and ".." stand for a folder's content, but a preloaded
 * folder has its real name. */
static char *name_of(const struct manifest *manifest, const char *path)
{
    char *copy = memory_copy(path);

    for (size_t length = strlen(copy); length > 0 && copy[length - 1] == '/';)
        copy[--length] = '\0';

    bool dots = strcmp(basename(copy), ".") == 0 || strcmp(basename(copy), "..") == 0;
    char *real = dots ? realpath(path, NULL) : NULL;
    char *name =
        memory_copy(dots && manifest->destination ? CONTENT_NAME : basename(real ? real : copy));

    free(real);
    free(copy);
    return name;
}

/* The same file may be named twice, as a program is when it runs on both sides of a colon. */
static bool check_repeat(struct listing *listing, const char *path, uint32_t earlier)
{
    const struct source_file *file = &listing->source->files[earlier];
    struct stat status;

    if (stat(path, &status) != 0)
        return refuse(listing, path, strerror(errno));
    if (status.st_dev == file->device && status.st_ino == file->inode)
        return true;

    *listing->error = help_report(
        "preload-name-clash",
        HELP_ARGS("file", path, "name", listing->source->manifest.entries[earlier].name));
    return false;
}

static bool add_path(struct listing *listing, const char *path)
{
    const struct manifest *manifest = &listing->source->manifest;
    uint32_t index = manifest->count;
    char *name = name_of(manifest, path);
    struct top *top;

    HASH_FIND_STR(listing->tops, name, top);

    bool added = top ? check_repeat(listing, path, top->index) : add_tree(listing, path, name);

    if (added && !top) {
        top = memory_new(1, sizeof *top);
        top->index = index;
        HASH_ADD_KEYPTR(hh, listing->tops, manifest->entries[index].name, strlen(name), top);
    }
    free(name);
    return added;
}

struct copy_source *copy_source_open(const char *const *paths, size_t count,
                                     const char *destination, struct help_report **error)
{
    struct listing listing = {.source = memory_new(1, sizeof *listing.source), .error = error};
    bool listed = true;

    listing.source->manifest.destination = memory_copy(destination);
    for (size_t index = 0; listed && index < count; index++)
        listed = add_path(&listing, paths[index]);
    TABLE_CLEAR(listing.tops, free);

    if (listed)
        return listing.source;
    copy_source_free(listing.source);
    return NULL;
}

/* The time of change counts, because a program can set that of modification back. */
bool copy_source_is_unchanged(const struct copy_source *source, uint32_t index,
                              const struct stat *status)
{
    const struct source_file *file = &source->files[index];

    return status->st_dev == file->device && status->st_ino == file->inode &&
           (uint64_t)status->st_size == source->manifest.entries[index].size &&
           status->st_ctim.tv_sec == file->changed.tv_sec &&
           status->st_ctim.tv_nsec == file->changed.tv_nsec;
}

void copy_source_free(struct copy_source *source)
{
    if (!source)
        return;

    for (uint32_t index = 0; index < source->manifest.count; index++)
        free(source->files[index].path);
    free(source->files);
    manifest_clear(&source->manifest);
    free(source);
}
