/* What a program keeps with its peers, how silent ones end, and one message for many of them. */
#include <string.h>

#include "oob/endpoint/idle.h"
#include "tests/unit/embedding/sides.h"

#define RECEIVERS 3

static void *context_of_next(oob_endpoint *endpoint, int type)
{
    oob_event *event = await(endpoint, type);
    void *context = oob_event_peer_context(event);

    oob_event_free(event);
    return context;
}

TEST(a_pointer_reaches_the_events_of_a_peer_that_has_already_gone)
{
    struct sides sides = sides_open(NULL);
    int visitor;

    deliver(sides.near, sides.peer, "first and last", 14);
    oob_close(sides.near);
    while (counter(sides.far, "peers") > 0)
        REQUIRE(oob_process(sides.far) == OOB_OK);

    oob_event *connected = await(sides.far, OOB_EVENT_CONNECTED);
    oob_peer peer = oob_event_peer(connected);
    CU_ASSERT_PTR_NULL(oob_event_peer_context(connected));
    CU_ASSERT_EQUAL(oob_set_peer_context(sides.far, peer, &visitor), OOB_OK);
    CU_ASSERT_PTR_EQUAL(oob_peer_context(sides.far, peer), &visitor);
    CU_ASSERT_PTR_EQUAL(context_of_next(sides.far, OOB_EVENT_MESSAGE), &visitor);
    CU_ASSERT_PTR_EQUAL(context_of_next(sides.far, OOB_EVENT_DISCONNECTED), &visitor);

    CU_ASSERT_PTR_NULL(oob_peer_context(sides.far, peer));
    CU_ASSERT_EQUAL(oob_set_peer_context(sides.far, peer, &visitor), OOB_CLOSED);
    CU_ASSERT_EQUAL(oob_set_peer_context(sides.far, OOB_PEER_NONE, &visitor), OOB_INVALID);
    oob_event_free(connected);
    oob_close(sides.far);
}

TEST(a_pointer_outlasts_a_shutdown_but_not_a_disconnection)
{
    for (int disconnects = 0; disconnects < 2; disconnects++) {
        struct sides sides = sides_open(NULL);
        oob_peer back = side_connect(sides.far, sides.near);
        int partner;

        REQUIRE(oob_set_peer_context(sides.far, back, &partner) == OOB_OK);
        deliver(sides.near, sides.peer, "queued", 6);
        REQUIRE((disconnects ? oob_disconnect(sides.far, back)
                             : oob_shutdown(sides.far, -1, NULL)) == OOB_OK);
        CU_ASSERT(context_of_next(sides.far, OOB_EVENT_MESSAGE) == (disconnects ? NULL : &partner));
        sides_close(&sides);
    }
}

/* A visitor that works only inside calls, and makes no more, is as silent as one that crashed. */
TEST(a_service_frees_idle_peers_that_have_fallen_silent)
{
    oob_endpoint *service = side_open(OPTIONS("peer_timeout", "20ms"));
    oob_endpoint *visitors[IDLE_PEERS_SPARED + 1];

    for (size_t i = 0; i <= IDLE_PEERS_SPARED; i++) {
        visitors[i] = side_open(OPTIONS("progress", "manual"));
        side_connect(visitors[i], service);
        oob_event_free(await(visitors[i], OOB_EVENT_CONNECTED));
    }
    for (size_t i = 0; i <= IDLE_PEERS_SPARED; i++) {
        oob_event *ended = await(service, OOB_EVENT_DISCONNECTED);

        CU_ASSERT_STRING_EQUAL(oob_error_topic(oob_event_error(ended)), "peer-vanished");
        oob_event_free(ended);
    }
    CU_ASSERT_EQUAL(counter(service, "peers"), 0);

    oob_close(service);
    for (size_t i = 0; i <= IDLE_PEERS_SPARED; i++)
        oob_close(visitors[i]);
}

TEST(a_time_out_names_the_limit_that_applied)
{
    static const char *const limits[] = {"limit from peer_timeout", "limit from oob_watch()"};

    for (int watches = 0; watches < 2; watches++) {
        oob_endpoint *near = side_open(OPTIONS("peer_timeout", watches ? "1h" : "50ms"));
        oob_endpoint *silent = side_open(OPTIONS("progress", "manual"));

        oob_watch(near, side_connect(near, silent), watches ? 50 : OOB_WATCH_OFF);
        oob_event *ended = await(near, OOB_EVENT_DISCONNECTED);
        CU_ASSERT_PTR_NOT_NULL(strstr(oob_error_text(oob_event_error(ended)), limits[watches]));
        oob_event_free(ended);
        oob_close(near);
        oob_close(silent);
    }
}

TEST(one_call_sends_to_many_peers_and_passes_over_those_that_ended)
{
    static const size_t sizes[] = {0, 100, 5000, 400000};
    static uint8_t bytes[400000];
    oob_endpoint *sender = side_open(NULL);
    oob_endpoint *receivers[RECEIVERS];
    oob_peer peers[RECEIVERS + 1] = {OOB_PEER_NONE};

    for (size_t i = 0; i < RECEIVERS; i++) {
        receivers[i] = side_open(NULL);
        peers[i] = side_connect(sender, receivers[i]);
    }
    REQUIRE(oob_disconnect(sender, peers[0]) == OOB_OK);
    CU_ASSERT_EQUAL(oob_send_many(sender, peers, 1, 9, "", 0, 0), OOB_CLOSED);
    CU_ASSERT_EQUAL(oob_send_many(sender, peers, RECEIVERS + 1, 9, "", 0, 0), OOB_INVALID);
    CU_ASSERT_EQUAL(oob_send_many(sender, NULL, 0, 9, "", 0, 0), OOB_OK);

    for (uint32_t tag = 0; tag < sizeof sizes / sizeof *sizes; tag++) {
        memset(bytes, (int)tag, sizeof bytes);
        REQUIRE(oob_send_many(sender, peers, RECEIVERS, tag, bytes, sizes[tag], 0) == OOB_OK);
    }
    for (uint32_t tag = 0; tag < sizeof sizes / sizeof *sizes; tag++) {
        for (size_t i = 1; i < RECEIVERS; i++) {
            oob_event *message = await(receivers[i], OOB_EVENT_MESSAGE);
            const uint8_t *data = oob_event_data(message);
            size_t wrong = 0;

            REQUIRE(oob_event_tag(message) == tag && oob_event_size(message) == sizes[tag]);
            for (size_t at = 0; at < sizes[tag]; at++)
                wrong += data[at] != tag;
            CU_ASSERT_EQUAL(wrong, 0);
            oob_event_free(message);
        }
    }
    oob_close(sender);
    for (size_t i = 0; i < RECEIVERS; i++)
        oob_close(receivers[i]);
}
