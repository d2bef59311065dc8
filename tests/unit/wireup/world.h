/* A job on a simulated cluster, with the real fence, name service and PMI-1 server on every host.
 * The caller plays the ranks, over real sockets. */
#ifndef TESTS_UNIT_WIREUP_WORLD_H
#define TESTS_UNIT_WIREUP_WORLD_H

#include <stddef.h>
#include <stdint.h>

#include "runtime/wireup/pmi1/socket.h"
#include "runtime/wireup/root.h"
#include "tests/sim/tree/cluster.h"

#define WORLD_HOSTS_MAX 26
#define WORLD_RANKS_MAX 128
#define WORLD_SPARE_SLOTS 5

struct world {
    struct plan plan;
    struct ev_loop *loop;
    struct cluster *cluster;
    struct wireup_instance *instance;
    struct wireup_root *root;
    struct pmi_job *jobs[WORLD_HOSTS_MAX];
    struct pmi1_server *servers[WORLD_HOSTS_MAX];
    struct pmi1_socket *sockets[WORLD_RANKS_MAX];
    int rank_ends[WORLD_RANKS_MAX];

    int status; /* of the first failure, or 0 */
    char *failure;
    char *notice; /* the last */
    int notices;
    int times_wired;
    struct wireup_spawn *spawn; /* the first that is unanswered; later ones fail */
};

/* `layout` has a letter for each rank's host, as "aabca". New hosts come in the alphabet's order.
 */
struct world *world_new(const char *layout, int fanout, uint64_t seed);
struct world *world_new_tolerant(const char *layout, int fanout, uint64_t seed);
void world_free(struct world *world);

struct pmi_job *world_job(const struct world *world, uint32_t rank);

/* Writes as the rank, and lets its daemon read. What the daemon no longer takes is dropped. */
void world_write(struct world *world, uint32_t rank, const void *bytes, size_t size);

/* Runs until nothing more happens, with enough time for waiting ranks to be announced. */
void world_settle(struct world *world);

/* The replies since the last call. They live until the next. */
const char *world_read(struct world *world, uint32_t rank);

void world_exit(struct world *world, uint32_t rank);

#endif
