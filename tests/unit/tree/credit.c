/* Pushing back, along a chain of hosts. */
#include "runtime/overlay/edge.h"
#include "tests/sim/tree/cluster.h"
#include "tests/support/unit.h"

#define HOSTS 3
#define LAST (HOSTS - 1)
#define CHUNK_BYTES ((size_t)64 << 10)
#define TOTAL_BYTES ((size_t)64 << 20)

/* What one hop holds at most: a window, the piece that overdraws it, and a queue. */
#define HOP_BYTES (EDGE_WINDOW_BYTES + 2 * EDGE_PIECE_BYTES)

struct flow {
    struct tree *source;
    int target;
    size_t sent;
    size_t received;
    size_t received_at_signal;
    int signals;
};

static void pour(void *context)
{
    static const char chunk[CHUNK_BYTES];
    struct flow *flow = context;

    while (flow->sent < TOTAL_BYTES && tree_has_room(flow->source, flow->target, LANE_OUTPUT)) {
        flow->sent += sizeof chunk;
        tree_lend(flow->source, flow->target,
                  &(struct message){
                      .kind = "bulk", .lane = LANE_OUTPUT, .data = chunk, .size = sizeof chunk});
    }
}

static bool on_bulk(void *context, const struct message *message)
{
    struct flow *flow = context;

    flow->received += message->size;
    return true;
}

static bool on_signal(void *context, const struct message *message)
{
    struct flow *flow = context;

    (void)message;
    flow->signals++;
    flow->received_at_signal = flow->received;
    return true;
}

static struct cluster *chain(struct flow *flow, int source, int sink)
{
    struct cluster_settings settings = {.hosts = HOSTS,
                                        .fanout = 1,
                                        .refusal_percent = 10,
                                        .seed = unit_seed(),
                                        .model = &cluster_usual_model};
    struct cluster *cluster = cluster_new(&settings, NULL, NULL);

    cluster_run(cluster);
    *flow = (struct flow){.source = cluster_host(cluster, source)->tree, .target = sink};
    channel_on_room(tree_channel(flow->source), LANE_OUTPUT, pour, flow);
    channel_handle(tree_channel(cluster_host(cluster, sink)->tree), "bulk", on_bulk, flow);
    channel_handle(tree_channel(cluster_host(cluster, sink)->tree), "signal", on_signal, flow);
    return cluster;
}

static void check_push_back(int source, int sink)
{
    struct flow flow;
    struct cluster *cluster = chain(&flow, source, sink);

    tree_hold(cluster_host(cluster, sink)->tree, LANE_OUTPUT, true);
    pour(&flow);
    cluster_run(cluster);
    CU_ASSERT(flow.received <= HOP_BYTES);
    CU_ASSERT(flow.sent <= HOSTS * HOP_BYTES + (HOSTS - 1) * EDGE_WINDOW_BYTES);

    tree_send(flow.source, sink, &(struct message){.kind = "signal"});
    tree_send(flow.source, sink, &(struct message){.kind = "signal", .lane = LANE_WIREUP});
    cluster_run(cluster);
    CU_ASSERT_EQUAL(flow.signals, 2);

    tree_hold(cluster_host(cluster, sink)->tree, LANE_OUTPUT, false);
    cluster_run(cluster);
    CU_ASSERT_EQUAL(flow.received, TOTAL_BYTES);
    cluster_free(cluster);
}

TEST(a_held_lane_stops_a_writer_far_below_and_no_other_lane)
{
    check_push_back(LAST, CHANNEL_ROOT);
}

TEST(a_held_lane_stops_the_root_and_no_other_lane)
{
    check_push_back(CHANNEL_ROOT, LAST);
}

TEST(a_signal_overtakes_bulk_data_that_was_queued_before_it)
{
    struct flow flow;
    struct cluster *cluster = chain(&flow, CHANNEL_ROOT, LAST);
    void *huge = calloc(TOTAL_BYTES / 4, 1);

    flow.sent = TOTAL_BYTES;
    tree_lend(flow.source, LAST,
              &(struct message){
                  .kind = "bulk", .lane = LANE_OUTPUT, .data = huge, .size = TOTAL_BYTES / 4});
    tree_send(flow.source, LAST, &(struct message){.kind = "signal"});
    while (flow.signals == 0)
        REQUIRE(cluster_step(cluster));
    CU_ASSERT((size_t)cluster_host(cluster, CHANNEL_ROOT)->bytes_sent <= TOTAL_BYTES / 8);
    CU_ASSERT_EQUAL(flow.received_at_signal, 0);

    cluster_run(cluster);
    CU_ASSERT_EQUAL(flow.received, TOTAL_BYTES / 4);
    cluster_free(cluster);
    free(huge);
}

TEST(a_lost_host_that_held_a_lane_stops_holding_it)
{
    struct flow flow;
    struct cluster *cluster = chain(&flow, CHANNEL_ROOT, LAST);

    tree_hold(cluster_host(cluster, LAST)->tree, LANE_OUTPUT, true);
    pour(&flow);
    cluster_run(cluster);
    CU_ASSERT(flow.sent < TOTAL_BYTES);

    cluster_kill(cluster, LAST);
    cluster_run(cluster);
    CU_ASSERT_EQUAL(flow.sent, TOTAL_BYTES);
    cluster_free(cluster);
}
