/* The blocks of messages that were just freed, kept for the next ones.
 *
 * The C library gives large blocks back to the system, and faulting them in again costs a sixth of
 * a stream's speed. Of small blocks it caches only a few, where one packet may need a hundred. */
#ifndef OOB_PROTO_BUFFER_POOL_H
#define OOB_PROTO_BUFFER_POOL_H

#include <stddef.h>

#define BUFFER_POOL_LARGE_MAX 4
#define BUFFER_POOL_SMALL_MAX 2048
#define BUFFER_POOL_SMALL_BYTES 256 /* the largest message that counts as small */

struct buffer_pool {
    size_t large_count;
    void *large[BUFFER_POOL_LARGE_MAX];

    size_t small_count;
    struct spare *small[BUFFER_POOL_SMALL_BYTES + 1]; /* a list for each size of message */
};

/* Keeps or frees the block of a message of `size` bytes. */
void buffer_pool_give(struct buffer_pool *pool, void *block, size_t size);

/* A block that held a small message of just this size, or NULL. */
void *buffer_pool_take_small(struct buffer_pool *pool, size_t size);

/* A block of any size to realloc() for a large message of `size` bytes, or NULL. */
void *buffer_pool_take_large(struct buffer_pool *pool, size_t size);

void buffer_pool_free(struct buffer_pool *pool);

#endif
