/* A simulated cluster in one process, with the real tree code on every host.
 *
 * The transport is modelled, not run. A frame takes its turn on the sender's port, crosses the
 * network, and takes its turn at the receiver. Each packet of it may be lost, which costs the
 * packet again and a retransmission timeout, and holds up the connection's later frames. */
#ifndef TESTS_SIM_TREE_CLUSTER_H
#define TESTS_SIM_TREE_CLUSTER_H

#include <stdbool.h>
#include <stdint.h>

#include "runtime/overlay/transport.h"

struct cluster_model {
    double latency_s; /* one way */
    double bytes_per_second;
    double loss; /* of packets, from 0 to 1 */
    double retransmit_s;
    double frame_s; /* of the receiver's processor */
    double spawn_s; /* of the parent's processor, for each launch */
    double login_s; /* from a launch to the daemon's hello */
    int window;     /* launches under way at once, a node */
};

/* 10 Gbit/s with 0.1% loss, and ssh logins of 0.2 s. */
extern const struct cluster_model cluster_usual_model;

struct cluster_settings {
    int hosts;
    int fanout;
    bool root_starts_all;
    unsigned refusal_percent; /* of sends that must wait for tree_writable() */
    uint64_t seed;
    const struct cluster_model *model;
};

struct host_link {
    double last_arrival_s[2]; /* upwards and downwards */
    bool closed;
};

/* The root or a daemon. */
struct sim_host {
    struct cluster *cluster;
    int number;
    struct tree *tree;
    void *user; /* the test's */

    bool fails_to_start; /* set before the cluster runs */
    bool joined;
    bool dead; /* killed, or orphaned */
    int launches;
    int losses_named; /* times that the root was told of this host's loss */
    long frames_sent;
    long frames_received;
    long bytes_sent;

    int starter;
    int launched;
    double *launch_times_s; /* of the last `window` launches */
    double port_free_s;
    double processor_free_s;
    struct host_link links[2]; /* to the root, and to a parent that is not the root */
};

struct cluster {
    struct cluster_settings settings;
    double now_s;
    double complete_s; /* when the root heard that all had joined or were lost, or 0 */

    /* Called before a daemon has its first message, to set its handlers. */
    void (*prepare)(struct sim_host *host);
    void *user;

    uint64_t random;
    struct sim_host *hosts;
    struct sim_event *events; /* a heap */
    size_t event_count;
    size_t event_capacity;
    uint64_t events_made;
};

/* The root is founded and its first launches are under way. */
struct cluster *cluster_new(const struct cluster_settings *settings,
                            void (*prepare)(struct sim_host *host), void *user);
void cluster_free(struct cluster *cluster);

/* Also takes CHANNEL_ROOT. */
struct sim_host *cluster_host(const struct cluster *cluster, int number);
struct tree *cluster_root(const struct cluster *cluster);

/* How its neighbours know a host. */
tree_peer cluster_peer(int number);

/* One event, or false if there is none; and all of them. */
bool cluster_step(struct cluster *cluster);
void cluster_run(struct cluster *cluster);

/* Its launcher's exit and its children's lifelines tell the rest. */
void cluster_kill(struct cluster *cluster, int number);

#endif
