/* The socket over which one rank talks to the PMI-1 server. */
#ifndef RUNTIME_WIREUP_PMI1_SOCKET_H
#define RUNTIME_WIREUP_PMI1_SOCKET_H

#include <stdint.h>

#include <ev.h>

#include "runtime/wireup/pmi1/server.h"

struct pmi1_socket;

/* Gives the rank's end as `rank_end`, close-on-exec. NULL with errno. */
struct pmi1_socket *pmi1_socket_open(struct ev_loop *loop, struct pmi1_server *server,
                                     uint32_t rank, int *rank_end);

/* For a rank that has ended: serves what it wrote last, and closes the socket. */
void pmi1_socket_drain(struct pmi1_socket *socket);

/* The server may still reply to a closed socket, so free this only with it. Accepts NULL. */
void pmi1_socket_free(struct pmi1_socket *socket);

#endif
