/* However a connection begins, there is one of it, and each message arrives once. */
#include "tests/sim/transport/pair.h"

#define OPENING_PACKETS 6

static unsigned seen;
static unsigned fates; /* a digit in base 3 for each opening packet: its number of copies */

static unsigned deal_fate(const struct packet *packet)
{
    unsigned fate = fates;

    for (unsigned i = 0; i < seen; i++)
        fate /= 3;
    return seen++ < OPENING_PACKETS ? fate % 3 : ledger_tap(packet);
}

static void open_once(enum net near_net, enum net far_net, bool both)
{
    struct pair pair = pair_begin(2, NULL);

    seen = 0;
    network.tap = deal_fate;
    ledger_send(ledger_connect(pair.near, pair.far->host, near_net), 100, 0);
    if (both)
        ledger_send(ledger_connect(pair.far, pair.near->host, far_net), 100, SEND_LENT);
    ledger_settle(3 * SECOND);
    ledger_rest();

    CHECK(ledger.delivered == ledger.sent);
    CHECK(counter(pair.near, "peers") == 1 && counter(pair.far, "peers") == 1);
    ledger_end();
}

TEST(any_opening_packet_may_be_lost_or_repeated)
{
    for (fates = 0; fates < 3 * 3 * 3 * 3 * 3 * 3; fates++) {
        open_once(NETS, NETS, false);
        open_once(NET_UDP, NETS, false);
        open_once(NETS, NETS, true);
        open_once(NET_UDP, NETS, true);
        open_once(NET_UDP, NET_UD, true);
    }
    CU_ASSERT(seen > OPENING_PACKETS);
}

TEST(the_first_message_needs_no_round_trip)
{
    struct pair pair = pair_begin(2, NULL);

    ledger_send(ledger_connect(pair.near, pair.far->host, NETS), 100, 0);
    world_run(network.latency * 3 / 2);
    CU_ASSERT_EQUAL(ledger.delivered, 1);
    CU_ASSERT(network.sent[NET_UD] > 0 && network.sent[NET_UDP] == 0);
    ledger_end();
}

TEST(a_host_and_port_that_is_a_known_peer_shares_its_connection)
{
    struct pair pair = pair_begin(2, NULL);
    struct channel *first = ledger_connect(pair.near, pair.far->host, NETS);
    struct channel *second = ledger_connect(pair.near, pair.far->host, NET_UDP);

    CU_ASSERT_PTR_EQUAL(ledger_connect(pair.near, pair.far->host, NETS), first);
    ledger_send(second, 100, SEND_LENT);
    ledger_send(first, 100, 0);
    ledger_settle(SECOND);
    CU_ASSERT(first != second && first->far_handle == second->far_handle);

    ledger.allows_endings = true;
    ledger_stop(pair.far, false);
    world_run(SECOND);
    CU_ASSERT(first->status == OOB_CLOSED && second->status == OOB_CLOSED);
    ledger_end();
}

TEST(ending_one_handle_of_a_connection_tells_the_others)
{
    struct pair pair = pair_begin(2, NULL);
    struct channel *first = ledger_connect(pair.near, pair.far->host, NETS);
    struct channel *second = ledger_connect(pair.near, pair.far->host, NET_UDP);
    struct channel *third = ledger_connect(pair.near, pair.far->host, NET_UDP);

    ledger_settle(SECOND);
    ledger.allows_endings = true;
    ledger_disconnect(second);
    CU_ASSERT(first->status == OOB_CLOSED && second->status == OOB_OK);
    CU_ASSERT_STRING_EQUAL(third->topic, "handle-shared");
    ledger_end();
}

TEST(an_endpoint_never_takes_itself_for_its_peer)
{
    struct pair pair = pair_begin(2, OPTIONS("peer_timeout", "1s"));
    oob_endpoint *endpoint = pair.near->host->endpoint;
    struct channel *channel = ledger_connect(pair.near, pair.near->host, NET_UDP);
    oob_peer peer;

    CU_ASSERT_EQUAL(oob_connect(endpoint, oob_address(endpoint), &peer, NULL), OOB_INVALID);
    ledger.allows_endings = true;
    ledger_send(channel, 100, 0);
    ledger_settle(2 * SECOND);
    CU_ASSERT(!channel->is_connected && ledger.delivered == 0);
    CU_ASSERT_STRING_EQUAL(channel->topic, "listener-silent");
    ledger_end();
}

TEST(a_peer_that_restarts_on_its_port_is_a_new_peer)
{
    struct pair pair = pair_begin(2, OPTIONS("peer_timeout", "1s"));
    struct channel *old = ledger_connect(pair.near, pair.far->host, NETS);

    ledger.allows_endings = true;
    ledger_send(old, 100, 0);
    ledger_settle(SECOND);

    /* Both sides' packets of the old connection arrive after the restart. */
    network.latency = 100 * MILLISECOND;
    ledger_send(old, 20000, SEND_LENT);
    ledger_send(pair.far->channels, 100, 0);
    world_run(MILLISECOND);
    ledger_stop(pair.far, true);
    network.latency = MILLISECOND;
    struct program *reborn = ledger_start(&world.hosts[1], NULL);
    struct channel *fresh = ledger_connect(pair.near, reborn->host, NET_UDP);

    ledger_send(fresh, 100, 0);
    ledger_settle(2 * SECOND);
    CU_ASSERT(old->status == OOB_TIMED_OUT && old->received == 1);
    CU_ASSERT(!fresh->is_ended && fresh->far_end == reborn);
    CU_ASSERT(reborn->channel_count == 1 && reborn->channels->received == 1);
    CU_ASSERT(counter(reborn, "misdirected_packets") > 0);
    ledger_end();
}

TEST(a_peer_that_has_dropped_us_says_so_without_a_time_out)
{
    struct pair pair = pair_begin(2, NULL);
    struct channel *channel = ledger_connect(pair.near, pair.far->host, NETS);

    ledger.allows_endings = true;
    ledger_settle(SECOND);
    cut_off(pair.far->host, true);
    ledger_disconnect(pair.far->channels);
    cut_off(pair.far->host, false);

    ledger_send(channel, 100, SEND_LENT);
    ledger_settle(SECOND);
    CU_ASSERT(channel->status == OOB_CLOSED && ledger.delivered == 0);
    CU_ASSERT_STRING_EQUAL(channel->topic, "peer-forgot");

    ledger_send(ledger_connect(pair.near, pair.far->host, NETS), 100, 0);
    ledger_settle(SECOND);
    CU_ASSERT_EQUAL(ledger.delivered, 1);
    ledger_end();
}
