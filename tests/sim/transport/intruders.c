/* What someone without the key can do: record, replay, alter and invent packets. */
#include "tests/sim/transport/heap.h"
#include "tests/sim/transport/pair.h"

#define TAPE_MAX 256

static struct packet *tape[TAPE_MAX];
static size_t tape_length;

static unsigned record_host_0(const struct packet *packet)
{
    if (packet->from == 0 && tape_length < TAPE_MAX)
        tape[tape_length++] = packet_copy(packet);
    return ledger_tap(packet);
}

static void play_tape(void)
{
    for (size_t i = 0; i < tape_length; i++)
        network_inject(packet_copy(tape[i]));
    world_run(SECOND);
}

static void erase_tape(void)
{
    while (tape_length > 0)
        free(tape[--tape_length]);
}

/* Records three messages from `near` to `far`, and leaves both at rest. */
static struct channel *converse(struct pair pair)
{
    struct channel *channel = ledger_connect(pair.near, pair.far->host, NETS);

    network.tap = record_host_0;
    ledger_send(channel, 100, 0);
    ledger_settle(SECOND);
    ledger_send(channel, 100, SEND_SECRET);
    ledger_send(channel, 100, SEND_LENT);
    ledger_settle(SECOND);
    ledger_rest();
    network.tap = ledger_tap;
    return channel;
}

TEST(a_recording_is_never_delivered_again)
{
    struct pair pair = pair_begin(3, NULL);

    ledger.allows_endings = true;
    converse(pair);
    play_tape();
    CU_ASSERT_EQUAL(counter(pair.far, "duplicate_packets"), tape_length);

    ledger_disconnect(pair.far->channels);
    ledger_stop(pair.near, false);
    play_tape();
    CU_ASSERT_EQUAL(counter(pair.far, "peers"), 0);

    /* Nor when so many have come and gone that the connection is forgotten. */
    for (size_t i = 0; i < CLOSED_CAPACITY + 2; i++) {
        struct program *visitor = ledger_start(&world.hosts[2], NULL);

        ledger_send(ledger_connect(visitor, pair.far->host, NETS), 1, 0);
        world_run(MILLISECOND);
        ledger_stop(visitor, false);
    }
    CU_ASSERT(pair.far->host->endpoint->protocol.closed.forgotten > 0);
    play_tape();
    CU_ASSERT_EQUAL(counter(pair.far, "peers"), 0);
    CU_ASSERT_EQUAL(counter(pair.far, "messages_received"), 3 + CLOSED_CAPACITY + 2);
    erase_tape();
    ledger_end();
}

static uint64_t rejected(const struct program *program)
{
    return counter(program, "malformed_packets") + counter(program, "wrong_key_packets") +
           counter(program, "misdirected_packets");
}

static void check_ignored(const struct program *program, struct packet *packet)
{
    uint64_t counted = rejected(program);
    uint64_t answers = counter(program, "packets_sent");
    uint64_t allocations = heap.calls;

    network_inject(packet);
    world_run(MILLISECOND);
    CHECK(rejected(program) == counted + 1);
    CHECK(counter(program, "packets_sent") == answers && heap.calls == allocations);
}

TEST(cut_altered_and_random_packets_are_counted_and_earn_nothing)
{
    struct pair pair = pair_begin(2, NULL);
    struct channel *channel = converse(pair);

    for (size_t i = 0; i < tape_length; i++) {
        for (size_t place = 0; place < tape[i]->size; place++) {
            struct packet *packet = packet_copy(tape[i]);

            packet->size = place;
            check_ignored(pair.far, packet);
            for (unsigned bit = 0; bit < 8; bit++) {
                packet = packet_copy(tape[i]);
                packet->bytes[place] ^= 1U << bit;
                check_ignored(pair.far, packet);
            }
        }
    }
    for (size_t i = 0; i < 5000; i++) {
        struct packet *packet =
            packet_new(pair.near->host, NET_UD, &tape[0]->target, world_between(0, 300));

        for (size_t place = 0; place < packet->size; place++)
            packet->bytes[place] = world_percent(50) ? world_between(0, 6) : world_between(0, 255);
        check_ignored(pair.far, packet);
    }

    ledger_send(channel, 100, 0);
    ledger_settle(SECOND);
    CU_ASSERT(tape_length >= 3 && ledger.delivered == 4);
    erase_tape();
    ledger_end();
}

TEST(another_job_gets_no_answer)
{
    struct pair pair = pair_begin(3, NULL);

    world.key = "the key of quite another job....";
    struct program *stranger = ledger_start(&world.hosts[2], OPTIONS("peer_timeout", "1s"));
    struct channel *by_address = ledger_connect(stranger, pair.far->host, NETS);
    struct channel *by_port = ledger_connect(stranger, pair.far->host, NET_UDP);

    ledger.allows_endings = true;
    ledger_send(by_address, 100, 0);
    ledger_settle(2 * SECOND);
    CU_ASSERT_STRING_EQUAL(by_address->topic, "peer-unreachable");
    CU_ASSERT_STRING_EQUAL(by_port->topic, "listener-silent");
    CU_ASSERT(counter(pair.far, "wrong_key_packets") > 0);
    CU_ASSERT_EQUAL(counter(pair.far, "wrong_key_packets"), counter(pair.far, "packets_received"));
    CU_ASSERT(counter(pair.far, "packets_sent") == 0 &&
              pair.far->host->endpoint->peers.slot_count == 0);
    ledger_end();
}
