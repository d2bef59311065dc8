/* AES-128-GCM for the packets of busy connections, from the library ipsec-mb.
 *
 * The library takes a millisecond to load, which a short job never earns back, so it is loaded at
 * the first aes_keys_new(). An expanded key takes a kilobyte, but is quickly made again. So an
 * endpoint keeps a few in a cache, and its connections keep none. */
#ifndef OOB_PROTO_AES_H
#define OOB_PROTO_AES_H

#include "oob/proto/seal.h"

/* A key seals this many packet numbers: half of what RFC 9001 section 6.6 allows. */
#define AES_PACKETS_A_KEY ((uint64_t)1 << 22)

struct aes_keys;
struct aes_key;

/* One direction of one connection. */
struct aes_user {
    const struct seal_key *packet_key;
    uint64_t serial; /* of the connection */
    bool sends;
};

/* An empty cache, for free() once all is forgotten. NULL if the processor lacks AES, if the library
 * is missing, or without memory. */
struct aes_keys *aes_keys_new(void);

/* The key for a packet number. It is valid until the next call. */
const struct aes_key *aes_key_for(struct aes_keys *keys, struct aes_user user, uint64_t number);

/* Wipes a connection's keys. */
void aes_forget(struct aes_keys *keys, uint64_t serial);

/* Writes the header and the tag of a packet that is the `head_size` bytes at `head`, followed by
 * the `length` bytes at `cursor`, which moves past them. If the packet is encrypted, their
 * ciphertext is written after the head; otherwise they stay where they are. */
void aes_seal(const struct aes_key *key, const struct wire_header *header, uint8_t *head,
              size_t head_size, struct seal_cursor *cursor, size_t length);

/* Checks a packet and decrypts it in place. After false its bytes mean nothing. */
bool aes_open(const struct aes_key *key, const struct wire_header *header, uint8_t *packet,
              size_t size);

/* Where the data of an encrypted packet should go, if it starts with just this STREAM frame. */
struct aes_target {
    uint8_t stream_head[WIRE_STREAM_HEAD_SIZE];
    uint8_t *data; /* set to NULL if it does not */
};

/* As aes_open(), for an encrypted packet that is long enough for that frame. */
bool aes_open_into(const struct aes_key *key, const struct wire_header *header, uint8_t *packet,
                   size_t size, struct aes_target *target);

#endif
