/* The files and folders that are to be sent, as they were when the command began. */
#ifndef RUNTIME_COPY_SOURCE_H
#define RUNTIME_COPY_SOURCE_H

#include <stdbool.h>
#include <sys/stat.h>

#include "help/help.h"
#include "runtime/copy/manifest.h"

/* Where an entry of the manifest is here, and what tells that it has changed. */
struct source_file {
    char *path;
    dev_t device;
    ino_t inode;
    struct timespec changed;
};

struct copy_source {
    struct manifest manifest;
    struct source_file *files; /* one for each entry */
};

/* Lists the paths and all below them. A link is followed only where a path names it. `destination`
 * is `oob copy`'s, for its one path, or NULL for --preload. NULL with a report, a usage error, if
 * something cannot be read or two paths end in the same name. */
struct copy_source *copy_source_open(const char *const *paths, size_t count,
                                     const char *destination, struct help_report **error);

/* Whether `status` shows the entry's file as it was. */
bool copy_source_is_unchanged(const struct copy_source *source, uint32_t index,
                              const struct stat *status);

/* Accepts NULL. */
void copy_source_free(struct copy_source *source);

#endif
