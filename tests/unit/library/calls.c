/* The public calls on real sockets, over loopback. */
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>

#include "oob/endpoint/poller.h"
#include "oob/oob.h"
#include "tests/sim/transport/heap.h"
#include "tests/support/unit.h"
#include "tests/unit/library/couple.h"

TEST(the_largest_message_passes_in_the_most_pieces)
{
    static struct iovec pieces[OOB_PIECES_MAX + 1];
    static uint8_t text[OOB_MESSAGE_MAX / OOB_PIECES_MAX + 256];
    const size_t piece_size = OOB_MESSAGE_MAX / OOB_PIECES_MAX;
    struct couple couple = couple_open();
    oob_endpoint *sender = couple.sides[0];
    size_t wrong = 0;

    for (size_t i = 0; i < sizeof text; i++)
        text[i] = (uint8_t)(i * 7 + i / 256);
    for (size_t i = 0; i < OOB_PIECES_MAX; i++)
        pieces[i] = (struct iovec){text + i % 251, piece_size};

    CU_ASSERT_EQUAL(oob_sendv(sender, couple.peer, 1, pieces, OOB_PIECES_MAX + 1, 0, NULL),
                    OOB_TOO_LARGE);
    pieces[0].iov_len++;
    CU_ASSERT_EQUAL(oob_sendv(sender, couple.peer, 1, pieces, OOB_PIECES_MAX, 0, NULL),
                    OOB_TOO_LARGE);
    pieces[0].iov_len--;
    REQUIRE(oob_sendv(sender, couple.peer, 1, pieces, OOB_PIECES_MAX, 0, text) == OOB_OK);

    oob_event *event = await(&couple, 1, OOB_EVENT_MESSAGE);
    REQUIRE(oob_event_size(event) == OOB_MESSAGE_MAX);
    for (size_t i = 0; i < OOB_PIECES_MAX; i++)
        wrong += memcmp((const char *)oob_event_data(event) + i * piece_size, pieces[i].iov_base,
                        piece_size) != 0;
    CU_ASSERT_EQUAL(wrong, 0);
    oob_event_free(event);

    event = await(&couple, 0, OOB_EVENT_SENT);
    CU_ASSERT(oob_event_status(event) == OOB_OK && oob_event_context(event) == text);
    oob_event_free(event);
    couple_close(&couple);
}

TEST(bad_arguments_are_refused)
{
    struct couple couple = couple_open();
    oob_endpoint *endpoint = couple.sides[0];
    oob_region *region;
    uint64_t value;

    CU_ASSERT_EQUAL(oob_send(endpoint, couple.peer, 0, NULL, 1, 0), OOB_INVALID);
    CU_ASSERT_EQUAL(oob_send(endpoint, couple.peer, 0, "x", 1, 4), OOB_INVALID);
    CU_ASSERT_EQUAL(oob_send(endpoint, couple.peer, 0, "x", SIZE_MAX, 0), OOB_TOO_LARGE);
    CU_ASSERT_EQUAL(oob_send(endpoint, OOB_PEER_NONE, 0, "x", 1, 0), OOB_INVALID);
    CU_ASSERT_EQUAL(oob_sendv(endpoint, couple.peer, 0, NULL, 1, 0, NULL), OOB_INVALID);
    CU_ASSERT_EQUAL(oob_watch(endpoint, couple.peer, -2), OOB_INVALID);
    CU_ASSERT_EQUAL(oob_ping(endpoint, couple.peer, 0), OOB_INVALID);
    CU_ASSERT_EQUAL(oob_register(endpoint, NULL, 1, &region, NULL), OOB_INVALID);
    CU_ASSERT_EQUAL(oob_counter(endpoint, "nothing", &value), OOB_INVALID);
    CU_ASSERT_EQUAL(oob_open(NULL, &endpoint, NULL), OOB_INVALID);

    CU_ASSERT_EQUAL(oob_shutdown(endpoint, 0, NULL), OOB_OK);
    CU_ASSERT_EQUAL(oob_shutdown(endpoint, 0, NULL), OOB_CLOSED);
    CU_ASSERT_EQUAL(oob_send(endpoint, couple.peer, 0, "x", 1, 0), OOB_CLOSED);
    CU_ASSERT_EQUAL(oob_connect(endpoint, "127.0.0.1:1", &couple.peer, NULL), OOB_CLOSED);
    couple_close(&couple);
}

