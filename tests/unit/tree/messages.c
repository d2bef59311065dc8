/* Routing, broadcast, gather and loss, on simulated clusters of random shape whose transport often
 * refuses a send. */
#include <string.h>

#include "runtime/overlay/edge.h"
#include "tests/sim/tree/cluster.h"
#include "tests/support/random.h"
#include "tests/support/unit.h"

#define ROUNDS 150
#define MOST_HOSTS 40
#define NODES_MAX (MOST_HOSTS + 1)
#define SENDS 30

struct record {
    /* Numbered messages by lane, source and receiver. */
    int sent[LANES][NODES_MAX][NODES_MAX];
    int received[LANES][NODES_MAX][NODES_MAX];

    int gathers;
    json_int_t sum;
    bool gathered[MOST_HOSTS];
    bool merged_on[NODES_MAX];
};

static unsigned char pattern[3 * EDGE_PIECE_BYTES];

static bool on_numbered(void *context, const struct message *message)
{
    struct sim_host *host = context;
    struct record *record = host->cluster->user;
    int *received = &record->received[message->lane][message->source + 1][host->number + 1];
    json_t *number =
        json_array_get(json_object_get(message->head, "numbers"), (size_t)host->number + 1);

    CU_ASSERT_EQUAL(json_integer_value(number), ++*received);
    CU_ASSERT_EQUAL((size_t)json_integer_value(json_object_get(message->head, "size")),
                    message->size);
    CU_ASSERT(message->size == 0 || memcmp(message->data, pattern, message->size) == 0);
    return true;
}

/* Sorting loses nothing, and shows that the merge was called. */
static void *sort_bytes(void *context, const void *joined, size_t size, size_t *merged_size)
{
    struct sim_host *host = context;
    struct record *record = host->cluster->user;
    unsigned char *sorted = malloc(size);

    *merged_size = 0;
    for (int number = 0; sorted && number < MOST_HOSTS; number++)
        if (memchr(joined, number, size))
            sorted[(*merged_size)++] = (unsigned char)number;
    record->merged_on[host->number + 1] = true;
    return sorted;
}

static bool on_whole(void *context, const struct message *message)
{
    struct record *record = context;
    const unsigned char *hosts = message->data;

    record->gathers++;
    for (size_t index = 0; index < message->size; index++) {
        REQUIRE(hosts[index] < MOST_HOSTS && !record->gathered[hosts[index]]);
        CU_ASSERT(index == 0 || hosts[index - 1] < hosts[index]);
        record->gathered[hosts[index]] = true;
        record->sum += hosts[index];
    }
    return true;
}

static bool refuse(void *context, const struct message *message)
{
    (void)context;
    (void)message;
    return false;
}

static void prepare(struct sim_host *host)
{
    channel_handle(tree_channel(host->tree), "numbered", on_numbered, host);
    channel_handle(tree_channel(host->tree), "whole", on_whole, host->cluster->user);
    channel_handle(tree_channel(host->tree), "malformed", refuse, NULL);
    tree_merge_with(host->tree, "whole", sort_bytes, host);
}

static struct cluster *random_cluster(uint64_t *random, struct record *record)
{
    struct cluster_settings settings = {.model = &cluster_usual_model};

    settings.hosts = (int)random_between(random, 1, MOST_HOSTS);
    settings.fanout = (int)random_between(random, 1, 6);
    settings.root_starts_all = random_percent(random, 30);
    settings.refusal_percent = (unsigned)random_between(random, 0, 40);
    settings.seed = random_next(random);
    memset(record, 0, sizeof *record);

    struct cluster *cluster = cluster_new(&settings, prepare, record);

    prepare(cluster_host(cluster, CHANNEL_ROOT));
    return cluster;
}

static int random_node(const struct cluster *cluster, uint64_t *random, int lowest)
{
    return lowest +
           (int)random_between(random, 0, (uint64_t)(cluster->settings.hosts - 1 - lowest));
}

static void run_a_little(struct cluster *cluster, uint64_t *random)
{
    for (uint64_t steps = random_between(random, 0, 40); steps > 0; steps--)
        cluster_step(cluster);
}

static void send_numbered(struct cluster *cluster, uint64_t *random)
{
    struct record *record = cluster->user;
    struct sim_host *source = cluster_host(cluster, random_node(cluster, random, CHANNEL_ROOT));
    int target = random_node(cluster, random, CHANNEL_ALL);
    enum lane lane = random_between(random, 0, LANES - 1);
    size_t size = random_between(random, 0, random_percent(random, 4) ? sizeof pattern : 50);
    json_t *numbers = json_array();

    if (!source->joined)
        source = cluster_host(cluster, CHANNEL_ROOT);
    for (int node = CHANNEL_ROOT; node < cluster->settings.hosts; node++) {
        int *sent = &record->sent[lane][source->number + 1][node + 1];

        *sent += target == CHANNEL_ALL ? node >= 0 : node == target;
        json_array_append_new(numbers, json_integer(*sent));
    }

    struct message message = {
        .kind = "numbered",
        .lane = lane,
        .head = json_pack("{so si}", "numbers", numbers, "size", (int)size),
        .data = pattern,
        .size = size,
    };

    (random_percent(random, 50) ? channel_send : channel_lend)(tree_channel(source->tree), target,
                                                               &message);
}

