/* Checks every packet that is sealed in a program linked with NONCE_WRAPS: no nonce may come twice
 * under one key, and no AES key may outlast RFC 9001's limit. */
#ifndef TESTS_SIM_TRANSPORT_NONCES_H
#define TESTS_SIM_TRANSPORT_NONCES_H

#include <stddef.h>
#include <stdint.h>

/* Lets only this many more endpoints load AES, until nonces_forget(). */
void nonces_limit_aes(size_t endpoints);

/* Makes sealing a packet with AES take time, until nonces_forget(). */
void nonces_slow_aes(uint64_t delay_ns);

void nonces_forget(void);

#endif
