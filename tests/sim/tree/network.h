/* The connections of a simulated cluster, which behave as liboob's do. Only cluster.c uses this.
 *
 * A frame takes its turn on the sender's port, crosses the network, and takes its turn at the
 * receiver. Each packet of it may be lost, which costs the packet again and a retransmission
 * timeout, and holds up the connection's later frames. The notice that a connection is closed may
 * overtake frames, or be lost. */
#ifndef TESTS_SIM_TREE_NETWORK_H
#define TESTS_SIM_TREE_NETWORK_H

#include "tests/sim/tree/cluster.h"

/* As tree_transport has them, for a struct sim_host. */
bool network_send(void *context, tree_peer peer, const struct tree_frame *frame);
tree_peer network_connect(void *context, const char *address);
void network_watch(void *context, tree_peer peer, enum tree_watch watch);
void network_disconnect(void *context, tree_peer peer);

void network_disconnect_all(struct sim_host *host);

/* After a host has died, or has been paused or cut off or come back. */
void network_review(struct cluster *cluster);

/* When something from one host can reach another again: in the past if it can now. */
double network_blocked_until(const struct cluster *cluster, int from, int to);

bool network_is_stale(const struct cluster *cluster, const struct sim_event *event);
void network_happen(struct cluster *cluster, const struct sim_event *event);

void network_clear(struct cluster *cluster);

#endif
