/* What crosses a Unix socket between two of the launcher's processes, as bytes. No I/O.
 *
 * A frame is a header, a message's kind with its NUL, its head as JSON, and its data. Both ends are
 * on one host, so numbers are in its own order. */
#ifndef RUNTIME_IPC_FRAME_H
#define RUNTIME_IPC_FRAME_H

#include "runtime/overlay/channel.h"

#define FRAME_DESCRIPTORS_MAX 3
#define FRAME_HEAD_BYTES_MAX ((size_t)64 << 20)

enum frame_type {
    FRAME_MESSAGE, /* `address` is the target on the way to the overlay, and the source from it */
    FRAME_GATHER,  /* a part: its head is {id, members, head} */
    FRAME_CREDIT,  /* for `bytes` of a lane */
    FRAME_OPEN, /* `address` is the end's own, `amount` counts the hosts, and `kind` is its name */
    FRAME_CLOSE,
    FRAME_TYPES
};

struct frame_header {
    uint8_t type;
    uint8_t lane;
    uint8_t descriptors; /* that travel with the frame's first byte, or before it */
    uint8_t unused;
    uint32_t channel;
    int32_t address;
    uint32_t amount; /* of a message: its gather's parts */
    uint64_t bytes;  /* of a message: those that its gather dropped */
    uint64_t data_size;
    uint32_t kind_size;
    uint32_t head_size;
};

/* It points into the bytes that it was read from. */
struct frame {
    struct frame_header header;
    const char *kind;
    const char *head;
    const void *data;
    int descriptors[FRAME_DESCRIPTORS_MAX];
};

/* The size of the frame that begins with these bytes. That of a header while they hold less, and 0
 * if they can begin no frame. */
size_t frame_size(const void *bytes, size_t size);

/* Reads a frame that is whole. False if it is malformed. */
bool frame_parse(struct frame *frame, const void *bytes);

/* The head as a new object, or NULL if it is none. */
json_t *frame_head(const struct frame *frame);

#endif
