/* The PMI-1 server, for MPICH and its relatives: lines in, lines out, and no I/O.
 *
 * It speaks the wire protocol of Flux RFC 13, and the barriers over groups of ranks that MPICH
 * added as version 1.2. */
#ifndef RUNTIME_WIREUP_PMI1_SERVER_H
#define RUNTIME_WIREUP_PMI1_SERVER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "runtime/wireup/pmi_job.h"

struct pmi1_server;
struct pmi1_client;

/* Returns the path of a file with the host's topology, for free(); or NULL. */
typedef char *pmi1_topology_writer(const struct pmi_job *job);

/* `write_topology` may be NULL. */
struct pmi1_server *pmi1_server_new(struct pmi_job *job, pmi1_topology_writer *write_topology);
void pmi1_server_free(struct pmi1_server *server);

/* Whether a rank that behaves like MPICH is between MPI_Init and MPI_Finalize. */
bool pmi1_server_has_mpich(const struct pmi1_server *server);

/* Call when a rank has left: if it was excused, barriers may now be complete. */
void pmi1_server_review(struct pmi1_server *server);

/* Takes a whole line with its newline. It must not call back into the server. */
typedef void pmi1_reply(void *context, const char *line, size_t size);

/* The conversation with one of this host's ranks. It lives as long as the server. */
struct pmi1_client *pmi1_client_open(struct pmi1_server *server, uint32_t rank, pmi1_reply *send,
                                     void *context);

/* Serves a line as pmi1_request_parse() takes it. If it makes no sense, the job is failed and the
 * result is false. */
bool pmi1_client_serve(struct pmi1_client *client, char *line, size_t length);

/* Fails the job for bytes that cannot be a request. */
void pmi1_client_reject(struct pmi1_client *client, const char *bytes, size_t size);

/* While a reply is due from another host, further requests should wait, to keep replies in order.
 */
bool pmi1_client_is_busy(const struct pmi1_client *client);

#endif
