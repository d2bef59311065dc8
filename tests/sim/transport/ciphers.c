/* What is encrypted, when a connection turns to AES, and what becomes of its keys. */

#include "tests/sim/transport/nonces.h"
#include "tests/sim/transport/pair.h"

#define BUSY_SIZE ((size_t)1 << 20)

static size_t clear_bytes;

static unsigned count_clear(const struct packet *packet)
{
    struct wire_header header;

    CHECK(wire_read_header(packet->bytes, packet->size, &header));
    clear_bytes += header.encrypted ? 0 : packet->size;
    return ledger_tap(packet);
}

static size_t clear_bytes_of(const char *zero_copy, size_t size, unsigned how)
{
    struct pair pair = pair_begin(2, zero_copy ? OPTIONS("zero_copy", zero_copy) : NULL);

    network.tap = count_clear;
    clear_bytes = 0;
    ledger_send(ledger_connect(pair.near, pair.far->host, NETS), size, how);
    ledger_settle(SECOND);
    ledger_end();
    return clear_bytes;
}

TEST(nothing_is_readable_but_large_loans_of_an_endpoint_that_allows_it)
{
    CU_ASSERT_EQUAL(clear_bytes_of(NULL, BUSY_SIZE, 0), 0);
    CU_ASSERT_EQUAL(clear_bytes_of(NULL, BUSY_SIZE, SEND_LENT), 0);
    CU_ASSERT_EQUAL(clear_bytes_of("yes", BUSY_SIZE, 0), 0);
    CU_ASSERT_EQUAL(clear_bytes_of("yes", BUSY_SIZE, SEND_LENT | SEND_SECRET), 0);
    CU_ASSERT_EQUAL(clear_bytes_of("yes", 1000, SEND_LENT), 0);
    CU_ASSERT(clear_bytes_of("yes", BUSY_SIZE, SEND_LENT) > BUSY_SIZE);
}

/* ipsec-mb serves no other processors. */
#ifdef __x86_64__

static struct channel *make_busy(struct pair pair)
{
    struct channel *channel = ledger_connect(pair.near, pair.far->host, NETS);

    ledger_send(channel, BUSY_SIZE, 0);
    ledger_settle(SECOND);
    return channel;
}

TEST(only_a_busy_connection_turns_to_aes_and_then_in_both_directions)
{
    struct pair pair = pair_begin(2, NULL);
    struct channel *channel = ledger_connect(pair.near, pair.far->host, NETS);

    for (size_t i = 0; i < 1000; i++) {
        ledger_send(channel, 1000, 0);
        world_run(SECOND);
    }
    CU_ASSERT(!pair.near->host->endpoint->protocol.aes && !pair.far->host->endpoint->protocol.aes);

    make_busy(pair);
    CU_ASSERT(counter(pair.near, "aes_packets") > BUSY_SIZE / 4096 / 4);
    CU_ASSERT(counter(pair.far, "aes_packets") > 0);
    CU_ASSERT_EQUAL(counter(pair.far, "malformed_packets"), 0);
    ledger_end();
}

TEST(a_lost_offer_is_repeated_and_aes_outlasts_a_rest)
{
    for (uint64_t seed = 0; seed < 10; seed++) {
        struct pair pair = pair_begin(2, OPTIONS("zero_copy", "yes"));

        world.random += seed;
        network.faults[NET_UD].loss = 30;
        struct channel *channel = ledger_connect(pair.near, pair.far->host, NETS);
        ledger_send(channel, BUSY_SIZE, SEND_LENT);
        ledger_settle(10 * SECOND);
        network.faults[NET_UD].loss = 0;
        ledger_rest();

        uint64_t before = counter(pair.near, "aes_packets");
        ledger_send(channel, 100, 0);
        ledger_settle(SECOND);
        CU_ASSERT(counter(pair.near, "aes_packets") > before);
        ledger_end();
    }
}

static uint64_t aes_packets_in_place(const char *cipher, uint64_t gcm_ns)
{
    struct pair pair = pair_begin(2, OPTIONS("zero_copy", "yes", "cipher", cipher));

    nonces_slow_aes(gcm_ns);
    struct channel *channel = make_busy(pair);
    uint64_t before = counter(pair.near, "aes_packets");
    CU_ASSERT(before > BUSY_SIZE / 4096 / 4);

    ledger_send(channel, BUSY_SIZE, SEND_LENT);
    ledger_settle(SECOND);
    uint64_t packets = counter(pair.near, "aes_packets") - before;
    ledger_end();
    return packets;
}

