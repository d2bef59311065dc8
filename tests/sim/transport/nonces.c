#include "tests/sim/transport/nonces.h"

#include <stdlib.h>

#include "tests/sim/transport/heap.h"
#include "tests/sim/transport/world.h"

#define uthash_malloc(size) heap_own(size)
#include <uthash.h>

__typeof__(seal_packet) __real_seal_packet, __wrap_seal_packet;
__typeof__(seal_gathered) __real_seal_gathered, __wrap_seal_gathered;

struct use {
    struct seal_key key;
    uint64_t latest;
    UT_hash_handle hh;
};

static struct use *uses;

static void note(const struct seal_key *key, uint64_t nonce)
{
    struct use *use;

    HASH_FIND(hh, uses, key, sizeof *key, use);
    CHECK(!use || nonce > use->latest);
    if (!use) {
        use = heap_own(sizeof *use);
        use->key = *key;
        HASH_ADD(hh, uses, key, sizeof *key, use);
    }
    use->latest = nonce;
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

void nonces_forget(void)
{
    struct use *use = uses;

    HASH_CLEAR(hh, uses);
    while (use) {
        struct use *next = use->hh.next;

        free(use);
        use = next;
    }
}
