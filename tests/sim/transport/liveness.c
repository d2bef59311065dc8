/* Dead peers are reported in time, live ones never, and every lent send ends. */
#include "tests/sim/transport/pair.h"

static struct channel *connected(struct pair pair)
{
    struct channel *channel = ledger_connect(pair.near, pair.far->host, NETS);

    ledger_settle(SECOND);
    ledger_rest();
    return channel;
}

static bool ended_between(const struct channel *channel, uint64_t earliest, uint64_t latest)
{
    return channel->status == OOB_TIMED_OUT && channel->ended_at >= earliest &&
           channel->ended_at <= latest + MILLISECOND;
}

TEST(a_dead_peer_is_reported_after_the_time_out_once_data_waits)
{
    struct pair pair = pair_begin(2, NULL);
    struct channel *channel = connected(pair);

    ledger_stop(pair.far, true);
    world_run(100 * SECOND);

    uint64_t due = world.now + 30 * SECOND;
    ledger.allows_endings = true;
    ledger_send(channel, 100000, SEND_LENT);
    ledger_settle(31 * SECOND);
    CU_ASSERT(ended_between(channel, due, due));
    CU_ASSERT_STRING_EQUAL(channel->topic, "peer-silent");
    ledger_end();
}

TEST(a_watched_peer_is_reported_while_idle_but_never_for_loss)
{
    struct pair pair = pair_begin(2, NULL);
    struct channel *channel = connected(pair);

    oob_watch(pair.near->host->endpoint, channel->handle, 2000);
    network.faults[NET_UD].loss = network.faults[NET_UDP].loss = 30;
    world_run(300 * SECOND);

    uint64_t death = world.now;
    ledger.allows_endings = true;
    ledger_stop(pair.far, true);
    world_run(3 * SECOND);
    CU_ASSERT(ended_between(channel, death, death + 2 * SECOND));
    ledger_end();
}

TEST(a_peer_that_nobody_waits_for_may_compute_for_ever)
{
    struct pair pair = pair_begin(2, NULL);
    struct channel *channel = ledger_connect(pair.near, pair.far->host, NETS);

    /* It leaves even the other side's first packet unanswered. */
    ledger_send(channel, 1, 0);
    pair.near->host->paused_until = world.now + 100 * SECOND;
    world_run(99 * SECOND);
    uint64_t sent = counter(pair.far, "packets_sent");
    world_run(SECOND / 2);
    CU_ASSERT_EQUAL(counter(pair.far, "packets_sent"), sent);

    ledger_send(pair.far->channels, 1, 0);
    ledger_settle(2 * SECOND);
    CU_ASSERT_EQUAL(ledger.delivered, 2);
    ledger_end();
}

TEST(a_suspended_watch_outlasts_any_silence)
{
    struct pair pair = pair_begin(2, OPTIONS("peer_timeout", "1s"));
    struct channel *channel = connected(pair);

    oob_watch(pair.near->host->endpoint, channel->handle, OOB_WATCH_SUSPENDED);
    pair.far->host->paused_until = world.now + 60 * SECOND;
    ledger_send(channel, 100, SEND_LENT);
    ledger_settle(61 * SECOND);
    CU_ASSERT_EQUAL(ledger.delivered, 1);
    ledger_end();
}

TEST(a_program_that_was_stopped_does_not_blame_its_peer)
{
    struct pair pair = pair_begin(2, NULL);
    struct channel *channel = connected(pair);

    oob_watch(pair.near->host->endpoint, channel->handle, 1000);
    world_run(SECOND);
    pair.near->host->paused_until = world.now + 60 * SECOND;
    world_run(70 * SECOND);
    CU_ASSERT_FALSE(channel->is_ended);
    ledger_end();
}

TEST(a_shutdown_waits_for_all_that_was_sent)
{
    struct pair pair = pair_begin(2, NULL);
    struct channel *channel = connected(pair);

    network.faults[NET_UD].loss = 20;
    ledger.allows_endings = true;
    for (size_t i = 0; i < 20; i++)
        ledger_send(channel, 50000, i % 2 ? SEND_LENT : 0);
    CU_ASSERT_EQUAL(ledger_shutdown(pair.near, -1), OOB_OK);
    CU_ASSERT_EQUAL(ledger.delivered, 20);
    ledger_end();
}

static int shut_down_unheard(int timeout_ms)
{
    struct pair pair = pair_begin(2, OPTIONS("peer_timeout", "1s"));
    struct channel *channel = connected(pair);

    ledger.allows_endings = true;
    cut_off(pair.far->host, true);
    ledger_send(channel, 100000, SEND_LENT);
    int status = ledger_shutdown(pair.near, timeout_ms);
    ledger_end();
    return status;
}

TEST(a_shutdown_that_cannot_deliver_says_why_and_returns_the_loans)
{
    CU_ASSERT_EQUAL(shut_down_unheard(0), OOB_TIMED_OUT);
    CU_ASSERT_EQUAL(shut_down_unheard(100), OOB_TIMED_OUT);
    CU_ASSERT_EQUAL(shut_down_unheard(-1), OOB_CLOSED);
}

TEST(a_disconnection_returns_loans_that_the_device_is_still_reading)
{
    struct pair pair = pair_begin(2, OPTIONS("zero_copy", "yes"));
    struct channel *channel = connected(pair);

    ledger.allows_endings = true;
    ledger_send(channel, 100000, SEND_LENT);
    ledger_send(channel, 100000, SEND_LENT);
    ledger_disconnect(channel);
    CU_ASSERT_PTR_NOT_NULL(pair.near->host->endpoint->loans.recalled);
    ledger_settle(SECOND);
    ledger_rest();
    CU_ASSERT_STRING_EQUAL(pair.far->channels->topic, "peer-closed");
    ledger_end();
}

static bool cell_is(const oob_table *table, size_t row, const char *name, const char *text)
{
    return oob_table_get(table, row, name) && strcmp(oob_table_get(table, row, name), text) == 0;
}

TEST(a_ping_finds_each_routes_state_and_its_largest_packet_to_the_byte)
{
    struct pair pair = pair_begin(2, NULL);
    struct channel *channel = connected(pair);
    oob_table *routes;

    pair.far->host->ports[NET_UD].is_deaf = true;
    network.faults[NET_UDP].path_mtu = 1237;
    ledger_ping(channel, 1000);
    ledger_settle(2 * SECOND);

    REQUIRE(oob_list_routes(pair.near->host->endpoint, channel->handle, &routes) == OOB_OK);
    CU_ASSERT_EQUAL(oob_table_rows(routes), 2);
    CU_ASSERT(cell_is(routes, 0, "link", "ud") && cell_is(routes, 0, "state", "silent"));
    CU_ASSERT(cell_is(routes, 1, "state", "working") && cell_is(routes, 1, "mtu", "1472"));
    CU_ASSERT(cell_is(routes, 1, "carried", "1237"));
    oob_table_free(routes);
    ledger_end();
}
