/* A place in an array of iovecs. No call may ask for more bytes than the array has left. */
#ifndef OOB_LINK_UD_CURSOR_H
#define OOB_LINK_UD_CURSOR_H

#include <stdint.h>
#include <string.h>
#include <sys/param.h>
#include <sys/uio.h>

struct ud_cursor {
    const struct iovec *piece;
    size_t offset; /* may lie past the piece, until the next byte is asked for */
};

static inline const uint8_t *ud_cursor_address(struct ud_cursor *cursor)
{
    while (cursor->offset >= cursor->piece->iov_len)
        cursor->offset -= cursor->piece++->iov_len;
    return (const uint8_t *)cursor->piece->iov_base + cursor->offset;
}

/* How many of the next `limit` bytes follow one another in memory, across pieces too. */
static inline size_t ud_cursor_run(struct ud_cursor cursor, size_t limit)
{
    uintptr_t start = (uintptr_t)ud_cursor_address(&cursor);
    size_t run = 0;

    do {
        run += cursor.piece->iov_len - cursor.offset;
        cursor.offset = cursor.piece->iov_len;
    } while (run < limit && (uintptr_t)ud_cursor_address(&cursor) == start + run);
    return MIN(run, limit);
}

static inline void ud_cursor_copy(struct ud_cursor *cursor, uint8_t *target, size_t size)
{
    while (size > 0) {
        const uint8_t *source = ud_cursor_address(cursor);
        size_t part = MIN(size, cursor->piece->iov_len - cursor->offset);

        memcpy(target, source, part);
        cursor->offset += part;
        target += part;
        size -= part;
    }
}

#endif
