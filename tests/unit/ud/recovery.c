/* Queue pairs and devices that fail, and verbs and allocations that are refused. */
#include "tests/unit/ud/station.h"

static const char *const profiles[] = {WORKING_PROFILES};

static struct station *one;
static struct station *other;

static void open_pair(const char *profile)
{
    stations_clear();
    one = station_open(station_with(profile));
    other = station_open(station_with(profile));
}

/* Sends `count` datagrams in one post, of which the first fails. */
static void send_spoilt(const struct link_route *route, int count)
{
    fake_spoil_next_send(one->device);
    for (int i = 0; i < count; i++)
        REQUIRE(queue_bytes(one, route, "lost", sizeof("lost")) == 0);
    one->call->flush(one->link);
}

/* Both ways work, and the whole pool is posted again. Where a reset works, the address stays. */
static void expect_recovery_in_place(void)
{
    STEP_UNTIL(one->link->counters.device_recoveries > 0);
    stations_settle();
    deliver(one, other);

    unsigned arrivals = one->arrivals;
    uint64_t buffers = one->link->counters.receive_buffers;
    for (uint64_t i = 0; i < buffers; i++)
        fake_intrude(one->device, 1);
    STEP_UNTIL(one->arrivals == arrivals + buffers);
    stations_settle();

    deliver(other, one);
    CU_ASSERT_EQUAL(one->changes, one->device->profile.reset != FAKE_RESET_WORKS);
    CU_ASSERT(one->notice_count == 0 && fake_counts.drops == 0);
}

TEST(a_failed_send_is_found_by_the_next_and_repaired_from_sqe_or_err)
{
    for (size_t i = 0; i < COUNT_OF(profiles); i++) {
        open_pair(profiles[i]);
        struct link_route route = route_between(one, other);

        send_spoilt(&route, 5);
        deliver_on(one, &route, other);
        CU_ASSERT_EQUAL(one->link->counters.device_recoveries, 1);
        expect_recovery_in_place();
    }
}

TEST(a_failed_send_is_found_though_no_other_follows)
{
    open_pair("roce");
    struct link_route route = route_between(one, other);

    send_spoilt(&route, 1);
    expect_recovery_in_place();
}

TEST(leaving_sqe_loses_nothing_that_had_arrived)
{
    open_pair("infiniband");
    struct link_route route = route_between(one, other);

    send_spoilt(&route, 1);
    fake_intrude(one->device, 1);

    deliver_on(one, &route, other);
    CU_ASSERT(one->arrivals == 1 && one->link->counters.device_recoveries == 1);
}

TEST(a_datagram_too_large_for_any_port_is_survived)
{
    for (size_t i = 0; i < COUNT_OF(profiles); i++) {
        open_pair(profiles[i]);
        fake_intrude(one->device, 1);
        fake_intrude(one->device, 9000);
        expect_recovery_in_place();
    }
}

TEST(a_queue_pair_that_fails_in_silence_is_found_by_its_flushed_receives)
{
    open_pair("roce");
    fake_break_queue_pairs(one->device);
    expect_recovery_in_place();
}

TEST(every_asynchronous_event_leaves_a_working_link)
{
    for (int type = IBV_EVENT_CQ_ERR; type <= IBV_EVENT_WQ_FATAL + 1; type++) {
        bool is_fatal = type == IBV_EVENT_CQ_ERR || type == IBV_EVENT_DEVICE_FATAL;
        bool breaks_queue_pair = type >= IBV_EVENT_QP_FATAL && type <= IBV_EVENT_QP_ACCESS_ERR;

        open_pair("infiniband");
        if (breaks_queue_pair)
            fake_break_queue_pairs(one->device);
        fake_raise(one->device, type);
        stations_settle();

        deliver(one, other);
        deliver(other, one);
        CU_ASSERT_EQUAL(one->link->counters.device_recoveries, is_fatal || breaks_queue_pair);
        CU_ASSERT_EQUAL(one->changes, is_fatal);
    }
}

