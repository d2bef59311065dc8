/* Times the two ways to authenticate a packet that is sent in place.
 *
 * GCM's tag needs a fast carry-less multiplication. Where that is slow, as under emulation,
 * Poly1305 takes half the time, though AES is still the faster way to encrypt. */
#ifndef OOB_ENDPOINT_CIPHER_TRIAL_H
#define OOB_ENDPOINT_CIPHER_TRIAL_H

#include "oob/proto/aes.h"

/* Takes as long as sealing a dozen packets. */
bool cipher_trial_favours_poly1305(struct aes_keys *keys);

#endif
