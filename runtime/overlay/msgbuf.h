/* A message as bytes. Every queue and send that needs one shares it by reference.
 *
 *     bytes  0  channel     12  epoch                   24  size of the kind, with its NUL
 *            4  source      16  sequence (8 bytes)      28  size of the head
 *            8  target                                  32  size of the data (8 bytes)
 *           40  the kind, the head as JSON (nothing for an empty object), the data
 *
 * Numbers are big-endian. A node that only passes a message on reads no further than the kind. */
#ifndef RUNTIME_OVERLAY_MSGBUF_H
#define RUNTIME_OVERLAY_MSGBUF_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/uio.h>

#include "runtime/overlay/channel.h"

#define MSGBUF_SIZE_MAX (MESSAGE_DATA_MAX + ((size_t)64 << 20)) /* leaves room for any head */
#define MSGBUF_PARTS 2

/* What holding a message costs beyond its bytes, so that limits bound tiny messages too. */
#define MSGBUF_OVERHEAD_BYTES ((size_t)256)

struct msgbuf {
    unsigned references;
    unsigned char *bytes;
    size_t size;
    size_t capacity;
    const unsigned char *lent; /* follows `bytes`, and is somebody else's */
    size_t lent_size;
};

struct envelope {
    uint32_t channel;
    int source; /* both as the channel numbers its hosts */
    int target;
    uint32_t epoch;    /* on the way up: how many repairs of the channel the sender knew of */
    uint64_t sequence; /* tells a message that is sent again from a new one */
};

/* A parsed message, which points into its bytes. */
struct message_view {
    struct envelope envelope;
    const char *kind;
    const char *head;
    size_t head_size;
    const void *data;
    size_t data_size;
};

/* These three return one reference. A copy borrows what the original borrows. */
struct msgbuf *msgbuf_new(void);
struct msgbuf *msgbuf_pack(struct envelope envelope, const struct message *message, bool lend);
struct msgbuf *msgbuf_copy(const struct msgbuf *msgbuf);

/* Changes the envelope of a whole message that is not shared yet. */
void msgbuf_stamp(struct msgbuf *msgbuf, uint32_t epoch, uint64_t sequence);

void msgbuf_append(struct msgbuf *msgbuf, const void *bytes, size_t size);
size_t msgbuf_size(const struct msgbuf *msgbuf);

/* Describes `size` bytes from `offset` on, and returns how many parts that took. */
size_t msgbuf_slice(const struct msgbuf *msgbuf, size_t offset, size_t size,
                    struct iovec parts[MSGBUF_PARTS]);

struct msgbuf *msgbuf_share(struct msgbuf *msgbuf);
void msgbuf_release(struct msgbuf *msgbuf); /* accepts NULL */

bool message_parse(struct message_view *view, const void *bytes, size_t size);

/* Reads the head too, which is then the caller's. False if it is not an object. */
bool message_open(struct message *message, const struct message_view *view, enum lane lane);

#endif
