/* Puts a peer's stream back in order and cuts it into messages. */
#ifndef OOB_PROTO_INBOX_H
#define OOB_PROTO_INBOX_H

#include "oob/proto/buffer_pool.h"
#include "oob/proto/wire.h"

struct fragment;

struct inbox {
    uint64_t received;      /* bytes without a gap */
    uint64_t message_start; /* of the message that is not yet whole; all before it is delivered */
    uint8_t head[WIRE_MESSAGE_HEAD_SIZE];
    uint8_t *block;
    size_t capacity; /* of the block, less its prefix */

    struct fragment *fragments; /* what came early, in order and without overlaps */
    size_t fragment_count;
    bool is_urgent;
};

/* Where whole messages go. */
struct inbox_reader {
    size_t prefix;      /* bytes left free before a message's own, for the reader's use */
    size_t message_max; /* bytes */

    /* Takes the block over. */
    void (*deliver)(void *context, void *block, uint32_t tag, size_t size, bool is_urgent);
    struct buffer_pool pool;
};

enum inbox_result {
    INBOX_TAKEN,
    INBOX_DECLINED,  /* no room to hold it: do not acknowledge, and it will come again */
    INBOX_TOO_LARGE, /* this and the next end the stream */
    INBOX_NO_MEMORY
};

/* Takes stream bytes, in any order and any number of times. They end at or before `limit`, and
 * memory is reserved for no byte past it, whatever size a message claims. */
enum inbox_result inbox_add(struct inbox *inbox, const struct wire_frame *stream, uint64_t limit,
                            struct inbox_reader *reader, void *context);

/* Where the next `length` bytes of the stream belong, or NULL if not all in the present message.
 * The caller may put them there before inbox_add(), or anything else if it then does not call. */
uint8_t *inbox_next_place(const struct inbox *inbox, size_t length,
                          const struct inbox_reader *reader);

/* Gives back what was reserved past `limit`, which has been lowered. */
void inbox_trim(struct inbox *inbox, uint64_t limit, const struct inbox_reader *reader);

/* Whether it holds no part of a message. */
static inline bool inbox_is_empty(const struct inbox *inbox)
{
    return inbox->received == inbox->message_start && !inbox->fragments;
}

void inbox_free(struct inbox *inbox);

#endif
