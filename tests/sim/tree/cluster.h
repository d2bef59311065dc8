/* A simulated cluster in one process, with the real tree code on every host. The network and the
 * processes are modelled, not run, and can be made to fail. */
#ifndef TESTS_SIM_TREE_CLUSTER_H
#define TESTS_SIM_TREE_CLUSTER_H

#include <stdbool.h>
#include <stdint.h>

#include "runtime/overlay/transport.h"
#include "tests/sim/tree/events.h"

#define CLUSTER_PEER_TIMEOUT_S 30.0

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
    int spare_hosts; /* for cluster_add_host() */
    int fanout;
    bool root_starts_all;
    bool tolerant;
    unsigned refusal_percent;     /* of sends that must wait for tree_writable() */
    unsigned lost_notice_percent; /* of closed connections that the other end is not told of */
    uint64_t seed;
    const struct cluster_model *model;
};

/* The root or a daemon. */
struct sim_host {
    struct cluster *cluster;
    int number;
    struct tree *tree;
    void *user; /* the test's */

    /* Set before the host starts. */
    bool fails_to_start;
    bool kept; /* by the node that launches it */

    bool joined;
    bool released;
    bool dead; /* killed, or released */
    double died_s;
    int launches;
    int launches_when_joined;
    int joins_named;
    int losses_named; /* times that the root was told of this host's loss */
    enum loss_reason loss_reason;
    long frames_sent;
    long frames_received;
    long bytes_sent;

    int spawner;
    bool awaited; /* by its spawner */
    bool has_ssh;
    int launched;
    double *launch_times_s; /* of the last `window` launches */
    double port_free_s;
    double processor_free_s;
    double paused_until_s;
    double isolated_until_s;
};

struct cluster {
    struct cluster_settings settings;
    int host_count;
    double now_s;
    double complete_s; /* when the root heard that all had joined or were lost, or 0 */

    /* Called before a daemon has its first message, to set its handlers. */
    void (*prepare)(struct sim_host *host);
    void (*alarm)(struct cluster *cluster); /* for cluster_set_alarm() */
    void *user;

    uint64_t random;
    struct sim_host *hosts;
    struct sim_end *ends;
    struct sim_events events;
    uint32_t orphan_timer;
};

/* The root is founded and its first launches are under way. */
struct cluster *cluster_new(const struct cluster_settings *settings,
                            void (*prepare)(struct sim_host *host), void *user);
void cluster_free(struct cluster *cluster);

/* Starts the next spare host, and returns its number. */
int cluster_add_host(struct cluster *cluster);

/* Also takes CHANNEL_ROOT. */
struct sim_host *cluster_host(const struct cluster *cluster, int number);
struct tree *cluster_root(const struct cluster *cluster);

/* How its neighbours know a host, on their first connection to it. */
tree_peer cluster_peer(int number);

/* One event, or false if there is none; and all of them. */
bool cluster_step(struct cluster *cluster);
void cluster_run(struct cluster *cluster);

void cluster_set_alarm(struct cluster *cluster, double seconds);

/* ---- Failures. Those that last some seconds may last for INFINITY. ---- */

/* The process dies without a word. Its spawner and its children's lifelines tell the rest. */
void cluster_kill(struct cluster *cluster, int number);

/* It stops its tree and exits, as on SIGTERM. */
void cluster_terminate(struct cluster *cluster, int number);

/* The whole host is gone, and nobody is told. */
void cluster_crash(struct cluster *cluster, int number);

/* Both ends see the ssh connection end. */
void cluster_drop_ssh(struct cluster *cluster, int number);

void cluster_pause(struct cluster *cluster, int number, double seconds);
void cluster_isolate(struct cluster *cluster, int number, double seconds);
void cluster_cut(struct cluster *cluster, int one, int other, double seconds);

#endif
