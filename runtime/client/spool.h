/* A queue of bytes of any length. All of a process's spools share a few megabytes of memory, and
 * keep the rest in one nameless file under TMPDIR. A spool belongs to one thread at a time. */
#ifndef RUNTIME_CLIENT_SPOOL_H
#define RUNTIME_CLIENT_SPOOL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "help/help.h"

#define SPOOL_READ_BYTES ((size_t)64 << 10)

/* All zeros is the empty spool. */
struct spool {
    struct chunk *chunks;
    uint64_t size;
    bool brief; /* what is appended will soon be gone, so it is not worth putting in the file */
};

/* All zeros is the start. Appending keeps it valid. */
struct spool_cursor {
    const struct chunk *chunk;
    uint64_t offset;
};

void spool_append(struct spool *spool, const void *bytes, size_t size);

/* Appends all of `from`, which is left empty. */
void spool_move(struct spool *to, struct spool *from);

/* Points *bytes at the next of the spool's bytes, at most SPOOL_READ_BYTES, in memory or in
 * `buffer`, and moves the cursor past them. Gives their size; 0 at the end; or -1 with errno. */
ssize_t spool_read(const struct spool *spool, struct spool_cursor *cursor,
                   char buffer[SPOOL_READ_BYTES], const char **bytes);

void spool_clear(struct spool *spool);

/* Once, a report if the file has failed or its file system is nearly full; otherwise NULL. Spools
 * then stay in memory, so nothing is lost, but what fills them must be stopped. */
struct help_report *spool_take_failure(void);

/* The file is tried again from now on, and its next failure is a new one. */
void spool_forget_failure(void);

#endif
