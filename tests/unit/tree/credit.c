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

struct stream {
    struct channel *source;
    int target;
    size_t sent;
    size_t received;
    size_t received_at_signal;
    int signals;
};

static void pour(void *context)
{
    static const char chunk[CHUNK_BYTES];
    struct stream *stream = context;

    while (stream->sent < TOTAL_BYTES &&
           channel_has_room(stream->source, stream->target, LANE_OUTPUT)) {
        stream->sent += sizeof chunk;
        channel_lend(stream->source, stream->target,
                     &(struct message){
                         .kind = "bulk", .lane = LANE_OUTPUT, .data = chunk, .size = sizeof chunk});
    }
}

static bool on_bulk(void *context, const struct message *message)
{
    struct stream *stream = context;

    stream->received += message->size;
    return true;
}

static bool on_signal(void *context, const struct message *message)
{
    struct stream *stream = context;

    (void)message;
    stream->signals++;
    stream->received_at_signal = stream->received;
    return true;
}

static struct cluster *chain(struct stream *stream, int source, int sink)
{
    struct cluster_settings settings = {.hosts = HOSTS,
                                        .fanout = 1,
                                        .refusal_percent = 10,
                                        .seed = unit_seed(),
                                        .model = &cluster_usual_model};
    struct cluster *cluster = cluster_new(&settings, NULL, NULL);

    cluster_run(cluster);
    *stream = (struct stream){.source = tree_channel(cluster_host(cluster, source)->tree),
                              .target = sink};
    channel_on_room(stream->source, LANE_OUTPUT, pour, stream);
    channel_handle(tree_channel(cluster_host(cluster, sink)->tree), "bulk", on_bulk, stream);
    channel_handle(tree_channel(cluster_host(cluster, sink)->tree), "signal", on_signal, stream);
    return cluster;
}

static void check_push_back(int source, int sink)
{
    struct stream stream;
    struct cluster *cluster = chain(&stream, source, sink);

    channel_hold(tree_channel(cluster_host(cluster, sink)->tree), LANE_OUTPUT, true);
    pour(&stream);
    cluster_run(cluster);
    CU_ASSERT(stream.received <= HOP_BYTES);
    CU_ASSERT(stream.sent <= HOSTS * HOP_BYTES + (HOSTS - 1) * EDGE_WINDOW_BYTES);

    channel_send(stream.source, sink, &(struct message){.kind = "signal"});
    channel_send(stream.source, sink, &(struct message){.kind = "signal", .lane = LANE_WIREUP});
    cluster_run(cluster);
    CU_ASSERT_EQUAL(stream.signals, 2);

    channel_hold(tree_channel(cluster_host(cluster, sink)->tree), LANE_OUTPUT, false);
    cluster_run(cluster);
    CU_ASSERT_EQUAL(stream.received, TOTAL_BYTES);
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
    struct stream stream;
    struct cluster *cluster = chain(&stream, CHANNEL_ROOT, LAST);
    void *huge = calloc(TOTAL_BYTES / 4, 1);

    stream.sent = TOTAL_BYTES;
    channel_lend(stream.source, LAST,
                 &(struct message){
                     .kind = "bulk", .lane = LANE_OUTPUT, .data = huge, .size = TOTAL_BYTES / 4});
    channel_send(stream.source, LAST, &(struct message){.kind = "signal"});
    while (stream.signals == 0)
        REQUIRE(cluster_step(cluster));
    CU_ASSERT((size_t)cluster_host(cluster, CHANNEL_ROOT)->bytes_sent <= TOTAL_BYTES / 8);
    CU_ASSERT_EQUAL(stream.received_at_signal, 0);

    cluster_run(cluster);
    CU_ASSERT_EQUAL(stream.received, TOTAL_BYTES / 4);
    cluster_free(cluster);
    free(huge);
}

TEST(a_lost_host_that_held_a_lane_stops_holding_it)
{
    struct stream stream;
    struct cluster *cluster = chain(&stream, CHANNEL_ROOT, LAST);

    channel_hold(tree_channel(cluster_host(cluster, LAST)->tree), LANE_OUTPUT, true);
    pour(&stream);
    cluster_run(cluster);
    CU_ASSERT(stream.sent < TOTAL_BYTES);

    cluster_kill(cluster, LAST);
    cluster_run(cluster);
    CU_ASSERT_EQUAL(stream.sent, TOTAL_BYTES);
    cluster_free(cluster);
}

static void keep_channel(void *context, struct channel *channel)
{
    *(struct channel **)context = channel;
}

/* A job on the last host alone, so that the others only relay. Returns the sink's end. */
static struct channel *open_job(struct cluster *cluster, struct stream *stream, bool upwards)
{
    struct channel *root = tree_open_channel(cluster_root(cluster), (int[]){LAST}, 1);
    struct channel *host = NULL;

    tree_on_channel(cluster_host(cluster, LAST)->tree,
                    &(struct channel_events){.opened = keep_channel, .context = &host});
    channel_send(root, CHANNEL_ALL, &(struct message){.kind = "start"});
    cluster_run(cluster);
    REQUIRE(host);

    *stream =
        (struct stream){.source = upwards ? host : root, .target = upwards ? CHANNEL_ROOT : 0};
    channel_on_room(stream->source, LANE_OUTPUT, pour, stream);
    channel_handle(upwards ? root : host, "bulk", on_bulk, stream);
    return upwards ? root : host;
}

TEST(a_job_that_is_held_stalls_no_other_on_the_same_relays)
{
    for (int upwards = 0; upwards < 2; upwards++) {
        struct stream held;
        struct stream other;
        struct cluster *cluster = chain(&held, CHANNEL_ROOT, LAST);

        channel_on_room(held.source, LANE_OUTPUT, NULL, NULL);
        channel_hold(open_job(cluster, &held, upwards), LANE_OUTPUT, true);
        pour(&held);
        open_job(cluster, &other, upwards);
        pour(&other);
        cluster_run(cluster);

        CU_ASSERT(held.received <= HOP_BYTES);
        CU_ASSERT_EQUAL(other.received, TOTAL_BYTES);
        cluster_free(cluster);
    }
}

TEST(a_job_that_floods_leaves_another_its_share)
{
    struct stream flood;
    struct stream other;
    struct cluster *cluster = chain(&flood, CHANNEL_ROOT, LAST);

    channel_on_room(flood.source, LANE_OUTPUT, NULL, NULL);
    open_job(cluster, &flood, true);
    open_job(cluster, &other, true);
    pour(&flood);
    pour(&other);
    while (flood.received < TOTAL_BYTES / 2)
        REQUIRE(cluster_step(cluster));
    CU_ASSERT(other.received > TOTAL_BYTES / 4);
    cluster_free(cluster);
}
