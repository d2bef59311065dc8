/* Authenticates, and on request encrypts, packets with libsodium's ChaCha20-Poly1305 (RFC 8439).
 * The packet's number is the nonce, so no two packets may have one number under one key. */
#ifndef OOB_PROTO_SEAL_H
#define OOB_PROTO_SEAL_H

#include <sys/uio.h>

#include "oob/proto/wire.h"

#define SEAL_KEY_SIZE 32

struct seal_key {
    uint8_t bytes[SEAL_KEY_SIZE];
};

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

/* As seal_packet() without encryption, for a packet that is `head` followed by the `length` bytes
 * at `cursor`, which moves past them. */
void seal_gathered(const struct seal_key *key, const struct wire_header *header, uint8_t *head,
                   size_t head_size, struct seal_cursor *cursor, size_t length);

/* Checks a packet and decrypts it in place. After false its bytes mean nothing. */
bool seal_open(const struct seal_key *key, const struct wire_header *header, uint8_t *packet,
               size_t size);

#endif
