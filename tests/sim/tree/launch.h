/* The life of a job on a simulated cluster, with the real fence code and one rank a host: the start
 * and the job's broadcast, one fence that collects data, and the gather of the ranks' ends. */
#ifndef TESTS_SIM_TREE_LAUNCH_H
#define TESTS_SIM_TREE_LAUNCH_H

#include <stddef.h>

#include "tests/sim/tree/cluster.h"

struct launch_figures {
    double start_s; /* until every daemon has joined and has the job */
    double fence_s; /* from all entering at once to the last release */
    double end_s;
    int released; /* hosts that left the fence with the right data */
    bool ended;
    long root_frames; /* sent and received */
    long most_frames; /* of any daemon */
};

/* `fence_bytes` is each host's share, at least the size of an int. */
struct launch_figures launch_simulate(const struct cluster_settings *settings, size_t fence_bytes);

#endif
