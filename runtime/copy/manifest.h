/* The list of what a copy holds, and its bytes on the wire. An entry is named by its folder's entry
 * and one name without a slash, so no manifest can speak of a place outside the destination. */
#ifndef RUNTIME_COPY_MANIFEST_H
#define RUNTIME_COPY_MANIFEST_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

#define MANIFEST_BYTES_MAX ((size_t)512 << 20)
#define MANIFEST_DEPTH_MAX (PATH_MAX / 2) /* which no path that can be opened exceeds */
#define ENTRY_NONE UINT32_MAX
#define CONTENT_NAME "." /* of the first entry, if only what it holds goes to the destination */

enum entry_type {
    ENTRY_FILE,
    ENTRY_FOLDER,
    ENTRY_LINK,
    ENTRY_TYPES
};

struct entry {
    uint32_t parent; /* an earlier entry, or ENTRY_NONE for one that the user named */
    enum entry_type type;
    uint32_t mode;
    uint64_t size; /* of a file */
    struct timespec modified;
    char *name;
    char *target;   /* of a link; otherwise empty */
    uint32_t depth; /* set by manifest_add() */
};

/* All zeros is empty. */
struct manifest {
    char *destination; /* of `oob copy`, as an absolute path; NULL for --preload */
    struct entry *entries;
    uint32_t count;
    size_t bytes; /* that the entries take on the wire */
};

/* Appends a copy. False if the entry is not valid, or would pass one of the limits above. */
bool manifest_add(struct manifest *manifest, const struct entry *entry);

/* The names that lead to an entry, with slashes between, for free(). `top` replaces the first. */
char *manifest_path(const struct manifest *manifest, uint32_t index, const char *top);

/* For free(). */
void *manifest_encode(const struct manifest *manifest, size_t *size);

/* Into an empty manifest, which must be cleared even if the bytes are not valid. */
bool manifest_decode(struct manifest *manifest, const void *bytes, size_t size);

void manifest_clear(struct manifest *manifest);

#endif