TEST(after_a_fatal_error_the_device_is_reopened_with_its_pools_and_regions)
{
    open_pair("infiniband");
    const struct link_counters *counters = &one->link->counters;
    struct iovec pieces[] = {{patterned(30000), 30000}, {patterned(30000), 30000}};
    struct link_route route = route_between(one, other);
    struct link_region *region;

    REQUIRE(one->call->add_region(one->link, pieces[0].iov_base, 30000, &region, NULL) == 0);
    struct message recalled = lend_message(one, pieces, 2);
    struct message going_on = lend_message(one, pieces, 2);

    fake_settings.holds_sends = true;
    send_train(one, &route, &recalled, 0);
    send_train(one, &route, &going_on, 0);
    CU_ASSERT(!one->call->recall(one->link, recalled.loan));

    fake_kill(one->device);
    STEP_UNTIL(one->returns == 1);
    CU_ASSERT(local_count(one) == 0 && counters->pinned_bytes == 0 &&
              counters->receive_buffers == 0);
    CU_ASSERT_EQUAL(one->call->room(one->link, &route), -ENETDOWN);

    fake_release_sends();
    one->device->is_dead = false;
    STEP_UNTIL(one->changes == 2);

    uint64_t zero_copy_bytes = counters->zero_copy_bytes;
    expect_message(other, going_on.size);
    send_train(one, &route, &going_on, 0);
    STEP_UNTIL(other->message_bytes == going_on.size);
    check_message(other, &going_on);
    CU_ASSERT(one->call->recall(one->link, going_on.loan));

    uint64_t registrations = counters->registrations;
    send_message(one, other, pieces, 1);
    CU_ASSERT_EQUAL(counters->registrations, registrations);
    CU_ASSERT_EQUAL(counters->zero_copy_bytes - zero_copy_bytes, 90000);
    CU_ASSERT(one->notice_count == 1 && is_about(one->notice, "rdma-device-lost", "fake0"));
}

TEST(a_removed_device_is_let_go_and_taken_up_when_it_returns)
{
    open_pair("roce");
    struct link_route route = route_between(one, other);

    deliver_on(one, &route, other);
    one->device->is_removed = true;
    recheck(one);
    STEP_UNTIL(one->device->open_count == 0);
    CU_ASSERT(is_about(one->notice, "rdma-device-lost", "removed"));

    one->device->is_removed = false;
    STEP_UNTIL(one->changes == 2);
    deliver_on(one, &route, other);
    deliver(other, one);
}

TEST(datagrams_stay_valid_until_the_next_receive_although_the_device_dies)
{
    open_pair("roce");
    struct link_route route = route_between(one, other);
    struct link_datagram datagram;

    REQUIRE(queue_bytes(one, &route, "kept", sizeof("kept")) == 0);
    one->call->flush(one->link);
    REQUIRE(other->call->receive(other->link, &datagram, 1) == 1);

    fake_kill(other->device);
    recheck(other);
    other->call->room(other->link, &datagram.source);
    CU_ASSERT_STRING_EQUAL(datagram.bytes, "kept");
}

/* A link's whole life, in which anything may be refused once. It has to end up working. */
static void live_through(const uint8_t *bytes)
{
    struct iovec pieces[] = {{(void *)bytes, 20000}, {(void *)(bytes + 30000), 20000}};
    struct link_address listener = {.host = {[10] = 0xff, 0xff, 192, 0, 2, 1}, .port = 7000};
    struct link_region *region;

    one->options.first_port = one->options.last_port = 7000;
    one->answer_size = 1;
    if (station_try_open(one) != 0)
        station_open(one);
    if (one->call->add_region(one->link, bytes, 20000, &region, &one->report) != 0)
        CU_ASSERT_PTR_NOT_NULL(one->report);
    deliver_eventually(one, one);

    struct link_route route = route_between(one, one);
    struct message message = lend_message(one, pieces, 2);
    send_train(one, &route, &message, 0);
    for (int i = 0; i < 40; i++)
        fake_intrude(one->device, 1);
    fake_spoil_next_send(one->device);
    one->call->send_hello(one->link, &listener, bytes, 1);
    deliver_eventually(one, one);

    send_train(one, &route, &message, 0);
    fake_raise(one->device, IBV_EVENT_DEVICE_FATAL);
    deliver_eventually(one, one);
    if (message.loan && !one->call->recall(one->link, message.loan))
        STEP_UNTIL(one->returns == 1);
}

TEST(each_verb_fails_at_each_call)
{
    static const char *const kinds[] = {"roce", "narrow", "irdma"};

    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        unsigned call = 0;

        do {
            stations_clear();
            one = station_with(kinds[i]);
            fake_settings.failing_call = ++call;
            live_through(patterned(50000));
        } while (fake_counts.calls >= call);
        CU_ASSERT(call > 50);
    }
}

TEST(each_allocation_fails_in_turn)
{
    unsigned allocation = 0;

    do {
        stations_clear();
        one = station_with("roce");
        failing_allocation = ++allocation;
        live_through(patterned(50000));
    } while (failing_allocation == 0);

    CU_ASSERT(allocation > 20);
    stations_clear();
}
