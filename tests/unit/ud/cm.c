/* First contact through librdmacm. */
#include "tests/unit/ud/station.h"

#define PORT 7000

static struct station *listener;
static struct station *caller;
static struct link_address target;

static void open_pair(uint16_t last_port)
{
    stations_clear();
    listener = station_with("roce");
    listener->options.first_port = PORT;
    listener->options.last_port = last_port;
    listener->answer_size = 1;
    caller = station_open(station_with("roce"));

    target = (struct link_address){.port = PORT, .kind = LINK_UDP};
    memcpy(target.host, best_local(station_open(listener)).address.host, sizeof(target.host));
}

static int send_hello(uint8_t last_byte, size_t size)
{
    uint8_t bytes[LINK_HELLO_MAX] = {0};

    bytes[size - 1] = last_byte;
    return caller->call->send_hello(caller->link, &target, bytes, size);
}

TEST(a_hello_and_its_answer_keep_their_sizes)
{
    static const size_t sizes[] = {1, 57, LINK_HELLO_MAX};

    open_pair(PORT);
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        listener->answer_size = sizes[COUNT_OF(sizes) - 1 - i];
        send_hello('h', sizes[i]);

        STEP_UNTIL(caller->arrivals == i + 1);
        CU_ASSERT_EQUAL(caller->last_size, listener->answer_size);
        CU_ASSERT(caller->last[caller->last_size - 1] == 'h' && caller->source.remote.kind == 0);
    }

    struct link_address expected = best_local(listener).address;
    CU_ASSERT_EQUAL(memcmp(&listener->asked_at, &expected, sizeof(expected)), 0);
}

TEST(repeats_of_a_hello_are_merged_and_different_ones_are_bounded)
{
    open_pair(PORT);
    for (int i = 0; i < 100; i++)
        send_hello('h', 1);
    stations_settle();
    CU_ASSERT_EQUAL(fake_counts.lookups, 1);

    for (int i = 0; i < 200; i++)
        send_hello((uint8_t)i, 1);
    stations_settle();
    CU_ASSERT(fake_counts.lookups == 1 + 64 && caller->arrivals == 1 + 64);
}

TEST(a_refused_hello_gets_no_answer_and_can_be_repeated)
{
    open_pair(PORT);
    listener->answer_size = 0;
    send_hello('h', 1);
    stations_settle();
    CU_ASSERT(listener->hellos == 1 && caller->arrivals == 0);

    listener->answer_size = 1;
    CU_ASSERT_EQUAL(send_hello('h', 1), EKEYREJECTED);
    STEP_UNTIL(caller->arrivals == 1);
}

TEST(a_range_of_ports_does_not_listen)
{
    open_pair(PORT + 1);
    send_hello('h', 1);
    stations_settle();
    CU_ASSERT(fake_counts.lookups == 1 && listener->hellos == 0);
    CU_ASSERT_EQUAL(send_hello('h', 1), ECONNREFUSED);
    CU_ASSERT_EQUAL(send_hello('i', 1), 0);
}

TEST(a_hello_on_a_device_that_the_listener_left_out_is_not_heard)
{
    open_pair(PORT);
    memcpy(target.host, best_local(caller).address.host, sizeof(target.host));
    send_hello('h', 1);
    stations_settle();
    CU_ASSERT(fake_counts.lookups == 1 && listener->hellos == 0);
}

TEST(a_port_number_in_use_is_reported)
{
    open_pair(PORT);
    struct station *second = station_on(listener->device);

    second->options = listener->options;
    CU_ASSERT_EQUAL(station_try_open(second), EADDRINUSE);
    CU_ASSERT(is_about(second->report, "rdma-listen-failed", "7000"));
}

TEST(without_librdmacm_the_link_works_and_says_so_once)
{
    open_pair(PORT);
    fake_settings.failing_verb = "rdma_create_event_channel";
    fake_settings.error = ENODEV;
    send_hello('a', 1);
    send_hello('b', 1);

    CU_ASSERT(caller->notice_count == 1 && is_about(caller->notice, "rdma-cm-missing", "rdma_ucm"));
    deliver(caller, listener);
    stations_clear();
}
