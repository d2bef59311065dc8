/* Urgent messages overtake all that waits, within a budget of their own. */
#include <string.h>

#include "tests/sim/transport/heap.h"
#include "tests/sim/transport/pair.h"

TEST(an_urgent_message_passes_spent_budgets_on_both_sides)
{
    struct pair pair = pair_begin(2, OPTIONS("send_budget", "1M", "receive_budget", "1M"));
    struct channel *channel = ledger_connect(pair.near, pair.far->host, NETS);

    pair.far->hoards = true;
    ledger_send(channel, LEDGER_MESSAGE_MAX, 0);
    world_run(SECOND);
    ledger_send(channel, LEDGER_MESSAGE_MAX, 0);
    CU_ASSERT_EQUAL(ledger_send(channel, 1, 0), OOB_AGAIN);

    CU_ASSERT_EQUAL(ledger_send(channel, 100, SEND_URGENT), OOB_OK);
    CU_ASSERT_EQUAL(ledger_send(channel, OOB_URGENT_MAX, SEND_URGENT | SEND_LENT), OOB_OK);
    world_run(2 * network.latency);
    CU_ASSERT_EQUAL(ledger.delivered, 3);

    pair.far->hoards = false;
    ledger_release(pair.far, SIZE_MAX);
    ledger_settle(SECOND);
    ledger_rest();
    ledger_end();
}

TEST(an_urgent_message_waits_for_no_window_and_for_no_lost_bulk_data)
{
    struct pair pair = pair_begin(2, NULL);
    struct channel *channel = ledger_connect(pair.near, pair.far->host, NETS);

    ledger_send(channel, LEDGER_MESSAGE_MAX, 0);
    world_run(6 * network.latency);
    network.faults[NET_UD].path_mtu = 1000;
    world_run(4 * network.latency);

    ledger_send(channel, 100, SEND_URGENT);
    world_run(2 * network.latency);
    CU_ASSERT_EQUAL(ledger.delivered, 1);
    ledger_settle(SECOND);
    ledger_end();
}

TEST(urgent_messages_to_a_reader_that_frees_none_are_refused_and_then_go_on)
{
    struct pair pair = pair_begin(2, NULL);
    struct channel *channel = ledger_connect(pair.near, pair.far->host, NETS);
    size_t before = heap.bytes;

    pair.far->hoards = true;
    while (ledger_send(channel, OOB_URGENT_MAX, SEND_URGENT) == OOB_OK)
        world_run(MILLISECOND);
    CU_ASSERT(heap.bytes - before < 3 * URGENT_BUDGET);
    CU_ASSERT_EQUAL(ledger_send(channel, 100000, 0), OOB_OK);

    /* Slow is not dead here either. */
    world_run(60 * SECOND);
    pair.far->hoards = false;
    ledger_release(pair.far, SIZE_MAX);
    ledger_settle(10 * MILLISECOND);
    CU_ASSERT_EQUAL(ledger.delivered, ledger.sent);
    ledger_rest();
    ledger_end();
}

TEST(an_urgent_message_overtakes_unread_events_but_not_its_peers_arrival)
{
    static const char large[OOB_URGENT_MAX + 1];
    static const uint32_t order[] = {0, 3, 4, 1, 2};
    struct pair pair = pair_begin(2, NULL);
    oob_endpoint *sender = pair.near->host->endpoint;
    oob_peer peer = ledger_connect(pair.near, pair.far->host, NETS)->handle;

    pair.far->host->after_turn = NULL;
    CU_ASSERT_EQUAL(oob_send(sender, peer, 0, large, sizeof large, OOB_URGENT), OOB_TOO_LARGE);
    for (uint32_t tag = 1; tag <= 4; tag++) {
        CU_ASSERT_EQUAL(oob_send(sender, peer, tag, NULL, 0, tag > 2 ? OOB_URGENT : 0), OOB_OK);
        world_run(MILLISECOND);
    }

    for (size_t i = 0; i < sizeof order / sizeof *order; i++) {
        oob_event *event = oob_next_event(pair.far->host->endpoint);

        REQUIRE(event && oob_event_type(event) == (i ? OOB_EVENT_MESSAGE : OOB_EVENT_CONNECTED));
        CU_ASSERT_EQUAL(oob_event_tag(event), order[i]);
        oob_event_free(event);
    }
    ledger_end();
}

/* The packet is made as for a host whose queue pairs have new numbers. */
TEST(an_urgent_message_comes_once_though_news_of_an_address_is_its_first_answer)
{
    struct pair pair = pair_begin(2, NULL);
    struct channel *channel = ledger_connect(pair.near, pair.far->host, NETS);
    struct link_address target = network_address(pair.near->host, NET_UD);
    struct burst news;

    pair.far->host->ports[NET_UD].is_mute = true;
    ledger_send(channel, 100, SEND_URGENT);
    world_run(2 * network.latency);
    REQUIRE(ledger.delivered == 1);

    pair.far->host->ports[NET_UD].is_mute = false;
    connection_transmit_frame(&peers_in_slot(&pair.far->host->endpoint->peers, 0)->connection,
                              &(struct wire_frame){.type = WIRE_ROUTES, .bytes = target.host}, 0,
                              world.now, &news);
    struct packet *packet = packet_new(pair.far->host, NET_UD, &target, news.length);
    memcpy(packet->bytes, news.whole.iov_base, news.length);
    network_inject(packet);

    ledger_settle(SECOND);
    ledger_rest();
    CU_ASSERT_EQUAL(counter(pair.far, "messages_received"), 1);
    ledger_end();
}

TEST(a_dead_peer_is_reported_while_an_urgent_message_waits)
{
    struct pair pair = pair_begin(2, OPTIONS("peer_timeout", "1s"));
    struct channel *channel = ledger_connect(pair.near, pair.far->host, NETS);

    ledger_settle(SECOND);
    ledger_rest();
    ledger_stop(pair.far, true);
    ledger.allows_endings = true;
    ledger_send(channel, 100, SEND_URGENT | SEND_LENT);
    ledger_settle(2 * SECOND);
    CU_ASSERT_STRING_EQUAL(channel->topic, "peer-silent");
    ledger_end();
}
