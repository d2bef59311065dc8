/* How soon the tree heals, and what it keeps for that. tests/sim/tree/storms.c checks what is
 * delivered meanwhile. */
#include <math.h>

#include "runtime/overlay/state.h"
#include "tests/sim/tree/cluster.h"
#include "tests/support/random.h"
#include "tests/support/unit.h"

#define CHUNK_BYTES ((size_t)256 << 10)
#define STREAM_BYTES ((size_t)64 << 20)
#define CHUNKS 128

struct answers {
    uint32_t count;
    double heard_s;
    size_t poured;
};

static bool on_call(void *context, const struct message *message)
{
    struct sim_host *host = context;

    (void)message;
    channel_gather(tree_channel(host->tree), "", NULL, 0, &(struct message){.kind = "here"});
    return true;
}

static bool on_here(void *context, const struct message *message)
{
    struct cluster *cluster = context;
    struct answers *answers = cluster->user;

    answers->count = message->parts;
    answers->heard_s = cluster->now_s;
    return true;
}

static void prepare(struct sim_host *host)
{
    channel_handle(tree_channel(host->tree), "call", on_call, host);
}

static struct cluster *found(int hosts, int fanout, bool root_starts_all, struct answers *answers)
{
    struct cluster_settings settings = {.hosts = hosts,
                                        .spare_hosts = 1,
                                        .fanout = fanout,
                                        .root_starts_all = root_starts_all,
                                        .seed = unit_seed(),
                                        .model = &cluster_usual_model};
    struct cluster *cluster = cluster_new(&settings, prepare, answers);

    *answers = (struct answers){0};
    channel_handle(tree_channel(cluster_root(cluster)), "here", on_here, cluster);
    return cluster;
}

/* How long until every host that lives has answered. */
static double call_roll(struct cluster *cluster)
{
    const struct answers *answers = cluster->user;
    double began_s = cluster->now_s;

    channel_send(tree_channel(cluster_root(cluster)), CHANNEL_ALL,
                 &(struct message){.kind = "call"});
    cluster_run(cluster);
    return answers->heard_s - began_s;
}

TEST(a_repair_takes_a_few_round_trips_whoever_started_the_orphans)
{
    for (int root_starts_all = 0; root_starts_all < 2; root_starts_all++) {
        struct answers answers;
        struct cluster *cluster = found(64, 4, root_starts_all, &answers);

        cluster_run(cluster);
        cluster_kill(cluster, 0);
        cluster_kill(cluster, 1);
        cluster_terminate(cluster, 17);

        /* Host 1's ssh ended with host 0, so that only its silence tells, unless the root has it.
         */
        CU_ASSERT(call_roll(cluster) < (root_starts_all ? 0.05 : TREE_BRIEF_TIMEOUT_S + 0.05));
        CU_ASSERT_EQUAL(answers.count, 61);
        cluster_free(cluster);
    }
}

TEST(the_death_of_an_adopted_daemon_is_known_from_its_orphans)
{
    struct answers answers;
    struct cluster *cluster = found(3, 1, false, &answers);

    cluster_run(cluster);
    cluster_kill(cluster, 0);
    cluster_run(cluster);
    cluster_kill(cluster, 1);
    CU_ASSERT(call_roll(cluster) < TREE_BRIEF_TIMEOUT_S + 0.05);
    CU_ASSERT_EQUAL(answers.count, 1);
    cluster_free(cluster);
}

TEST(a_daemon_that_its_parent_cannot_reach_is_kept_by_the_root_that_started_it)
{
    struct answers answers;
    struct cluster *cluster = found(3, 1, true, &answers);

    cluster_cut(cluster, 0, 1, INFINITY);
    CU_ASSERT(call_roll(cluster) < TREE_BRIEF_TIMEOUT_S + 1);
    CU_ASSERT_EQUAL(answers.count, 3);
    cluster_free(cluster);
}

TEST(a_host_that_is_added_later_takes_part)
{
    struct answers answers;
    struct cluster *cluster = found(3, 1, false, &answers);

    cluster_run(cluster);
    CU_ASSERT_EQUAL(cluster_add_host(cluster), 3);
    call_roll(cluster);
    CU_ASSERT_EQUAL(answers.count, 4);
    CU_ASSERT_EQUAL(tree_host_count(cluster_host(cluster, 2)->tree), 4);
    cluster_free(cluster);
}

