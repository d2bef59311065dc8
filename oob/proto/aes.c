#include "oob/proto/aes.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

#include <intel-ipsec-mb.h>
#include <sodium.h>

#if IMB_VERSION_NUM >> 16 == 1
#define LIBRARY "libIPSec_MB.so.1"
#else
#define LIBRARY "libIPSec_MB.so.2"
#endif

#define CACHED_CONNECTIONS 32
#define HEADER_SIZE (WIRE_SHORT_SIZE - WIRE_TAG_SIZE)

struct aes_key {
    _Alignas(64) struct gcm_key_data expanded;
};

struct aes_keys {
    struct {
        uint64_t serial; /* 0 if the place is empty */
        uint64_t generation;
    } names[2 * CACHED_CONNECTIONS];
    struct aes_key keys[2 * CACHED_CONNECTIONS];
};

/* The library's table of functions for this processor, or NULL. The calls made through it keep no
 * state there, so all endpoints share it. */
static IMB_MGR *engine;

static void load(void)
{
    if (!__builtin_cpu_supports("aes") || !__builtin_cpu_supports("pclmul"))
        return;

    void *library = dlopen(LIBRARY, RTLD_LAZY);
    if (!library)
        return;

    __typeof__(alloc_mb_mgr) *allocate;
    __typeof__(init_mb_mgr_auto) *initialise;
    *(void **)&allocate = dlsym(library, "alloc_mb_mgr");
    *(void **)&initialise = dlsym(library, "init_mb_mgr_auto");
    engine = allocate && initialise ? allocate(0) : NULL;
    if (engine)
        initialise(engine, NULL);
}

struct aes_keys *aes_keys_new(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, load);
    struct aes_keys *keys = engine ? aligned_alloc(_Alignof(struct aes_keys), sizeof *keys) : NULL;
    if (keys)
        memset(keys->names, 0, sizeof keys->names);
    return keys;
}

static size_t place_of(uint64_t serial, bool sends)
{
    return serial % CACHED_CONNECTIONS * 2 + sends;
}

__attribute__((noinline)) static void expand(struct aes_key *key, const struct seal_key *packet_key,
                                             uint64_t generation)
{
    uint8_t input[8 + 8] = "oob1 aes";
    uint8_t bytes[IMB_KEY_128_BYTES];

    bytes_put(input + 8, generation, 8);
    crypto_generichash(bytes, sizeof bytes, input, sizeof input, packet_key->bytes, SEAL_KEY_SIZE);
    IMB_AES128_GCM_PRE(engine, bytes, &key->expanded);
    sodium_memzero(bytes, sizeof bytes);
}

const struct aes_key *aes_key_for(struct aes_keys *keys, struct aes_user user, uint64_t number)
{
    size_t place = place_of(user.serial, user.sends);
    uint64_t generation = number / AES_PACKETS_A_KEY;

    if (keys->names[place].serial != user.serial || keys->names[place].generation != generation) {
        keys->names[place].serial = user.serial;
        keys->names[place].generation = generation;
        expand(&keys->keys[place], user.packet_key, generation);
    }
    return &keys->keys[place];
}

void aes_forget(struct aes_keys *keys, uint64_t serial)
{
    for (size_t place = place_of(serial, false); place <= place_of(serial, true); place++) {
        if (keys->names[place].serial == serial) {
            keys->names[place].serial = 0;
            sodium_memzero(&keys->keys[place], sizeof keys->keys[place]);
        }
    }
}

__attribute__((noinline)) static void authenticate_pieces(const struct aes_key *key,
                                                          const uint8_t *nonce, uint8_t *head,
                                                          size_t head_size,
                                                          struct seal_cursor *cursor, size_t length)
{
    struct gcm_context_data state;

    IMB_AES128_GMAC_INIT(engine, &key->expanded, &state, nonce, SEAL_NONCE_SIZE);
    IMB_AES128_GMAC_UPDATE(engine, &key->expanded, &state, head + WIRE_TAG_SIZE,
                           head_size - WIRE_TAG_SIZE);
    while (length > 0) {
        struct iovec part = seal_cursor_take(cursor, length);

        IMB_AES128_GMAC_UPDATE(engine, &key->expanded, &state, part.iov_base, part.iov_len);
        length -= part.iov_len;
    }
    IMB_AES128_GMAC_FINALIZE(engine, &key->expanded, &state, head, WIRE_TAG_SIZE);
}

