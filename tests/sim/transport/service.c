/* An endpoint that serves many peers for long: what it keeps of them, and what it sends to all. */
#include <stdio.h>
#include <string.h>

#include "oob/endpoint/idle.h"
#include "tests/sim/transport/fake_link.h"
#include "tests/sim/transport/heap.h"
#include "tests/sim/transport/pair.h"

#define RESIDENTS 8
#define VISITORS 1000
#define SWEEP (IDLE_TIMEOUTS_A_SWEEP * SECOND) /* with a peer_timeout of 1 s */
#define SHARED_BYTES ((size_t)1 << 20)

static size_t vanished, ended_otherwise, messages;

static void count_events(struct host *host)
{
    oob_event *event;

    while ((event = oob_next_event(host->endpoint))) {
        const oob_error *error = oob_event_error(event);

        if (error && strcmp(oob_error_topic(error), "peer-vanished") == 0)
            vanished += oob_event_status(event) == OOB_TIMED_OUT;
        else
            ended_otherwise += oob_event_type(event) == OOB_EVENT_DISCONNECTED;
        messages += oob_event_type(event) == OOB_EVENT_MESSAGE;
        oob_event_free(event);
    }
}

/* The service is host 0, and knows the residents on the next hosts. */
static oob_endpoint *begin(oob_peer residents[RESIDENTS])
{
    world_begin(unit_seed(), RESIDENTS + 2);
    vanished = ended_otherwise = messages = 0;
    for (size_t i = 0; i <= RESIDENTS; i++) {
        REQUIRE(world_open(&world.hosts[i], OPTIONS("peer_timeout", "1s")) == OOB_OK);
        world.hosts[i].after_turn = count_events;
    }
    for (size_t i = 0; i < RESIDENTS; i++)
        REQUIRE(oob_connect(world.hosts[0].endpoint, oob_address(world.hosts[i + 1].endpoint),
                            &residents[i], NULL) == OOB_OK);
    world_run(SECOND);
    return world.hosts[0].endpoint;
}

static void visit_and_crash(struct host *visitor, const oob_endpoint *service)
{
    oob_peer peer;

    REQUIRE(world_open(visitor, NULL) == OOB_OK);
    REQUIRE(oob_connect(visitor->endpoint, oob_address(service), &peer, NULL) == OOB_OK);
    world_run(SWEEP / 25);
    cut_off(visitor, true);
    world_close(visitor);
    cut_off(visitor, false);
}

TEST(idle_peers_that_crashed_are_freed_and_live_ones_stay)
{
    oob_peer residents[RESIDENTS];
    oob_endpoint *service = begin(residents);
    uint64_t most = 0;

    REQUIRE(oob_watch(service, residents[0], OOB_WATCH_SUSPENDED) == OOB_OK);
    world.hosts[1].paused_until = NEVER;
    for (size_t i = 0; i < VISITORS; i++) {
        visit_and_crash(&world.hosts[RESIDENTS + 1], service);
        most = MAX(most, service->peers.count);
    }
    CU_ASSERT(most <= RESIDENTS + IDLE_PEERS_SPARED + 4 * 25);

    /* Once no more come, the sweeps end. */
    uint64_t until = world.now + 10 * SWEEP;
    while (world_step(NEVER))
        REQUIRE(world.now < until);
    CU_ASSERT(service->peers.count <= IDLE_PEERS_SPARED && ended_otherwise == 0);
    CU_ASSERT_EQUAL(vanished + service->peers.count, VISITORS + RESIDENTS);

    world.hosts[1].paused_until = 0;
    REQUIRE(oob_send_many(service, residents, RESIDENTS, 0, NULL, 0, 0) == OOB_OK);
    world_run(SECOND);
    CU_ASSERT_EQUAL(messages, RESIDENTS);
    world_end();
}

TEST(an_address_that_was_given_out_never_changes)
{
    oob_peer residents[RESIDENTS];
    oob_endpoint *service = begin(residents);
    const char *first = oob_address(service);
    char copy[256];

    snprintf(copy, sizeof copy, "%s", first);
    for (uint8_t change = 1; change <= 2; change++) {
        world.hosts[0].ports[NET_UDP].generation = change % 2;
        fake_link_announce(&world.hosts[0], NET_UDP);
        world_run(SECOND);

        /* The same addresses as before take no more memory. */
        CU_ASSERT(change % 2 ? strcmp(oob_address(service), copy) != 0
                             : oob_address(service) == first);
        CU_ASSERT_STRING_EQUAL(first, copy);
    }
    world_end();
}

TEST(a_message_for_many_peers_is_held_once_until_the_last_has_it)
{
    static const char bytes[SHARED_BYTES];
    oob_peer residents[RESIDENTS];
    oob_endpoint *service = begin(residents);
    size_t before = heap.bytes;

    cut_off(&world.hosts[1], true);
    REQUIRE(oob_send_many(service, residents, RESIDENTS, 0, bytes, sizeof bytes, 0) == OOB_OK);
    CU_ASSERT(heap.bytes - before < SHARED_BYTES * 5 / 4);

    world_run(SECOND * 3 / 4);
    CU_ASSERT(messages == RESIDENTS - 1 && heap.bytes > before + SHARED_BYTES);
    world_run(2 * SECOND);
    CU_ASSERT(ended_otherwise == 1 && heap.bytes < before + SHARED_BYTES);
    world_end();
}

TEST(without_memory_a_message_for_many_fails_whole_or_ends_one_connection)
{
    static const char bytes[10000];
    bool has_failed = true;

    for (size_t failing = 1; has_failed; failing++) {
        oob_peer residents[RESIDENTS];
        oob_endpoint *service = begin(residents);

        heap.failing = heap.calls + failing;
        int status = oob_send_many(service, residents, RESIDENTS, 0, bytes, sizeof bytes, 0);
        has_failed = heap.calls >= heap.failing;
        heap.failing = 0;

        world_run(SECOND);
        CU_ASSERT(status == OOB_OK || status == OOB_NO_MEMORY);
        CU_ASSERT(service->peers.count >= RESIDENTS - 1);
        CU_ASSERT_EQUAL(messages, status == OOB_OK ? service->peers.count : 0);
        world_end();
    }
}
