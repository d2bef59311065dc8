#include "oob/proto/outbox.h"

#include <stdlib.h>
#include <sys/param.h>

#include <utlist.h>

#include "oob/proto/bytes.h"

#define SHARED_FIRST ((size_t)512) /* bytes; each further chunk of a burst is twice the last */

/* A long queue's chunks are not in the cache when they are filled. In bytes. */
#define PREFETCH_AHEAD 512

static uint8_t *write_head(uint8_t *place, const struct outgoing *message)
{
    return bytes_put(bytes_put(place, message->size, 4), message->tag, 4);
}

/* Makes a chunk whose first piece is its own, empty, with `capacity` bytes to spare. */
static inline struct chunk *add_chunk(struct outbox *outbox, const struct outgoing *message,
                                      size_t piece_count, size_t capacity)
{
    size_t cost =
        sizeof(struct chunk) + piece_count * (sizeof(struct iovec) + sizeof(uint32_t)) + capacity;
    struct chunk *chunk = outbox->spare;

    if (chunk && chunk->cost == cost)
        outbox->spare = NULL;
    else if (!(chunk = malloc(cost)))
        return NULL;
    *chunk = (struct chunk){
        .start = outbox->end,
        .spare = capacity,
        .cost = cost + (message->owner ? message->size : 0),
        .direct = message->direct,
        .owner = message->owner,
        .piece_count = 1,
        .piece_ends = (uint32_t *)(chunk->pieces + piece_count),
    };
    chunk->pieces[0] = (struct iovec){chunk->piece_ends + piece_count, 0};
    DL_APPEND(outbox->chunks, chunk);
    outbox->cost += chunk->cost;
    return chunk;
}

static void grow_first_piece(struct chunk *chunk, size_t size)
{
    chunk->size += size;
    chunk->spare -= size;
    chunk->pieces[0].iov_len = chunk->size;
    chunk->piece_ends[0] = (uint32_t)chunk->size;
}

static bool add_lent(struct outbox *outbox, const struct outgoing *message)
{
    struct chunk *chunk = add_chunk(outbox, message, message->count + 1, WIRE_MESSAGE_HEAD_SIZE);

    if (!chunk)
        return false;
    write_head(chunk->pieces[0].iov_base, message);
    grow_first_piece(chunk, WIRE_MESSAGE_HEAD_SIZE);

    for (size_t i = 0; i < message->count; i++) {
        if (message->pieces[i].iov_len == 0)
            continue;
        chunk->size += message->pieces[i].iov_len;
        chunk->pieces[chunk->piece_count] = message->pieces[i];
        chunk->piece_ends[chunk->piece_count++] = (uint32_t)chunk->size;
    }
    return true;
}

static bool has_room(const struct chunk *last, const struct outgoing *message)
{
    return last && last->spare >= WIRE_MESSAGE_HEAD_SIZE + message->size;
}

static struct chunk *add_shared(struct outbox *outbox, const struct chunk *last,
                                const struct outgoing *message)
{
    size_t shared = last && !last->owner ? 2 * last->size : 0;

    shared = MIN(MAX(shared, SHARED_FIRST), OUTBOX_SHARED_MAX);
    return add_chunk(outbox, message, 1, MAX(WIRE_MESSAGE_HEAD_SIZE + message->size, shared));
}

static bool add_copy(struct outbox *outbox, const struct outgoing *message)
{
    struct chunk *chunk = outbox->chunks ? outbox->chunks->prev : NULL;

    if (!has_room(chunk, message) && !(chunk = add_shared(outbox, chunk, message)))
        return false;

    uint8_t *place = (uint8_t *)chunk->pieces[0].iov_base + chunk->size;
    if (chunk->spare > PREFETCH_AHEAD)
        __builtin_prefetch(place + PREFETCH_AHEAD, 1);
    grow_first_piece(chunk, WIRE_MESSAGE_HEAD_SIZE + message->size);

    place = write_head(place, message);
    for (size_t i = 0; i < message->count; i++)
        if (message->pieces[i].iov_len > 0)
            place = mempcpy(place, message->pieces[i].iov_base, message->pieces[i].iov_len);
    return true;
}

bool outbox_add(struct outbox *outbox, const struct outgoing *message)
{
    if (!(message->owner ? add_lent(outbox, message) : add_copy(outbox, message)))
        return false;
    outbox->end += WIRE_MESSAGE_HEAD_SIZE + message->size;
    return true;
}

void outbox_adopt(struct outbox *outbox, struct outbox *source)
{
    struct chunk *chunk;

    while ((chunk = outbox_take(source, UINT64_MAX))) {
        chunk->start = outbox->end;
        outbox->end += chunk->size;
        outbox->cost += chunk->cost;
        DL_APPEND(outbox->chunks, chunk);
    }
}

struct chunk *outbox_take(struct outbox *outbox, uint64_t offset)
{
    struct chunk *chunk = outbox->chunks;

    if (!chunk || chunk->start + chunk->size > offset)
        return NULL;
    for (size_t place = 0; place < OUTBOX_PLACES; place++)
        if (outbox->near[place] == chunk)
            outbox->near[place] = NULL;
    DL_DELETE(outbox->chunks, chunk);
    outbox->cost -= chunk->cost;
    return chunk;
}

void outbox_discard(struct outbox *outbox, struct chunk *chunk)
{
    if (!outbox->spare && chunk->size + chunk->spare == SHARED_FIRST)
        outbox->spare = chunk;
    else
        free(chunk);
}

struct seal_cursor chunk_seek(const struct chunk *chunk, uint64_t offset)
{
    size_t position = offset - chunk->start;
    size_t low = 0;
    size_t high = chunk->piece_count - 1;

    while (low < high) {
        size_t middle = (low + high) / 2;

        if (chunk->piece_ends[middle] <= position)
            low = middle + 1;
        else
            high = middle;
    }
    return (struct seal_cursor){chunk->pieces + low,
                                position - (low ? chunk->piece_ends[low - 1] : 0)};
}

size_t chunk_copy(const struct chunk *chunk, uint64_t offset, uint8_t *target, size_t length)
{
    struct seal_cursor cursor = chunk_seek(chunk, offset);
    size_t copied = 0;

    while (copied < length && !chunk->direct) {
        size_t step = MIN(length - copied, cursor.piece->iov_len - cursor.offset);

        memcpy(target + copied, (const uint8_t *)cursor.piece->iov_base + cursor.offset, step);
        copied += step;

        cursor = (struct seal_cursor){cursor.piece + 1, 0};
        if (copied < length && cursor.piece == chunk->pieces + chunk->piece_count) {
            chunk = chunk->next;
            cursor.piece = chunk->pieces;
        }
    }
    return copied;
}