TEST(a_message_in_place_gets_the_faster_tag_unless_the_option_says_aes)
{
    CU_ASSERT(aes_packets_in_place("auto", 0) >= BUSY_SIZE / 4096);
    CU_ASSERT(aes_packets_in_place("auto", 100) < 10);
    CU_ASSERT(aes_packets_in_place("aes", 100) >= BUSY_SIZE / 4096);
}

TEST(a_peer_without_aes_keeps_the_connection_on_chacha)
{
    struct pair pair = pair_begin(2, NULL);

    nonces_limit_aes(1);
    make_busy(pair);
    CU_ASSERT(!pair.near->host->endpoint->protocol.aes != !pair.far->host->endpoint->protocol.aes);
    CU_ASSERT(counter(pair.near, "aes_packets") == 0 && counter(pair.far, "aes_packets") == 0);
    ledger_end();
}

/* nonces.c fails any key that spans too many packet numbers. */
TEST(keys_are_renewed_in_mid_message_with_packets_out_of_order)
{
    struct pair pair = pair_begin(2, NULL);
    struct channel *channel = make_busy(pair);
    struct peer *peer = peers_find(&pair.near->host->endpoint->peers, channel->handle);

    network.faults[NET_UD] = (struct faults){.reordering = 30, .jitter = 20 * MICROSECOND};
    for (uint64_t renewal = 1; renewal <= 4; renewal++) {
        ledger_rest();
        peer->connection.next_number = renewal * AES_PACKETS_A_KEY - 20;
        ledger_send(channel, BUSY_SIZE / 4, SEND_LENT);
        ledger_settle(SECOND);
    }
    CU_ASSERT_EQUAL(counter(pair.far, "malformed_packets"), 0);
    ledger_end();
}

TEST(more_busy_peers_than_the_cache_holds_each_get_their_own_keys)
{
    const size_t senders = 70;

    ledger_begin(unit_seed(), senders + 1);
    struct program *hub = ledger_start(&world.hosts[0], NULL);
    for (size_t i = 1; i <= senders; i++)
        ledger_send(ledger_connect(ledger_start(&world.hosts[i], NULL), hub->host, NETS), BUSY_SIZE,
                    0);
    ledger_settle(SECOND);

    for (size_t i = 1; i <= senders; i++)
        CU_ASSERT(counter(world.hosts[i].context, "aes_packets") > 0);
    CU_ASSERT_EQUAL(counter(hub, "malformed_packets"), 0);
    ledger_end();
}

static size_t forgeries;
static struct packet *withheld;

/* Sends altered copies ahead of some packets, so that they are decrypted into the message first. */
static unsigned forge_ahead(const struct packet *packet)
{
    struct wire_header header;

    if (wire_read_header(packet->bytes, packet->size, &header) && header.kind == WIRE_SHORT_AES &&
        packet->from == 0 && header.number % 2) {
        struct packet *forged = packet_copy(packet);
        size_t most = world_percent(50) ? WIRE_SHORT_SIZE + WIRE_STREAM_HEAD_SIZE : packet->size;

        forged->bytes[world_between(0, most - 1)] ^= 1U << world_between(0, 7);
        network_inject(forged);
        forgeries++;
        free(withheld);
        withheld = packet_copy(packet);
    }
    return ledger_tap(packet);
}

TEST(altered_and_repeated_aes_packets_leave_no_trace_in_a_message)
{
    struct pair pair = pair_begin(2, OPTIONS("zero_copy", "yes"));
    struct channel *channel = make_busy(pair);

    network.tap = forge_ahead;
    ledger_send(channel, BUSY_SIZE, 0);
    ledger_send(channel, BUSY_SIZE, SEND_LENT);
    ledger_settle(SECOND);
    ledger_rest();
    CU_ASSERT(forgeries > 200);
    CU_ASSERT_EQUAL(counter(pair.far, "malformed_packets") +
                        counter(pair.far, "misdirected_packets"),
                    forgeries);

    network.tap = ledger_tap;
    network_inject(withheld);
    withheld = NULL;
    world_run(SECOND);
    CU_ASSERT_EQUAL(counter(pair.far, "duplicate_packets"), 1);
    ledger_end();
}

#endif
