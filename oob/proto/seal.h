/* Authenticates and encrypts packets with libsodium's ChaCha20-Poly1305 (RFC 8439).
 * The packet's number is the nonce, so no two packets may have one number under one key. */
#ifndef OOB_PROTO_SEAL_H
#define OOB_PROTO_SEAL_H

#include <sys/param.h>
#include <sys/uio.h>

#include "oob/proto/bytes.h"
#include "oob/proto/wire.h"

#define SEAL_KEY_SIZE 32
#define SEAL_NONCE_SIZE 12

struct seal_key {
    uint8_t bytes[SEAL_KEY_SIZE];
};

static inline void seal_make_nonce(uint8_t nonce[SEAL_NONCE_SIZE], uint64_t number)
{
    bytes_put(bytes_put(nonce, 0, 4), number, 8);
}

/* The key for packets from `sender` to `receiver` under a salt that the sender drew. */
void seal_derive(struct seal_key *key, const struct seal_key *job_key, uint64_t sender,
                 uint64_t receiver, const uint8_t salt[WIRE_SALT_SIZE]);

/* Writes the header and the tag of a packet whose frames are in place. */
void seal_packet(const struct seal_key *key, const struct wire_header *header, uint8_t *packet,
                 size_t size);

/* A place in an array of pieces. */
struct seal_cursor {
    const struct iovec *piece;
    size_t offset;
};

/* Returns as many of the next `most` bytes as lie in one piece, and moves past them. */
static inline struct iovec seal_cursor_take(struct seal_cursor *cursor, size_t most)
{
    struct iovec part = {(uint8_t *)cursor->piece->iov_base + cursor->offset,
                         MIN(most, cursor->piece->iov_len - cursor->offset)};

    cursor->offset += part.iov_len;
    if (cursor->offset == cursor->piece->iov_len)
        *cursor = (struct seal_cursor){cursor->piece + 1, 0};
    return part;
}

static inline void seal_cursor_copy(struct seal_cursor *cursor, uint8_t *target, size_t length)
{
    while (length > 0) {
        struct iovec part = seal_cursor_take(cursor, length);

        target = mempcpy(target, part.iov_base, part.iov_len);
        length -= part.iov_len;
    }
}

/* As seal_packet() without encryption, for a packet that is `head` followed by the `length` bytes
 * at `cursor`, which moves past them. */
void seal_gathered(const struct seal_key *key, const struct wire_header *header, uint8_t *head,
                   size_t head_size, struct seal_cursor *cursor, size_t length);

/* Checks a packet and decrypts it in place. After false its bytes mean nothing. */
bool seal_open(const struct seal_key *key, const struct wire_header *header, uint8_t *packet,
               size_t size);

#endif
