/* Checks every packet that is sealed in a program linked with NONCE_WRAPS: no nonce may come twice
 * under one key. */
#ifndef TESTS_SIM_TRANSPORT_NONCES_H
#define TESTS_SIM_TRANSPORT_NONCES_H

void nonces_forget(void);

#endif