TEST(a_longer_peer_timeout_is_honoured_by_a_daemon_without_a_lifeline)
{
    CU_ASSERT_DOUBLE_EQUAL(tree_watch_timeout_s(WATCH_WARY, 30), 4, 1e-9);
    CU_ASSERT_DOUBLE_EQUAL(tree_watch_timeout_s(WATCH_WARY, 600), 80, 1e-9);
    CU_ASSERT_DOUBLE_EQUAL(tree_watch_timeout_s(WATCH_WARY, 2), 2, 1e-9);
    CU_ASSERT_DOUBLE_EQUAL(tree_watch_timeout_s(WATCH_BRIEF, 600), 4, 1e-9);
}

/* The most that the source kept while it sent as much as it could. */
static size_t pour(struct cluster *cluster, int source, int target)
{
    static const char chunk[CHUNK_BYTES];
    struct answers *answers = cluster->user;
    struct tree *tree = cluster_host(cluster, source)->tree;
    size_t most = 0;

    do {
        while (answers->poured < STREAM_BYTES &&
               channel_has_room(tree_channel(tree), target, LANE_INPUT)) {
            answers->poured += sizeof chunk;
            channel_lend(
                tree_channel(tree), target,
                &(struct message){
                    .kind = "bulk", .lane = LANE_INPUT, .data = chunk, .size = sizeof chunk});
        }
        if (tree->own->histories[LANE_INPUT].bytes > most)
            most = tree->own->histories[LANE_INPUT].bytes;
    } while (cluster_step(cluster));
    return most;
}

TEST(what_is_kept_for_a_repair_stays_small_even_while_a_bystander_is_stopped)
{
    static const int flows[][2] = {{2, CHANNEL_ROOT}, {CHANNEL_ROOT, 2}};

    for (size_t flow = 0; flow < sizeof flows / sizeof *flows; flow++) {
        struct answers answers;
        struct cluster *cluster = found(6, 2, false, &answers);

        cluster_run(cluster);
        cluster_pause(cluster, 4, 10);
        CU_ASSERT(pour(cluster, flows[flow][0], flows[flow][1]) < STREAM_BYTES / 3);
        CU_ASSERT_EQUAL(answers.poured, STREAM_BYTES);
        cluster_free(cluster);
    }
}

static bool on_chunk(void *context, const struct message *message)
{
    json_int_t *received = context;

    REQUIRE(json_integer_value(json_object_get(message->head, "number")) == (*received)++);
    return true;
}

/* Long enough for acknowledgements and marks to come and go, along a chain of four hosts. */
static void stream_through_deaths(uint64_t *random, int source, int target, enum lane lane)
{
    static const char chunk[CHUNK_BYTES / 4];
    struct answers answers;
    struct cluster *cluster = found(4, 1, false, &answers);
    json_int_t deaths[] = {(json_int_t)random_between(random, 0, CHUNKS - 1),
                           (json_int_t)random_between(random, 0, CHUNKS - 1)};
    json_int_t sent = 0;
    json_int_t received = 0;

    cluster_run(cluster);

    struct channel *channel = tree_channel(cluster_host(cluster, source)->tree);

    channel_handle(tree_channel(cluster_host(cluster, target)->tree), "chunk", on_chunk, &received);
    do {
        if (sent < CHUNKS && sent - received < CHUNKS / 4 &&
            channel_has_room(channel, target, lane))
            channel_send(channel, target,
                         &(struct message){.kind = "chunk",
                                           .lane = lane,
                                           .head = json_pack("{sI}", "number", sent++),
                                           .data = chunk,
                                           .size = sizeof chunk});
        for (int death = 0; death < 2; death++)
            if (received >= deaths[death])
                cluster_kill(cluster, 1 + death);
    } while (cluster_step(cluster));

    CU_ASSERT_EQUAL(received, CHUNKS);
    cluster_free(cluster);
}

TEST(a_long_stream_loses_nothing_when_its_relays_die)
{
    static const int ends[][2] = {{3, CHANNEL_ROOT}, {CHANNEL_ROOT, 3}, {0, 3}, {3, 0}};
    uint64_t random = unit_seed();

    for (int round = 0; round < 32; round++)
        stream_through_deaths(&random, ends[round % 4][0], ends[round % 4][1],
                              round / 4 % 2 ? LANE_CONTROL : LANE_OUTPUT);
}

TEST(a_host_forgets_its_parts_of_finished_gathers)
{
    struct answers answers;
    struct cluster *cluster = found(2, 1, false, &answers);

    cluster_run(cluster);
    for (int round = 0; round < 1000; round++) {
        for (int host = 0; host < 2; host++)
            channel_gather(tree_channel(cluster_host(cluster, host)->tree), HELP_NUMBER(round),
                           NULL, 0, &(struct message){.kind = "here"});
        cluster_run(cluster);
    }
    CU_ASSERT(cluster_host(cluster, 1)->tree->own->parts.bytes < 200 * MSGBUF_OVERHEAD_BYTES);
    cluster_free(cluster);
}
