#include "runtime/copy/wire.h"

#include <assert.h>
#include <endian.h>
#include <string.h>

#include <sodium.h>

/* The place is the nonce. */
struct __attribute__((packed)) nonce {
    uint32_t entry;
    uint64_t offset;
};

static_assert(sizeof(struct nonce) == SEAL_PLACE_BYTES, "a place");
static_assert(SEAL_PLACE_BYTES == crypto_aead_chacha20poly1305_ietf_NPUBBYTES, "is a nonce");
static_assert(SEAL_OVERHEAD_BYTES - SEAL_PLACE_BYTES == crypto_aead_chacha20poly1305_ietf_ABYTES,
              "and the rest a tag");
static_assert(COPY_KEY_SIZE == crypto_aead_chacha20poly1305_ietf_KEYBYTES, "of this cipher");

void copy_seal(void *sealed, const void *bytes, size_t size, struct seal_place place,
               const unsigned char key[COPY_KEY_SIZE])
{
    struct nonce nonce = {htobe32(place.entry), htobe64(place.offset)};

    memcpy(sealed, &nonce, sizeof nonce);
    crypto_aead_chacha20poly1305_ietf_encrypt((unsigned char *)sealed + sizeof nonce, NULL, bytes,
                                              size, NULL, 0, NULL, sealed, key);
}

struct seal_place copy_sealed_place(const void *sealed)
{
    struct nonce nonce;

    memcpy(&nonce, sealed, sizeof nonce);
    return (struct seal_place){be32toh(nonce.entry), be64toh(nonce.offset)};
}

bool copy_unseal(void *bytes, const void *sealed, size_t size,
                 const unsigned char key[COPY_KEY_SIZE])
{
    return size >= SEAL_OVERHEAD_BYTES &&
           crypto_aead_chacha20poly1305_ietf_decrypt(
               bytes, NULL, NULL, (const unsigned char *)sealed + SEAL_PLACE_BYTES,
               size - SEAL_PLACE_BYTES, NULL, 0, sealed, key) == 0;
}
