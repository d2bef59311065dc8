/* Random traffic on one channel of a simulated cluster, and the books that say whether it was
 * delivered as channel.h promises. A broken promise fails the running test. */
#ifndef TESTS_SIM_TREE_TRAFFIC_H
#define TESTS_SIM_TREE_TRAFFIC_H

#include "tests/sim/tree/cluster.h"

#define TRAFFIC_HOSTS_MAX 24

struct traffic;

/* Opens a channel on some of the hosts, in a random order. `large_percent` of the messages take
 * several pieces. The daemons' trees must have had traffic_prepare(). */
struct traffic *traffic_open(struct cluster *cluster, uint64_t *random, unsigned large_percent);
void traffic_prepare(struct sim_host *host);

/* One end sends, gives to a gather, or holds or frees a lane. Rarely the root closes the channel,
 * at once or from its next handler. */
void traffic_act(struct traffic *traffic);

/* Frees every lane and gives every part that is missing. */
void traffic_wind_up(struct traffic *traffic);

/* When the cluster has come to rest: checks that all arrived between the ends that live. */
void traffic_check(const struct traffic *traffic);

void traffic_free(struct traffic *traffic);

#endif
