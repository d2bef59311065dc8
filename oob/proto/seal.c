#include "oob/proto/seal.h"

#include <sodium.h>

#define MAC_BLOCK_SIZE 16

/* How much of a packet, from its start, is not encrypted. */
static size_t clear_size(const struct wire_header *header, size_t size)
{
    return header->encrypted ? wire_header_size(header->kind) : size;
}

void seal_derive(struct seal_key *key, const struct seal_key *job_key, uint64_t sender,
                 uint64_t receiver, const uint8_t salt[WIRE_SALT_SIZE])
{
    uint8_t input[8 + 8 + 8 + WIRE_SALT_SIZE] = "oob1 key";

    memcpy(bytes_put(bytes_put(input + 8, sender, 8), receiver, 8), salt, WIRE_SALT_SIZE);
    crypto_generichash(key->bytes, SEAL_KEY_SIZE, input, sizeof input, job_key->bytes,
                       SEAL_KEY_SIZE);
}

void seal_packet(const struct seal_key *key, const struct wire_header *header, uint8_t *packet,
                 size_t size)
{
    size_t clear = clear_size(header, size);
    uint8_t nonce[SEAL_NONCE_SIZE];

    wire_write_header(packet, header);
    seal_make_nonce(nonce, header->number);
    crypto_aead_chacha20poly1305_ietf_encrypt_detached(
        packet + clear, packet, NULL, packet + clear, size - clear, packet + WIRE_TAG_SIZE,
        clear - WIRE_TAG_SIZE, NULL, nonce, key->bytes);
}

/* libsodium's AEAD call wants its associated data in one piece, which would cost the copy that
 * this path exists to avoid. So its ChaCha20 and Poly1305 get the input of RFC 8439 section 2.8
 * piece by piece. The receiver checks the result with the AEAD call itself. */
void seal_gathered(const struct seal_key *key, const struct wire_header *header, uint8_t *head,
                   size_t head_size, struct seal_cursor *cursor, size_t length)
{
    size_t total = head_size - WIRE_TAG_SIZE + length;
    uint8_t nonce[SEAL_NONCE_SIZE];
    uint8_t once[64];
    crypto_onetimeauth_poly1305_state state;

    wire_write_header(head, header);
    seal_make_nonce(nonce, header->number);
    crypto_stream_chacha20_ietf(once, sizeof once, nonce, key->bytes);
    crypto_onetimeauth_poly1305_init(&state, once);
    sodium_memzero(once, sizeof once);

    crypto_onetimeauth_poly1305_update(&state, head + WIRE_TAG_SIZE, head_size - WIRE_TAG_SIZE);
    while (length > 0) {
        struct iovec part = seal_cursor_take(cursor, length);

        crypto_onetimeauth_poly1305_update(&state, part.iov_base, part.iov_len);
        length -= part.iov_len;
    }

    uint8_t ending[2 * MAC_BLOCK_SIZE] = {0};
    size_t padding = -total % MAC_BLOCK_SIZE;
    bytes_put(ending + padding, total, 8);
    crypto_onetimeauth_poly1305_update(&state, ending, padding + MAC_BLOCK_SIZE);
    crypto_onetimeauth_poly1305_final(&state, head);
}

bool seal_open(const struct seal_key *key, const struct wire_header *header, uint8_t *packet,
               size_t size)
{
    size_t clear = clear_size(header, size);
    uint8_t nonce[SEAL_NONCE_SIZE];

    /* Without an output, libsodium verifies and skips the cipher. */
    seal_make_nonce(nonce, header->number);
    return crypto_aead_chacha20poly1305_ietf_decrypt_detached(
               header->encrypted ? packet + clear : NULL, NULL, packet + clear, size - clear,
               packet, packet + WIRE_TAG_SIZE, clear - WIRE_TAG_SIZE, nonce, key->bytes) == 0;
}
