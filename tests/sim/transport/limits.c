/* Memory stays bounded, whoever sends what. */
#include <stdio.h>

#include "oob/endpoint/output.h"
#include "oob/proto/bytes.h"
#include "tests/sim/transport/heap.h"
#include "tests/sim/transport/pair.h"

#define SENDERS 256
#define MESSAGES_A_SENDER 4
#define MESSAGE_SIZE ((size_t)100000)
#define IDLE_PEERS 100000

static size_t spread_of_received(const struct program *program)
{
    size_t least = SIZE_MAX;
    size_t most = 0;

    for (const struct channel *channel = program->channels; channel; channel = channel->next) {
        least = MIN(least, channel->received);
        most = MAX(most, channel->received);
    }
    return most - least;
}

/* The ledger itself checks the reader's hoard against its budget. */
TEST(many_senders_share_a_slow_reader_fairly)
{
    ledger_begin(unit_seed(), SENDERS + 1);
    struct program *reader = ledger_start(&world.hosts[0], OPTIONS("receive_budget", "1M"));

    reader->hoards = true;
    network.inbox_depth = 256;
    for (size_t i = 1; i <= SENDERS; i++) {
        struct channel *channel =
            ledger_connect(ledger_start(&world.hosts[i], NULL), reader->host, NETS);

        for (size_t message = 0; message < MESSAGES_A_SENDER; message++)
            ledger_send(channel, MESSAGE_SIZE, 0);
    }

    /* Slow is not dead, however long it lasts. */
    world_run(60 * SECOND);
    CU_ASSERT(ledger.delivered > 0 && ledger.delivered < 20);
    for (size_t round = 0; ledger.delivered < ledger.sent; round++) {
        REQUIRE(round < 2 * ledger.sent && spread_of_received(reader) <= 2);
        ledger_release(reader, 1);
        world_run(5 * MILLISECOND);
    }
    CU_ASSERT_EQUAL(ledger.delivered, SENDERS * MESSAGES_A_SENDER);
    ledger_end();
}

TEST(empty_messages_count_against_the_budget)
{
    struct pair pair = pair_begin(2, OPTIONS("receive_budget", "1M", "send_budget", "1K"));
    struct channel *channel = ledger_connect(pair.near, pair.far->host, NETS);

    pair.far->hoards = true;
    while (!pair.near->awaits_writable) {
        while (ledger_send(channel, 0, 0) == OOB_OK)
            continue;
        world_run(10 * MILLISECOND);
    }
    CU_ASSERT(heap.bytes > 1 << 20 && heap.bytes < 3 << 19);
    ledger_end();
}

TEST(a_message_larger_than_both_budgets_passes)
{
    struct pair pair = pair_begin(2, OPTIONS("send_budget", "64K", "receive_budget", "64K"));
    struct channel *channel = ledger_connect(pair.near, pair.far->host, NETS);

    CU_ASSERT_EQUAL(ledger_send(channel, LEDGER_MESSAGE_MAX, SEND_LENT), OOB_OK);
    CU_ASSERT_EQUAL(ledger_send(channel, 1, 0), OOB_AGAIN);
    ledger_settle(SECOND);
    CU_ASSERT_EQUAL(ledger_send(channel, 1, 0), OOB_OK);
    ledger_settle(SECOND);
    CU_ASSERT_EQUAL(ledger.delivered, 2);
    ledger_end();
}

TEST(a_message_over_the_receivers_limit_ends_the_connection_on_both_sides)
{
    static const size_t sizes[] = {1001, MESSAGE_SIZE};

    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        struct pair pair = pair_begin(3, NULL);
        struct program *small = ledger_start(&world.hosts[2], OPTIONS("max_message", "1000"));
        struct channel *channel = ledger_connect(pair.near, small->host, NETS);

        ledger.allows_endings = true;
        ledger_send(channel, 1000, 0);
        ledger_settle(SECOND);
        ledger_send(channel, sizes[i], SEND_LENT);
        ledger_settle(SECOND);
        CU_ASSERT_EQUAL(ledger.delivered, 1);
        CU_ASSERT_STRING_EQUAL(channel->topic, "message-refused");
        CU_ASSERT_STRING_EQUAL(small->channels->topic, "message-too-large");
        ledger_end();
    }
}

TEST(a_claimed_length_reserves_no_more_than_the_free_window)
{
    struct pair pair = pair_begin(2, NULL);
    struct channel *channel = ledger_connect(pair.near, pair.far->host, NETS);
    struct peer *peer = peers_find(&pair.near->host->endpoint->peers, channel->handle);
    uint8_t packet[WIRE_SHORT_SIZE + WIRE_STREAM_HEAD_SIZE + WIRE_MESSAGE_HEAD_SIZE] = {0};

    ledger_settle(SECOND);
    ledger_rest();
    size_t before = heap.bytes;

    struct wire_header header = {.kind = WIRE_SHORT,
                                 .slot = peer->connection.remote_slot,
                                 .number = peer->connection.next_number++};
    bytes_put(wire_write_frame(packet + WIRE_SHORT_SIZE, &(struct wire_frame){.type = WIRE_STREAM}),
              OOB_MESSAGE_MAX, 4);
    seal_packet(&peer->connection.send_key, &header, packet, sizeof packet);
    output_packet(pair.near->host->endpoint, &peer->route, packet, sizeof packet);
    world_run(2 * network.latency);

    CU_ASSERT(heap.bytes > before && heap.bytes < before + WIRE_FREE_WINDOW + 4096);
    ledger_end();
}

static void drop_events(struct host *host)
{
    oob_event *event;

    while ((event = oob_next_event(host->endpoint)))
        oob_event_free(event);
}

/* Each visitor has a UD and a UDP address, and vanishes without a word once it is known. */
TEST(an_idle_peer_costs_at_most_512_bytes)
{
    world_begin(unit_seed(), 2);
    struct host *server = &world.hosts[0];
    struct host *visitor = &world.hosts[1];
    uint64_t peers = 0;
    oob_peer peer;

    REQUIRE(world_open(server, OPTIONS("peer_timeout", "1h")) == OOB_OK);
    server->after_turn = drop_events;
    size_t before = heap.bytes;

    for (size_t i = 0; i < IDLE_PEERS; i++) {
        REQUIRE(world_open(visitor, NULL) == OOB_OK);
        REQUIRE(oob_connect(visitor->endpoint, oob_address(server->endpoint), &peer, NULL) == 0);
        REQUIRE(oob_send(visitor->endpoint, peer, 0, "hello", 5, 0) == OOB_OK);
        world_run(12 * MILLISECOND);
        cut_off(visitor, true);
        world_close(visitor);
        cut_off(visitor, false);
    }
    world_run(2 * 3600 * SECOND);

    oob_counter(server->endpoint, "peers", &peers);
    CU_ASSERT_EQUAL(peers, IDLE_PEERS);
    CU_ASSERT((heap.bytes - before) / IDLE_PEERS <= 512);
    printf("# %zu bytes an idle peer\n", (heap.bytes - before) / IDLE_PEERS);
    world_end();
}
