#include "oob/proto/inbox.h"

#include <stdlib.h>
#include <sys/param.h>

#include <utlist.h>

#include "oob/proto/bytes.h"

/* Credit bounds the bytes held; this bounds what tiny fragments cost on top. */
#define FRAGMENTS_MAX 8192

struct fragment {
    struct fragment *prev, *next;
    uint64_t start, end;
    uint8_t bytes[];
};

struct destination {
    uint64_t limit;
    struct inbox_reader *reader;
    void *context;
    bool is_urgent;
};

/* Makes the block hold at least `needed` bytes of a message of `size`. */
static bool reserve(struct inbox *inbox, size_t needed, size_t size, const struct destination *to)
{
    if (inbox->block && needed <= inbox->capacity)
        return true;

    size_t capacity = MIN(size, to->limit - inbox->message_start - WIRE_MESSAGE_HEAD_SIZE);
    if (!inbox->block)
        inbox->block = buffer_pool_take_large(&to->reader->pool, capacity);

    uint8_t *block = realloc(inbox->block, to->reader->prefix + capacity);
    if (!block)
        return false;
    inbox->block = block;
    inbox->capacity = capacity;
    return true;
}

/* The short way for a run of small messages: delivers those that lie whole in `length` bytes, for
 * as long as there are spare blocks. Returns the bytes taken. */
static size_t deliver_small(const uint8_t *bytes, size_t length, const struct destination *to)
{
    struct inbox_reader *reader = to->reader;
    size_t taken = 0;

    while (length - taken >= WIRE_MESSAGE_HEAD_SIZE) {
        const uint8_t *place = bytes + taken;
        size_t size = bytes_take(&place, 4);
        uint32_t tag = (uint32_t)bytes_take(&place, 4);
        bool is_whole = size <= length - taken - WIRE_MESSAGE_HEAD_SIZE;
        uint8_t *block = is_whole ? buffer_pool_take_small(&reader->pool, size) : NULL;

        if (!block)
            break;
        memcpy(block + reader->prefix, place, size);
        reader->deliver(to->context, block, tag, size, to->is_urgent);
        taken += WIRE_MESSAGE_HEAD_SIZE + size;
    }
    return taken;
}

/* Takes the bytes from `inbox->received` up to `end`. */
static enum inbox_result consume(struct inbox *inbox, const uint8_t *bytes, uint64_t end,
                                 const struct destination *to)
{
    while (inbox->received < end) {
        size_t have = inbox->received - inbox->message_start;

        if (have == 0) {
            size_t taken = deliver_small(bytes, end - inbox->received, to);

            bytes += taken;
            inbox->message_start = inbox->received += taken;
            if (inbox->received == end)
                break;
        }

        if (have < WIRE_MESSAGE_HEAD_SIZE) {
            size_t step = MIN(WIRE_MESSAGE_HEAD_SIZE - have, end - inbox->received);

            memcpy(inbox->head + have, bytes, step);
            bytes += step;
            have += step;
            inbox->received += step;
            if (have < WIRE_MESSAGE_HEAD_SIZE)
                break;
        }

        const uint8_t *head = inbox->head;
        size_t size = bytes_take(&head, 4);
        size_t filled = have - WIRE_MESSAGE_HEAD_SIZE;
        size_t step = MIN(size - filled, end - inbox->received);
        if (size > to->reader->message_max)
            return INBOX_TOO_LARGE;
        if (!reserve(inbox, filled + step, size, to))
            return INBOX_NO_MEMORY;

        uint8_t *place = inbox->block + to->reader->prefix + filled;
        if (place != bytes)
            memcpy(place, bytes, step);
        bytes += step;
        inbox->received += step;
        if (filled + step == size) {
            to->reader->deliver(to->context, inbox->block, (uint32_t)bytes_take(&head, 4), size,
                                to->is_urgent);
            inbox->block = NULL;
            inbox->message_start = inbox->received;
        }
    }
    return INBOX_TAKEN;
}

static bool add_fragment(struct inbox *inbox, struct fragment *after, const uint8_t *bytes,
                         uint64_t start, uint64_t end)
{
    struct fragment *fragment =
        inbox->fragment_count < FRAGMENTS_MAX ? malloc(sizeof *fragment + (end - start)) : NULL;

    if (!fragment)
        return false;
    fragment->start = start;
    fragment->end = end;
    memcpy(fragment->bytes, bytes, end - start);
    DL_APPEND_ELEM(inbox->fragments, after, fragment);
    inbox->fragment_count++;
    return true;
}

/* Fills the gaps that the data covers, from the back, where new data usually belongs. */
static enum inbox_result hold(struct inbox *inbox, const struct wire_frame *stream)
{
    struct fragment *before = inbox->fragments ? inbox->fragments->prev : NULL;
    uint64_t end = stream->offset + stream->size;

    while (end > stream->offset) {
        uint64_t start = before ? MAX(before->end, stream->offset) : stream->offset;

        if (start < end &&
            !add_fragment(inbox, before, stream->bytes + (start - stream->offset), start, end))
            return INBOX_DECLINED;
        if (!before)
            break;
        end = MIN(end, before->start);
        before = before == inbox->fragments ? NULL : before->prev;
    }
    return INBOX_TAKEN;
}

static void drop_first_fragment(struct inbox *inbox)
{
    struct fragment *fragment = inbox->fragments;

    DL_DELETE(inbox->fragments, fragment);
    inbox->fragment_count--;
    free(fragment);
}

enum inbox_result inbox_add(struct inbox *inbox, const struct wire_frame *stream, uint64_t limit,
                            struct inbox_reader *reader, void *context)
{
    const struct destination to = {limit, reader, context, inbox->is_urgent};
    uint64_t end = stream->offset + stream->size;

    if (end <= inbox->received)
        return INBOX_TAKEN;
    if (stream->offset > inbox->received)
        return hold(inbox, stream);

    enum inbox_result result =
        consume(inbox, stream->bytes + (inbox->received - stream->offset), end, &to);
    while (result == INBOX_TAKEN && inbox->fragments &&
           inbox->fragments->start <= inbox->received) {
        const struct fragment *next = inbox->fragments;

        if (next->end > inbox->received)
            result = consume(inbox, next->bytes + (inbox->received - next->start), next->end, &to);
        drop_first_fragment(inbox);
    }

    /* The last acknowledgement must not cover a message that was refused. */
    if (result != INBOX_TAKEN)
        inbox->received = inbox->message_start;
    return result;
}

uint8_t *inbox_next_place(const struct inbox *inbox, size_t length,
                          const struct inbox_reader *reader)
{
    size_t filled = inbox->received - inbox->message_start - WIRE_MESSAGE_HEAD_SIZE;

    return inbox->block && filled + length <= inbox->capacity
               ? inbox->block + reader->prefix + filled
               : NULL;
}

void inbox_trim(struct inbox *inbox, uint64_t limit, const struct inbox_reader *reader)
{
    size_t capacity = limit - inbox->message_start - WIRE_MESSAGE_HEAD_SIZE;
    uint8_t *block = inbox->block && capacity < inbox->capacity
                         ? realloc(inbox->block, reader->prefix + capacity)
                         : NULL;

    if (block) {
        inbox->block = block;
        inbox->capacity = capacity;
    }
}

void inbox_free(struct inbox *inbox)
{
    while (inbox->fragments)
        drop_first_fragment(inbox);
    free(inbox->block);
}
