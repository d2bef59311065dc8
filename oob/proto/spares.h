/* The blocks of messages that were just freed, kept for the next ones.
 *
 * The C library gives large blocks back to the system, and faulting them in again costs a sixth of
 * a stream's speed. Of small blocks it caches only a few, where one packet may need a hundred. */
#ifndef OOB_PROTO_SPARES_H
#define OOB_PROTO_SPARES_H

#include <stddef.h>

#define SPARES_LARGE_MAX 4
#define SPARES_SMALL_MAX 2048
#define SPARES_SMALL_BYTES 256 /* the largest message that counts as small */

struct spares {
    size_t large_count;
    void *large[SPARES_LARGE_MAX];

    size_t small_count;
    struct spare *small[SPARES_SMALL_BYTES + 1]; /* a list for each size of message */
};

/* Keeps or frees the block of a message of `size` bytes. */
void spares_give(struct spares *spares, void *block, size_t size);

/* A block that held a small message of just this size, or NULL. */
void *spares_take_small(struct spares *spares, size_t size);

/* A block of any size to realloc() for a large message of `size` bytes, or NULL. */
void *spares_take_large(struct spares *spares, size_t size);

void spares_free(struct spares *spares);

#endif
