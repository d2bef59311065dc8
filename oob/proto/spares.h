/* The blocks of large messages that were just freed, kept for the next ones. The C library would
 * give them back to the system, and faulting them in again costs a sixth of a stream's speed. */
#ifndef OOB_PROTO_SPARES_H
#define OOB_PROTO_SPARES_H

#include <stddef.h>

#define SPARES_MAX 4

struct spares {
    size_t count;
    void *blocks[SPARES_MAX];
};

/* Keeps or frees the block of a message of `size` bytes. */
void spares_give(struct spares *spares, void *block, size_t size);

/* A block of any size to realloc() for a message of `size` bytes, or NULL. */
void *spares_take(struct spares *spares, size_t size);

void spares_free(struct spares *spares);

#endif
