#include "tests/sim/transport/nonces.h"

#include <stdlib.h>

#include "tests/sim/transport/heap.h"
#include "tests/sim/transport/world.h"

#define uthash_malloc(size) heap_own(size)
#include <uthash.h>

__typeof__(seal_packet) __real_seal_packet, __wrap_seal_packet;
__typeof__(seal_gathered) __real_seal_gathered, __wrap_seal_gathered;
__typeof__(aes_seal) __real_aes_seal, __wrap_aes_seal;
__typeof__(aes_keys_new) __real_aes_keys_new, __wrap_aes_keys_new;

#define AES_PACKETS_MAX ((uint64_t)1 << 23)

struct use {
    struct seal_key key;
    uint64_t first, latest;
    UT_hash_handle hh;
};

static struct use *uses;
static size_t aes_endpoints = SIZE_MAX;
static uint64_t aes_delay_ns;

/* Returns how many numbers the key has spanned. */
static uint64_t note(const struct seal_key *key, uint64_t nonce)
{
    struct use *use;

    HASH_FIND(hh, uses, key, sizeof *key, use);
    CHECK(!use || nonce > use->latest);
    if (!use) {
        use = heap_own(sizeof *use);
        use->key = *key;
        use->first = nonce;
        HASH_ADD(hh, uses, key, sizeof *key, use);
    }
    use->latest = nonce;
    return nonce - use->first;
}

void __wrap_seal_packet(const struct seal_key *key, const struct wire_header *header,
                        uint8_t *packet, size_t size)
{
    note(key, header->number);
    __real_seal_packet(key, header, packet, size);
}

void __wrap_seal_gathered(const struct seal_key *key, const struct wire_header *header,
                          uint8_t *head, size_t head_size, struct seal_cursor *cursor,
                          size_t length)
{
    note(key, header->number);
    __real_seal_gathered(key, header, head, head_size, cursor, length);
}

/* An expanded key starts with the key itself. */
void __wrap_aes_seal(const struct aes_key *key, const struct wire_header *header, uint8_t *head,
                     size_t head_size, struct seal_cursor *cursor, size_t length)
{
    CHECK(note((const struct seal_key *)key, header->number) < AES_PACKETS_MAX);
    world.now += aes_delay_ns;
    __real_aes_seal(key, header, head, head_size, cursor, length);
}

struct aes_keys *__wrap_aes_keys_new(void)
{
    if (aes_endpoints == 0)
        return NULL;
    aes_endpoints--;
    return __real_aes_keys_new();
}

void nonces_limit_aes(size_t endpoints)
{
    aes_endpoints = endpoints;
}

void nonces_slow_aes(uint64_t delay_ns)
{
    aes_delay_ns = delay_ns;
}

void nonces_forget(void)
{
    struct use *use = uses;

    aes_endpoints = SIZE_MAX;
    aes_delay_ns = 0;
    HASH_CLEAR(hh, uses);
    while (use) {
        struct use *next = use->hh.next;

        free(use);
        use = next;
    }
}
