/* The hosts' side of the rig: each world's ranks, and the events that move them in virtual time. */
#ifndef TESTS_SIM_MANAGER_WORLDS_H
#define TESTS_SIM_MANAGER_WORLDS_H

#include "tests/sim/manager/rig.h"

/* One world's ranks on one host. */
struct part {
    int host;
    uint32_t ranks;
    uint32_t first_rank;
    uint64_t slots; /* bits */
    double up_at_s; /* when its last message to the manager, or from it, arrives */
    double down_at_s;
    bool running;
    bool terminating;
    bool interrupted;
    bool succeeded;
    unsigned given; /* bits of enum gather */
};

enum gather {
    GATHER_STARTED,
    GATHER_DONE,
    GATHER_CLEAN,
    GATHERS
};

struct rig_world {
    struct channel channel;
    struct channel relay;
    struct rig_world *next;
    struct rig *rig;
    struct rig_job *job;
    struct part parts[RIG_HOSTS_MAX];
    unsigned gathered;
    bool closed;
};

struct rig_event {
    struct rig_event *next;
    double at_s;
    void (*happen)(struct rig_world *world, struct part *part, int value);
    struct rig_world *world;
    struct part *part;
    int value;
};

/* For the manager's end of a world's channel. */
extern const struct channel_backend world_backend;

/* Hands the manager a message, which it must accept. */
void rig_deliver(struct channel *channel, struct message message);

/* Delivers each gather that all the world's living hosts have given their part of. */
void world_review_gathers(struct rig_world *world);

#endif
