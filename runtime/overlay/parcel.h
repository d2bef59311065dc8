/* A control message as bytes. Every queue and send that needs one shares it by reference.
 *
 *     bytes  0  job          8  target      16  size of the head
 *            4  source      12  size of the kind, with its NUL      20  size of the data (8 bytes)
 *           28  the kind, the head as JSON (nothing for an empty object), the data
 *
 * Numbers are big-endian. A node that only passes a message on reads no further than the kind. */
#ifndef RUNTIME_OVERLAY_PARCEL_H
#define RUNTIME_OVERLAY_PARCEL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/uio.h>

#include "runtime/overlay/tree.h"

#define PARCEL_SIZE_MAX (MESSAGE_DATA_MAX + ((size_t)64 << 20)) /* leaves room for any head */
#define PARCEL_PARTS 2

struct parcel {
    unsigned references;
    unsigned char *bytes;
    size_t size;
    size_t capacity;
    const unsigned char *lent; /* follows `bytes`, and is somebody else's */
    size_t lent_size;
};

struct envelope {
    uint32_t job;
    int source;
    int target;
};

/* A parsed message, which points into its bytes. */
struct letter {
    struct envelope envelope;
    const char *kind;
    const char *head;
    size_t head_size;
    const void *data;
    size_t data_size;
};

/* These two return one reference. */
struct parcel *parcel_new(void);
struct parcel *parcel_pack(struct envelope envelope, const struct message *message, bool lend);

void parcel_append(struct parcel *parcel, const void *bytes, size_t size);
size_t parcel_size(const struct parcel *parcel);

/* Describes `size` bytes from `offset` on, and returns how many parts that took. */
size_t parcel_slice(const struct parcel *parcel, size_t offset, size_t size,
                    struct iovec parts[PARCEL_PARTS]);

struct parcel *parcel_share(struct parcel *parcel);
void parcel_release(struct parcel *parcel); /* accepts NULL */

bool letter_parse(struct letter *letter, const void *bytes, size_t size);

/* A new object, or NULL if the head is not one. */
json_t *letter_head(const struct letter *letter);

#endif
