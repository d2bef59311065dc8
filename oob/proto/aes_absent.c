/* aes.h on processors that ipsec-mb does not serve. There is never a cache, and so never a key. */
#include "oob/proto/aes.h"

#include <stdlib.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters)

struct aes_keys *aes_keys_new(void)
{
    return NULL;
}

const struct aes_key *aes_key_for(struct aes_keys *keys, struct aes_user user, uint64_t number)
{
    abort();
}

void aes_forget(struct aes_keys *keys, uint64_t serial)
{
    abort();
}

void aes_seal(const struct aes_key *key, const struct wire_header *header, uint8_t *head,
              size_t head_size, struct seal_cursor *cursor, size_t length)
{
    abort();
}

bool aes_open(const struct aes_key *key, const struct wire_header *header, uint8_t *packet,
              size_t size)
{
    abort();
}

bool aes_open_into(const struct aes_key *key, const struct wire_header *header, uint8_t *packet,
                   size_t size, struct aes_target *target)
{
    abort();
}

// NOLINTEND(misc-unused-parameters)