TEST(a_peer_with_no_link_in_common_is_refused_at_once)
{
    struct couple couple = couple_open();
    oob_error *error = NULL;
    oob_peer peer;

    REQUIRE(oob_connect(couple.sides[0], "oob1/00000000000000ff/ib,fe80::1,72,4096,ffff,9", &peer,
                        &error) == OOB_NO_ROUTE);
    CU_ASSERT_STRING_EQUAL(oob_error_topic(error), "no-common-route");
    oob_error_free(error);
    couple_close(&couple);
}

TEST(a_taken_event_outlives_its_endpoint)
{
    struct couple couple = couple_open();

    REQUIRE(oob_send(couple.sides[0], couple.peer, 9, "kept", 4, OOB_ENCRYPT) == OOB_OK);
    oob_event *event = await(&couple, 1, OOB_EVENT_MESSAGE);
    couple_close(&couple);

    CU_ASSERT(oob_event_tag(event) == 9 && memcmp(oob_event_data(event), "kept", 4) == 0);
    CU_ASSERT_EQUAL((uintptr_t)oob_event_data(event) % _Alignof(max_align_t), 0);
    oob_event_free(event);
}

static void do_nothing(int number)
{
    (void)number;
}

TEST(a_wait_ends_on_its_time_or_on_a_signal)
{
    const struct itimerval often = {{0, 10000}, {0, 10000}};
    oob_endpoint *endpoint;

    REQUIRE(open_endpoint(&endpoint, NULL) == OOB_OK);
    CU_ASSERT_EQUAL(oob_wait(endpoint, 0), OOB_TIMED_OUT);
    CU_ASSERT_EQUAL(oob_wait(endpoint, 5), OOB_TIMED_OUT);

    signal(SIGALRM, do_nothing);
    setitimer(ITIMER_REAL, &often, NULL);
    CU_ASSERT_EQUAL(oob_wait(endpoint, PATIENCE_MS), OOB_AGAIN);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    oob_close(endpoint);
}

/* A slow machine loosens the bound, and so cannot fail this. */
TEST(a_spinning_wait_reads_no_more_than_once_a_millisecond_while_events_are_queued)
{
    setenv("OOB_BUSY_POLL", "yes", 1);
    struct couple couple = couple_open();
    unsetenv("OOB_BUSY_POLL");

    uint64_t start = poller_now();
    uint64_t seen = 0;
    uint64_t reads = 0;

    for (int round = 0; round < 2000; round++) {
        uint64_t packets;

        REQUIRE(oob_send(couple.sides[0], couple.peer, 0, "", 0, 0) == OOB_OK);
        REQUIRE(oob_process(couple.sides[0]) == OOB_OK);
        int status = oob_wait(couple.sides[1], 0);

        REQUIRE(oob_counter(couple.sides[1], "packets_received", &packets) == OOB_OK);
        reads += status == OOB_OK && packets > seen;
        seen = packets;
    }
    CU_ASSERT(reads > 0 && reads <= (poller_now() - start) / 1000000 + 2);
    couple_close(&couple);
}

static int open_and_list(oob_error **error)
{
    oob_endpoint *endpoint = NULL;
    oob_table *tables[3] = {NULL};
    oob_region *region;
    int status = open_endpoint(&endpoint, error);

    if (status == OOB_OK)
        status = oob_register(endpoint, "text", 4, &region, error);
    if (status == OOB_OK)
        status = oob_list_options(&tables[0]);
    if (status == OOB_OK)
        status = oob_list_counters(endpoint, &tables[1]);
    if (status == OOB_OK)
        status = oob_list_links(NULL, &tables[2], error);
    for (size_t i = 0; i < 3; i++)
        oob_table_free(tables[i]);
    oob_close(endpoint);
    return status;
}

TEST(opening_and_listing_survive_the_failure_of_each_allocation)
{
    size_t before = heap.bytes;
    size_t failures = 0;

    do {
        oob_error *error = NULL;

        heap.calls = 0;
        heap.failing++;
        int status = open_and_list(&error);
        failures += status != OOB_OK;
        oob_error_free(error);
        CU_ASSERT(status == OOB_OK || (status == OOB_NO_MEMORY && heap.failing <= heap.calls));
        CU_ASSERT_EQUAL(heap.bytes, before);
    } while (heap.failing <= heap.calls);
    heap.failing = 0;
    CU_ASSERT(failures > 20);
}
