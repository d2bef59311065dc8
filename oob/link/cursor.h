/* A place in an array of iovecs. No call may ask for more bytes than the array has left. */
#ifndef OOB_LINK_CURSOR_H
#define OOB_LINK_CURSOR_H

#include <stdint.h>
#include <string.h>
#include <sys/param.h>
#include <sys/uio.h>

struct link_cursor {
    const struct iovec *piece;
    size_t offset; /* may lie past the piece, until the next byte is asked for */
};

static inline const uint8_t *link_cursor_address(struct link_cursor *cursor)
{
    while (cursor->offset >= cursor->piece->iov_len)
        cursor->offset -= cursor->piece++->iov_len;
    return (const uint8_t *)cursor->piece->iov_base + cursor->offset;
}

/* How many of the next `limit` bytes follow one another in memory, across pieces too. */
static inline size_t link_cursor_run(struct link_cursor cursor, size_t limit)
{
    uintptr_t start = (uintptr_t)link_cursor_address(&cursor);
    size_t run = 0;

    do {
        run += cursor.piece->iov_len - cursor.offset;
        cursor.offset = cursor.piece->iov_len;
    } while (run < limit && (uintptr_t)link_cursor_address(&cursor) == start + run);
    return MIN(run, limit);
}

/* Steps over the rest of a piece, or over `limit` bytes if that is less, and returns them. */
static inline struct iovec link_cursor_take(struct link_cursor *cursor, size_t limit)
{
    struct iovec part = {.iov_base = (uint8_t *)link_cursor_address(cursor)};

    part.iov_len = MIN(limit, cursor->piece->iov_len - cursor->offset);
    cursor->offset += part.iov_len;
    return part;
}

static inline void link_cursor_copy(struct link_cursor *cursor, uint8_t *target, size_t size)
{
    while (size > 0) {
        struct iovec part = link_cursor_take(cursor, size);

        target = mempcpy(target, part.iov_base, part.iov_len);
        size -= part.iov_len;
    }
}

#endif
