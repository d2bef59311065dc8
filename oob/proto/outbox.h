/* The stream to one peer, from its first unacknowledged byte: each message's head, then its bytes.
 * Small copied messages share a chunk; a lent message has its own. */
#ifndef OOB_PROTO_OUTBOX_H
#define OOB_PROTO_OUTBOX_H

#include "oob/proto/seal.h"

/* The most that a chunk of several messages holds, in bytes. */
#define OUTBOX_SHARED_MAX ((size_t)64 * 1024)

struct outgoing {
    uint32_t tag;
    const struct iovec *pieces;
    size_t count;
    size_t size; /* of the pieces together */
    bool urgent;
    bool direct; /* of a lent one: send it from where it lies, unencrypted and in packets of its own
                  */
    void *owner; /* NULL to copy the bytes; else they are lent */
};

struct chunk {
    struct chunk *prev, *next;
    uint64_t start;
    size_t size;
    size_t spare; /* room for more copied messages */
    size_t cost;  /* in memory held, ours or lent */
    bool direct;
    void *owner;

    size_t piece_count;
    uint32_t *piece_ends;  /* from the start of the chunk */
    struct iovec pieces[]; /* none is empty */
};

/* The three places in the stream that move on their own, so that finding each is a short walk. */
enum outbox_place {
    OUTBOX_FRESH,
    OUTBOX_RESEND,
    OUTBOX_LIMIT,
    OUTBOX_PLACES
};

struct outbox {
    struct chunk *chunks;
    struct chunk *near[OUTBOX_PLACES];
    uint64_t end;
    size_t cost;         /* of its chunks */
    struct chunk *spare; /* the smallest kind, kept for the next request or reply; or NULL */
};

/* False without memory. */
bool outbox_add(struct outbox *outbox, const struct outgoing *message);

/* Moves all of `source`, of which nothing was sent, to the end of `outbox`. */
void outbox_adopt(struct outbox *outbox, struct outbox *source);

/* Removes and returns the first chunk, if it ends at or before `offset`. */
struct chunk *outbox_take(struct outbox *outbox, uint64_t offset);

/* Frees a chunk that was not lent, or keeps it as the spare, which is the caller's to free. */
void outbox_discard(struct outbox *outbox, struct chunk *chunk);

/* The chunk that holds the byte at `offset`, which must be in the outbox. */
static inline struct chunk *outbox_find(struct outbox *outbox, enum outbox_place place,
                                        uint64_t offset)
{
    struct chunk *chunk = outbox->near[place] ? outbox->near[place] : outbox->chunks;

    while (offset < chunk->start)
        chunk = chunk->prev;
    while (offset >= chunk->start + chunk->size)
        chunk = chunk->next;
    outbox->near[place] = chunk;
    return chunk;
}

struct seal_cursor chunk_seek(const struct chunk *chunk, uint64_t offset);

/* Copies up to `length` bytes from `offset` in `chunk` on, stopping before a direct chunk. Returns
 * how many. */
size_t chunk_copy(const struct chunk *chunk, uint64_t offset, uint8_t *target, size_t length);

#endif
