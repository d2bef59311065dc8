/* Gets the job's key to daemons whose standard input others can read, as srun's is plain TCP.
 *
 * That input holds only the public key and the address of a key server, a second liboob endpoint of
 * the root's. A daemon makes a key pair, claims its node's place by writing the public key to its
 * standard error, and sends the same key to the server. The server answers only keys that were so
 * claimed, with the job's key encrypted under the result of libsodium's key exchange. Whoever
 * merely listens to srun can neither make a claim nor read an answer. */
#ifndef RUNTIME_BOOTSTRAP_KEY_EXCHANGE_H
#define RUNTIME_BOOTSTRAP_KEY_EXCHANGE_H

#include <stdbool.h>

#include <ev.h>
#include <oob.h>

#include "runtime/bootstrap/bootstrap_info.h"

struct key_server;

/* `info` is borrowed, and has the job's key and the endpoint's options. NULL on failure. */
struct key_server *key_server_open(struct ev_loop *loop, const struct bootstrap_info *info,
                                   oob_error **error);

/* Puts the server's public key and address in place of the job's key. */
void key_server_describe(const struct key_server *server, struct bootstrap_info *info);

/* Lets the holder of this key pair have the job's key. */
void key_server_trust(struct key_server *server, const unsigned char public_key[PUBLIC_KEY_SIZE]);

/* Accepts NULL. */
void key_server_close(struct key_server *server);

/* For a daemon: if `info` names a key server, waits to get the job's key from there. On failure it
 * has written a note, unless the lifeline ended. */
bool key_exchange_fetch(struct bootstrap_info *info);

#endif
