/* A peer that is dead, paused or slow does not hold the others up. */
#include "tests/sim/transport/heap.h"
#include "tests/sim/transport/pair.h"

#define MIB ((size_t)1 << 20)
#define STALL_LIMIT (150 * MILLISECOND)

static struct channel *start_sender(size_t index, const struct program *reader)
{
    return ledger_connect(ledger_start(&world.hosts[index], NULL), reader->host, NETS);
}

/* Leaves a sender paused a few round trips into a message. */
static void pause_inside(struct channel *channel, size_t size)
{
    ledger_send(channel, size, SEND_LENT);
    world_run(8 * network.latency);
    channel->owner->host->paused_until = NEVER;
}

static bool arrives_within(struct channel *channel, size_t size, uint64_t limit)
{
    size_t before = ledger.delivered;
    uint64_t until = world.now + limit;

    ledger_send(channel, size, SEND_LENT);
    while (ledger.delivered == before && world_step(until))
        continue;
    return ledger.delivered > before;
}

static void resume_all(void)
{
    for (size_t i = 0; i < world.host_count; i++)
        world.hosts[i].paused_until = 0;
    ledger_settle(SECOND);
    CU_ASSERT_EQUAL(ledger.delivered, ledger.sent);
    ledger_rest();
}

TEST(a_sender_that_dies_inside_a_message_over_the_budget_blocks_nobody)
{
    ledger_begin(unit_seed(), 3);
    struct program *reader = ledger_start(&world.hosts[0], OPTIONS("receive_budget", "1M"));
    struct channel *dying = start_sender(1, reader);
    struct channel *healthy = start_sender(2, reader);

    pause_inside(dying, 4 * MIB);
    ledger_stop(dying->owner, true);
    CU_ASSERT(arrives_within(healthy, 100000, 2 * MILLISECOND));
    CU_ASSERT(arrives_within(healthy, 4 * MIB, STALL_LIMIT));
    CU_ASSERT(arrives_within(healthy, 4 * MIB, 5 * MILLISECOND));

    ledger.allows_endings = true;
    ledger_rest();
    ledger_end();
}

TEST(senders_that_pause_inside_messages_of_any_size_block_nobody_and_lose_nothing)
{
    static const size_t sizes[] = {500000, 500000, 900000, 4 * MIB, 2 * MIB, 4 * MIB};
    const size_t count = sizeof sizes / sizeof *sizes;

    ledger_begin(unit_seed(), count + 2);
    struct program *reader = ledger_start(&world.hosts[0], OPTIONS("receive_budget", "1M"));
    struct channel *healthy = start_sender(1, reader);

    for (size_t i = 0; i < count; i++) {
        pause_inside(start_sender(2 + i, reader), sizes[i]);
        CU_ASSERT(arrives_within(healthy, sizes[i], STALL_LIMIT));
    }
    resume_all();
    ledger_end();
}

TEST(a_slow_sender_of_a_large_message_lets_smaller_ones_by)
{
    ledger_begin(unit_seed(), 4);
    struct program *reader = ledger_start(&world.hosts[0], OPTIONS("receive_budget", "1M"));
    struct channel *slow = start_sender(1, reader);
    struct channel *healthy = start_sender(3, reader);

    pause_inside(slow, 4 * MIB);
    ledger_send(start_sender(2, reader), 4 * MIB, SEND_LENT);
    for (size_t i = 0; i < 4; i++) {
        slow->owner->host->paused_until = 0;
        world_run(network.latency);
        slow->owner->host->paused_until = NEVER;
        world_run(50 * MILLISECOND);
        CU_ASSERT(arrives_within(healthy, 100000, 2 * MILLISECOND));
    }
    CU_ASSERT_EQUAL(ledger.delivered, 4);
    resume_all();
    ledger_end();
}

TEST(stalled_senders_hold_at_most_one_largest_message_in_all)
{
    const size_t senders = 20;

    ledger_begin(unit_seed(), senders + 1);
    struct program *reader =
        ledger_start(&world.hosts[0], OPTIONS("receive_budget", "1M", "max_message", "4M"));

    for (size_t i = 1; i <= senders; i++) {
        pause_inside(start_sender(i, reader), 2 * MIB);
        world_run(STALL_LIMIT);
        CU_ASSERT(heap.bytes < (1 + 4 + 2) * MIB + i * 100000);
    }
    resume_all();
    ledger_end();
}

/* Past CREDIT_STEP, which the ledger's messages do not reach. */
TEST(a_stalled_sender_loses_the_credit_that_it_has_not_heard_of)
{
    static uint8_t text[24 * MIB];
    const struct iovec piece = {text, sizeof text};
    oob_event *event;
    oob_peer peer;

    world_begin(unit_seed(), 2);
    struct host *reader = &world.hosts[0];
    struct host *sender = &world.hosts[1];
    REQUIRE(world_open(reader, OPTIONS("receive_budget", "1M")) == OOB_OK);
    REQUIRE(world_open(sender, NULL) == OOB_OK);
    REQUIRE(oob_connect(sender->endpoint, oob_address(reader->endpoint), &peer, NULL) == OOB_OK);
    for (size_t i = 0; i < sizeof text; i += 1000)
        text[i] = (uint8_t)world_between(1, 255);

    REQUIRE(oob_sendv(sender->endpoint, peer, 0, &piece, 1, 0, NULL) == OOB_OK);
    world_run(8 * network.latency);
    sender->paused_until = world.now + SECOND;
    world_run(STALL_LIMIT);
    CU_ASSERT(heap.bytes < CREDIT_STEP + 2 * MIB);

    world_run(SECOND);
    oob_event_free(oob_next_event(reader->endpoint));
    REQUIRE((event = oob_next_event(reader->endpoint)) && oob_event_size(event) == sizeof text);
    CU_ASSERT(memcmp(oob_event_data(event), text, sizeof text) == 0);
    oob_event_free(event);
    world_end();
}

/* How long a run of messages takes to a healthy peer, with `stuck_size` bytes queued for another.
 */
static uint64_t time_beside(size_t stuck_size, bool is_silent)
{
    struct pair pair = pair_begin(3, OPTIONS("send_budget", "256K", "receive_budget", "1"));
    struct program *third = ledger_start(&world.hosts[2], NULL);
    struct channel *stuck = ledger_connect(pair.near, pair.far->host, NETS);
    struct channel *healthy = ledger_connect(pair.near, third->host, NETS);

    cut_off(pair.far->host, is_silent);
    pair.far->hoards = true;
    ledger_send(stuck, 100000, 0);
    world_run(10 * MILLISECOND);
    ledger_send(stuck, stuck_size, 0);
    CU_ASSERT_EQUAL(ledger_send(stuck, 1, 0), stuck_size > 0 ? OOB_AGAIN : OOB_OK);

    uint64_t start = world.now;
    for (size_t sent = 0; sent < 20000; sent++)
        while (ledger_send(healthy, 64, 0) == OOB_AGAIN)
            for (CHECK(pair.near->awaits_writable); pair.near->awaits_writable;)
                CHECK(world_step(start + SECOND));
    while (third->channels->received < 20000)
        CHECK(world_step(start + SECOND));

    uint64_t time = world.now - start;
    CU_ASSERT(pair.near->host->endpoint->protocol.queued < stuck_size + MIB / 2);
    ledger_end();
    return time;
}

TEST(the_queue_of_a_silent_or_full_peer_does_not_slow_another)
{
    uint64_t alone = time_beside(0, false);

    CU_ASSERT(time_beside(MIB, true) < 2 * alone);
    CU_ASSERT(time_beside(MIB, false) < 2 * alone);
}