static void contribute(struct sim_host *host, const struct span *members, size_t count)
{
    unsigned char number = (unsigned char)host->number;

    channel_gather(
        tree_channel(host->tree), "1", members, count,
        &(struct message){.kind = "whole", .lane = LANE_WIREUP, .data = &number, .size = 1});
}

TEST(messages_arrive_whole_in_order_and_once_even_while_the_tree_starts)
{
    static struct record record;
    uint64_t random = unit_seed();

    for (size_t index = 0; index < sizeof pattern; index++)
        pattern[index] = (unsigned char)random_next(&random);

    for (int round = 0; round < ROUNDS; round++) {
        struct cluster *cluster = random_cluster(&random, &record);

        for (int send = 0; send < SENDS; send++) {
            send_numbered(cluster, &random);
            run_a_little(cluster, &random);
        }
        cluster_run(cluster);

        CU_ASSERT(cluster->complete_s > 0);
        CU_ASSERT(memcmp(record.sent, record.received, sizeof record.sent) == 0);
        for (int host = 0; host < cluster->settings.hosts; host++)
            CU_ASSERT_EQUAL(cluster_host(cluster, host)->launches, 1);
        cluster_free(cluster);
    }
}

TEST(a_gather_ends_when_its_last_member_has_given_and_not_before)
{
    static struct record record;
    uint64_t random = unit_seed();

    for (int round = 0; round < ROUNDS; round++) {
        struct cluster *cluster = random_cluster(&random, &record);
        bool all = random_percent(&random, 30);
        struct span members[MOST_HOSTS];
        size_t count = 0;
        int sum = 0;

        for (int host = 0; host < cluster->settings.hosts; host++)
            if (all || random_percent(&random, 30))
                members[count++] = (struct span){host, 1};

        for (size_t index = 0; index < count; index++) {
            cluster_run(cluster);
            CU_ASSERT_EQUAL(record.gathers, 0);
            contribute(cluster_host(cluster, members[index].first), all ? NULL : members, count);
            sum += members[index].first;
        }
        cluster_run(cluster);

        CU_ASSERT_EQUAL(record.gathers, count > 0);
        CU_ASSERT_EQUAL(record.sum, sum);
        for (size_t index = 0; index < count; index++)
            CU_ASSERT_TRUE(record.gathered[members[index].first]);
        cluster_free(cluster);
    }
}

TEST(hosts_that_do_not_start_cost_only_themselves_and_each_is_tried)
{
    static struct record record;
    uint64_t random = unit_seed();

    for (int round = 0; round < ROUNDS; round++) {
        struct cluster *cluster = random_cluster(&random, &record);
        unsigned down_percent = (unsigned)random_between(&random, 0, 100);
        int survivors = 0;

        for (int host = 0; host < cluster->settings.hosts; host++)
            cluster_host(cluster, host)->fails_to_start = random_percent(&random, down_percent);
        cluster_run(cluster);
        CU_ASSERT(cluster->complete_s > 0);

        for (int number = 0; number < cluster->settings.hosts; number++) {
            struct sim_host *host = cluster_host(cluster, number);

            CU_ASSERT(host->launches == 1 && host->losses_named == host->fails_to_start);
            CU_ASSERT(!host->fails_to_start || host->loss_reason == LOSS_START_FAILED);
            if (!host->fails_to_start)
                contribute(host, NULL, 0);
            survivors += !host->fails_to_start;
        }
        cluster_run(cluster);
        CU_ASSERT_EQUAL(record.gathers, survivors > 0);
        cluster_free(cluster);
    }
}

static struct cluster *two_levels(struct record *record)
{
    struct cluster_settings settings = {.hosts = 6, .fanout = 2, .model = &cluster_usual_model};
    struct cluster *cluster = cluster_new(&settings, prepare, record);

    prepare(cluster_host(cluster, CHANNEL_ROOT));
    cluster_run(cluster);
    return cluster;
}

TEST(a_gather_under_way_stops_waiting_for_a_member_that_dies_below_a_non_member)
{
    static struct record record;
    struct cluster *cluster = two_levels(&record);
    struct span members[] = {{1, 1}, {4, 1}};

    contribute(cluster_host(cluster, 1), members, 2);
    cluster_run(cluster);
    CU_ASSERT_EQUAL(record.gathers, 0);

    cluster_kill(cluster, 4);
    cluster_run(cluster);
    CU_ASSERT(record.gathers == 1 && record.sum == 1);
    CU_ASSERT(record.merged_on[1] && !record.merged_on[4]);
    cluster_free(cluster);
}

TEST(a_malformed_message_costs_its_sender_and_no_relay)
{
    static struct record record;
    struct cluster *cluster = two_levels(&record);

    channel_send(tree_channel(cluster_host(cluster, 4)->tree), 1,
                 &(struct message){.kind = "malformed"});
    cluster_run(cluster);

    for (int host = 0; host < cluster->settings.hosts; host++) {
        CU_ASSERT_EQUAL(cluster_host(cluster, host)->losses_named, host == 4);
        CU_ASSERT_EQUAL(cluster_host(cluster, host)->dead, host == 4);
    }
    cluster_free(cluster);
}
