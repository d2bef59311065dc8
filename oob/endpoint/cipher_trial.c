#include "oob/endpoint/cipher_trial.h"

#include <sodium.h>

#include "oob/endpoint/poller.h"
#include "oob/proto/time.h"

#define PACKET_BYTES 4096
#define ROUNDS 6          /* the quickest counts, since the others may have been interrupted */
#define SERIAL UINT64_MAX /* no connection's */

/* With Poly1305 if `aes` is NULL. */
static uint64_t time_tag(const struct seal_key *key, const struct aes_key *aes, uint64_t number)
{
    static uint8_t data[PACKET_BYTES];
    const struct iovec piece = {data, sizeof data};
    const struct wire_header header = {.kind = aes ? WIRE_SHORT_AES : WIRE_SHORT, .number = number};
    struct seal_cursor cursor = {&piece, 0};
    uint8_t head[WIRE_SHORT_SIZE];
    uint64_t start = poller_now();

    if (aes)
        aes_seal(aes, &header, head, sizeof head, &cursor, sizeof data);
    else
        seal_gathered(key, &header, head, sizeof head, &cursor, sizeof data);
    return poller_now() - start;
}

bool cipher_trial_favours_poly1305(struct aes_keys *keys)
{
    uint64_t poly1305_ns = NEVER;
    uint64_t gcm_ns = NEVER;
    struct seal_key key;

    randombytes_buf(&key, sizeof key);
    const struct aes_key *aes = aes_key_for(keys, (struct aes_user){&key, SERIAL, true}, 0);
    for (uint64_t round = 0; round < ROUNDS; round++) {
        poly1305_ns = earlier(poly1305_ns, time_tag(&key, NULL, round));
        gcm_ns = earlier(gcm_ns, time_tag(&key, aes, round));
    }
    aes_forget(keys, SERIAL);
    return poly1305_ns < gcm_ns;
}
