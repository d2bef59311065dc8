/* Where a copy is put on one host. Below the destination itself no link is ever followed, and a
 * file or link takes its name only once it is whole. The calls return 0 or an errno. */
#ifndef RUNTIME_COPY_DESTINATION_H
#define RUNTIME_COPY_DESTINATION_H

#include <stdbool.h>

#include "runtime/copy/manifest.h"

struct destination;

/* The manifest is borrowed. */
struct destination *destination_new(const struct manifest *manifest);

/* The copy goes inside `path` if that ends in a slash, is a shared folder such as /tmp, or is a
 * folder while the source is a file. Otherwise `path` becomes the copy. Its parent must exist. */
int destination_open(struct destination *destination, const char *path);

/* Makes the entry, if it is a folder or a link. Call this for each in turn. */
int destination_prepare(struct destination *destination, uint32_t index);

/* A descriptor for reading if a regular file of the entry's size and mode is there; else -1. */
int destination_open_similar(struct destination *destination, uint32_t index);

/* Writes one file at a time. */
int destination_begin_file(struct destination *destination, uint32_t index);
int destination_append(struct destination *destination, const void *bytes, size_t size);
int destination_end_file(struct destination *destination);

/* Shows other hosts that the file is still being written. Call it every TEMPORARY_REFRESH_S. */
void destination_refresh(const struct destination *destination);

/* Drops an unfinished file, and gives folders that had to be writable their own modes. */
int destination_finish(struct destination *destination);

/* For reports and for free(): the path of an entry. */
char *destination_path(const struct destination *destination, uint32_t index);

/* Finishes too. Accepts NULL. */
void destination_free(struct destination *destination);

#endif