__attribute__((noinline)) static void encrypt_pieces(const struct aes_key *key,
                                                     const uint8_t *nonce, uint8_t *head,
                                                     size_t head_size, struct seal_cursor *cursor,
                                                     size_t length)
{
    struct gcm_context_data state;
    uint8_t *frames = head + WIRE_SHORT_SIZE;

    IMB_AES128_GCM_INIT(engine, &key->expanded, &state, nonce, head + WIRE_TAG_SIZE, HEADER_SIZE);
    IMB_AES128_GCM_ENC_UPDATE(engine, &key->expanded, &state, frames, frames,
                              head_size - WIRE_SHORT_SIZE);
    for (uint8_t *place = head + head_size; length > 0;) {
        struct iovec part = seal_cursor_take(cursor, length);

        IMB_AES128_GCM_ENC_UPDATE(engine, &key->expanded, &state, place, part.iov_base,
                                  part.iov_len);
        place += part.iov_len;
        length -= part.iov_len;
    }
    IMB_AES128_GCM_ENC_FINALIZE(engine, &key->expanded, &state, head, WIRE_TAG_SIZE);
}

void aes_seal(const struct aes_key *key, const struct wire_header *header, uint8_t *head,
              size_t head_size, struct seal_cursor *cursor, size_t length)
{
    struct gcm_context_data state;
    uint8_t nonce[SEAL_NONCE_SIZE];
    uint8_t *frames = head + WIRE_SHORT_SIZE;

    wire_write_header(head, header);
    seal_make_nonce(nonce, header->number);
    if (!header->encrypted)
        authenticate_pieces(key, nonce, head, head_size, cursor, length);
    else if (length > 0)
        encrypt_pieces(key, nonce, head, head_size, cursor, length);
    else
        IMB_AES128_GCM_ENC(engine, &key->expanded, &state, frames, frames,
                           head_size - WIRE_SHORT_SIZE, nonce, head + WIRE_TAG_SIZE, HEADER_SIZE,
                           head, WIRE_TAG_SIZE);
}

bool aes_open(const struct aes_key *key, const struct wire_header *header, uint8_t *packet,
              size_t size)
{
    size_t clear = header->encrypted ? WIRE_SHORT_SIZE : size;
    struct gcm_context_data state;
    uint8_t nonce[SEAL_NONCE_SIZE];
    uint8_t tag[WIRE_TAG_SIZE];

    seal_make_nonce(nonce, header->number);
    IMB_AES128_GCM_DEC(engine, &key->expanded, &state, packet + clear, packet + clear, size - clear,
                       nonce, packet + WIRE_TAG_SIZE, clear - WIRE_TAG_SIZE, tag, sizeof tag);
    return crypto_verify_16(tag, packet) == 0;
}

bool aes_open_into(const struct aes_key *key, const struct wire_header *header, uint8_t *packet,
                   size_t size, struct aes_target *target)
{
    uint8_t *frames = packet + WIRE_SHORT_SIZE;
    uint8_t *rest = frames + WIRE_STREAM_HEAD_SIZE;
    struct gcm_context_data state;
    uint8_t nonce[SEAL_NONCE_SIZE];
    uint8_t tag[WIRE_TAG_SIZE];

    seal_make_nonce(nonce, header->number);
    IMB_AES128_GCM_INIT(engine, &key->expanded, &state, nonce, packet + WIRE_TAG_SIZE, HEADER_SIZE);
    IMB_AES128_GCM_DEC_UPDATE(engine, &key->expanded, &state, frames, frames,
                              WIRE_STREAM_HEAD_SIZE);

    /* These bytes are not authentic yet, but they hold nothing of a message, and choose only where
     * the rest is written. */
    if (memcmp(frames, target->stream_head, WIRE_STREAM_HEAD_SIZE) != 0)
        target->data = NULL;
    IMB_AES128_GCM_DEC_UPDATE(engine, &key->expanded, &state, target->data ? target->data : rest,
                              rest, (size_t)(packet + size - rest));
    IMB_AES128_GCM_DEC_FINALIZE(engine, &key->expanded, &state, tag, sizeof tag);
    return crypto_verify_16(tag, packet) == 0;
}
