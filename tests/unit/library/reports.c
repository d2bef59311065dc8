/* The reports that only a program can provoke. tests/cli/reports.bats has those that oob-ping can.
 */
#include <stdbool.h>
#include <string.h>

#include "oob/endpoint/output.h"
#include "tests/sim/transport/heap.h"
#include "tests/support/unit.h"
#include "tests/unit/library/couple.h"

#define MOST_TURNS 100000

static bool says(const oob_error *error, const char *topic, const char *words)
{
    return error && strcmp(oob_error_topic(error), topic) == 0 &&
           strstr(oob_error_text(error), words);
}

/* Frees the report. */
static bool gave(oob_error **error, const char *topic, const char *words)
{
    bool matches = says(*error, topic, words);

    oob_error_free(*error);
    *error = NULL;
    return matches;
}

static bool ends_with(const struct couple *couple, int side, int status, const char *topic)
{
    oob_event *event = await(couple, side, OOB_EVENT_DISCONNECTED);
    bool matches =
        oob_event_status(event) == status && says(oob_event_error(event), topic, "127.0.0.1");

    oob_event_free(event);
    return matches;
}

/* Both sides know each other, and nothing is under way. */
static struct couple couple_acquainted(void)
{
    const struct iovec piece = {"hello", 5};
    struct couple couple = couple_open();

    REQUIRE(oob_sendv(couple.sides[0], couple.peer, 0, &piece, 1, 0, NULL) == OOB_OK);
    oob_event_free(await(&couple, 0, OOB_EVENT_SENT));
    oob_event_free(await(&couple, 1, OOB_EVENT_MESSAGE));
    return couple;
}

TEST(a_missing_or_short_key_is_explained)
{
    oob_config *config = oob_config_new();
    oob_error *error = NULL;
    oob_endpoint *endpoint;

    oob_config_set_key(config, "short", 5, &error);
    CU_ASSERT(gave(&error, "key-too-short", "has 5 bytes, but needs at least 32"));
    oob_open(config, &endpoint, &error);
    CU_ASSERT(gave(&error, "key-missing", "oob_config_set_key"));
    oob_config_free(config);
}

TEST(misuse_of_an_endpoint_is_explained)
{
    struct couple couple = couple_open();
    oob_endpoint *endpoint = couple.sides[0];
    oob_error *error = NULL;
    oob_region *region;
    oob_peer peer;

    oob_connect(endpoint, oob_address(endpoint), &peer, &error);
    CU_ASSERT(gave(&error, "address-own", "its own address"));
    oob_register(endpoint, "text", 0, &region, &error);
    CU_ASSERT(gave(&error, "region-invalid", "empty"));

    REQUIRE(oob_shutdown(endpoint, 0, NULL) == OOB_OK);
    oob_connect(endpoint, oob_address(couple.sides[1]), &peer, &error);
    CU_ASSERT(gave(&error, "endpoint-shut-down", "already"));
    couple_close(&couple);
}

TEST(a_shutdown_names_the_peer_that_it_waited_for)
{
    struct couple couple = couple_acquainted();
    oob_error *error = NULL;

    REQUIRE(oob_send(couple.sides[0], couple.peer, 0, "x", 1, 0) == OOB_OK);
    CU_ASSERT_EQUAL(oob_shutdown(couple.sides[0], 20, &error), OOB_TIMED_OUT);
    CU_ASSERT(says(error, "shutdown-timed-out", "127.0.0.1"));
    CU_ASSERT(gave(&error, "shutdown-timed-out", "after 20 ms"));
    couple_close(&couple);
}

TEST(a_shutdown_counts_the_peers_that_left_too_soon)
{
    struct couple couple = couple_acquainted();
    oob_error *error = NULL;

    REQUIRE(oob_send(couple.sides[0], couple.peer, 0, "x", 1, 0) == OOB_OK);
    oob_close(couple.sides[1]);
    CU_ASSERT_EQUAL(oob_shutdown(couple.sides[0], PATIENCE_MS, &error), OOB_CLOSED);
    CU_ASSERT(gave(&error, "shutdown-peers-gone", "1 of the peers"));
    oob_close(couple.sides[0]);
}

TEST(a_program_that_computed_for_too_long_learns_that_it_was_given_up)
{
    struct couple couple = couple_acquainted();

    REQUIRE(oob_watch(couple.sides[0], couple.peer, 50) == OOB_OK);
    REQUIRE(oob_wait(couple.sides[0], PATIENCE_MS) == OOB_OK);
    CU_ASSERT(ends_with(&couple, 0, OOB_TIMED_OUT, "peer-silent"));
    CU_ASSERT(ends_with(&couple, 1, OOB_TIMED_OUT, "peer-gave-up"));
    couple_close(&couple);
}

TEST(an_acknowledgement_of_what_was_never_sent_is_reported_on_both_sides)
{
    const struct wire_frame lie = {.type = WIRE_ACK, .ack = {.largest = 1000000, .words = 1}};
    struct couple couple = couple_acquainted();
    struct peer *peer = peers_find(&couple.sides[0]->peers, couple.peer);

    REQUIRE(output_frame(peer, &peer->route, &lie, 0) == 0);
    links_flush(&couple.sides[0]->links);
    CU_ASSERT(ends_with(&couple, 1, OOB_PROTOCOL, "protocol-broken"));
    CU_ASSERT(ends_with(&couple, 0, OOB_PROTOCOL, "protocol-broken"));
    couple_close(&couple);
}

TEST(a_sender_learns_that_its_peer_ran_out_of_memory)
{
    struct couple couple = couple_acquainted();
    oob_endpoint *receiver = couple.sides[1];
    uint64_t peers = 1;

    /* The receiver rides out some failures, so each of its next few allocations takes a turn. */
    for (unsigned turn = 0; peers > 0; turn++) {
        REQUIRE(turn < MOST_TURNS);
        REQUIRE(oob_send(couple.sides[0], couple.peer, 0, "x", 1, 0) == OOB_OK);
        oob_process(couple.sides[0]);

        heap.failing = heap.calls + 1 + turn % 4;
        oob_process(receiver);
        heap.failing = 0;
        REQUIRE(oob_counter(receiver, "peers", &peers) == OOB_OK);
    }
    CU_ASSERT(ends_with(&couple, 0, OOB_NO_MEMORY, "peer-out-of-memory"));
    couple_close(&couple);
}
