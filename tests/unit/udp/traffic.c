/* Trains between two links on loopback, against a byte-by-byte model. */
#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "tests/support/random.h"
#include "tests/unit/udp/fixture.h"

#define HEAD_MAX 128
#define PIECES_MAX 4000 /* more than one system call takes */
#define ROUNDS 300

static struct station sender;
static struct station receiver;
static struct link_route route;

static uint8_t heads[LINK_TRAIN_MAX * HEAD_MAX];
static uint8_t payload[2 * LINK_TRAIN_BYTES_MAX];
static struct iovec pieces[PIECES_MAX];

static struct link_route route_to(struct station *from, const struct link_address *remote)
{
    struct link_candidate candidate;

    REQUIRE(from->link->operations->candidates(from->link, remote, &candidate, 1) == 1);
    return candidate.route;
}

static void open_pair(const char *interfaces, const char *target)
{
    station_open(&sender, interfaces);
    station_open(&receiver, interfaces);

    struct link_address remote = parse_address(target, station_port(&receiver));

    route = route_to(&sender, &remote);
    for (size_t i = 0; i < sizeof heads; i++)
        heads[i] = (uint8_t)(i % 241);
    for (size_t i = 0; i < sizeof payload; i++)
        payload[i] = (uint8_t)(i % 251);
}

static void open_loopback_pair(void)
{
    MAKE_UP_HOST(LOOPBACK_ADDRESS);
    open_pair("lo", "127.0.0.1");
}

static void close_pair(void)
{
    station_close(&sender);
    station_close(&receiver);
}

/* The pieces follow one another in `payload`, so the range's bytes are known from its offset. */
static struct link_train plain_train(size_t length)
{
    pieces[0] = (struct iovec){payload, sizeof payload};
    return (struct link_train){heads, 40, 1000, pieces, 1, 0, length, NULL, 0};
}

static size_t random_below(uint64_t *random, size_t limit)
{
    return random_between(random, 0, limit - 1);
}

static struct link_train random_train(uint64_t *random)
{
    struct link_train train = {.heads = heads, .pieces = pieces};
    size_t largest_piece = (size_t)1 << (1 + random_below(random, 15));
    size_t used = 0;

    train.head_size = random_below(random, 2) * random_below(random, HEAD_MAX + 1);
    train.mtu = LINK_MTU_MIN + random_below(random, (size_t)1 << random_below(random, 14));

    size_t count = 1 + random_below(random, MIN(LINK_TRAIN_MAX, LINK_TRAIN_BYTES_MAX / train.mtu));
    size_t stride = train.mtu - train.head_size;

    train.length = count * stride - random_below(random, 2) * random_below(random, stride);
    train.offset = random_below(random, largest_piece);

    while (used < train.offset + train.length) {
        size_t size = random_below(random, largest_piece);

        if (train.piece_count == 0)
            size = largest_piece;
        if (train.piece_count == PIECES_MAX - 1 || size > sizeof payload - used)
            size = sizeof payload - used;
        pieces[train.piece_count++] = (struct iovec){payload + used, size};
        used += size;
    }
    return train;
}

static int send_train(const struct link_train *train)
{
    REQUIRE(sender.link->operations->room(sender.link, &route) >= (int)link_train_count(train));
    return sender.link->operations->send(sender.link, &route, train);
}

static void check_datagram(const struct link_datagram *datagram, const struct link_train *train,
                           size_t index)
{
    size_t stride = train->mtu - train->head_size;
    size_t size = MIN(stride, train->length - index * stride);

    REQUIRE(index < link_train_count(train) && datagram->size == train->head_size + size);
    REQUIRE(memcmp(datagram->bytes, heads + index * train->head_size, train->head_size) == 0);
    REQUIRE(memcmp(datagram->bytes + train->head_size, payload + train->offset + index * stride,
                   size) == 0);
}

/* Takes the train in batches of `capacity`, and returns the way back. */
static struct link_route expect_train(struct station *station, const struct link_train *train,
                                      size_t capacity)
{
    struct link_datagram datagrams[LINK_TRAIN_MAX];
    struct link_route source = {0};
    size_t count = 0;

    for (size_t index = 0; index < link_train_count(train);) {
        if (count < capacity)
            station_wait(station);
        count = station->link->operations->receive(station->link, datagrams, capacity);
        for (size_t i = 0; i < count; i++) {
            check_datagram(&datagrams[i], train, index++);
            source = datagrams[i].source;
        }
    }
    CU_ASSERT_EQUAL(station->link->operations->receive(station->link, datagrams, capacity), 0);
    return source;
}

static void carry_random_trains(void)
{
    uint64_t random = unit_seed();

    for (int round = 0; round < ROUNDS; round++) {
        struct link_train train = random_train(&random);

        REQUIRE(send_train(&train) == 0);
        expect_train(&receiver, &train, 1 + random_below(&random, LINK_TRAIN_MAX));
    }
}

TEST(any_train_arrives_as_its_datagrams_after_one_system_call)
{
    open_loopback_pair();
    carry_random_trains();
    CU_ASSERT_EQUAL(faults.send_calls, ROUNDS);
    close_pair();
}

TEST(a_device_that_refuses_gso_is_not_asked_again)
{
    open_loopback_pair();
    faults.gso_error = EIO;
    carry_random_trains();
    CU_ASSERT_EQUAL(faults.send_calls, ROUNDS + 1);
    close_pair();
}

TEST(one_interface_that_refuses_gso_leaves_it_on_for_the_others)
{
    struct link_train train = plain_train(5000);

    MAKE_UP_HOST({"eth0", "127.0.0.1/32", 1500, WORKING}, {"eth1", "127.0.0.2/32", 1500, WORKING});
    open_pair("", "127.0.0.1");

    struct link_route refusing = route;
    struct link_address other = parse_address("127.0.0.2", station_port(&receiver));

    faults.gso_error = EIO;
    CU_ASSERT_EQUAL(send_train(&train), 0);
    expect_train(&receiver, &train, LINK_TRAIN_MAX);

    faults = (struct faults){0};
    route = route_to(&sender, &other);
    CU_ASSERT_EQUAL(send_train(&train), 0);
    expect_train(&receiver, &train, LINK_TRAIN_MAX);
    CU_ASSERT_EQUAL(faults.trains, 1);

    route = refusing;
    CU_ASSERT_EQUAL(send_train(&train), 0);
    expect_train(&receiver, &train, LINK_TRAIN_MAX);
    CU_ASSERT_EQUAL(faults.trains, 1);
    close_pair();
}

TEST(the_host_is_called_back_when_one_read_cannot_take_all_that_waits)
{
    struct link_train few = plain_train(3000);
    struct link_train many = plain_train(30000);

    open_loopback_pair();
    faults.gso_error = EIO;
    CU_ASSERT_EQUAL(send_train(&few), 0);
    expect_train(&receiver, &few, LINK_TRAIN_MAX);
    CU_ASSERT_EQUAL(receiver.wakes, 0);

    CU_ASSERT_EQUAL(send_train(&many), 0);
    expect_train(&receiver, &many, LINK_TRAIN_MAX);
    CU_ASSERT(receiver.wakes > 0);
    close_pair();
}

TEST(a_narrow_path_is_told_from_a_refusal_of_gso)
{
    struct link_train train = plain_train(5000);

    open_loopback_pair();
    faults = (struct faults){.gso_error = EINVAL, .path_mtu = train.mtu - 1};
    CU_ASSERT_EQUAL(send_train(&train), EMSGSIZE);

    faults = (struct faults){0};
    CU_ASSERT_EQUAL(send_train(&train), 0);
    CU_ASSERT_EQUAL(faults.send_calls, 1);
    expect_train(&receiver, &train, LINK_TRAIN_MAX);
    close_pair();
}

TEST(a_full_socket_buffer_holds_the_sender_back_and_loses_nothing)
{
    struct link_train train = plain_train(9000);

    open_loopback_pair();
    faults = (struct faults){.gso_error = EIO, .limited = true, .room = 3};
    CU_ASSERT_EQUAL(send_train(&train), 0);
    pieces[0] = (struct iovec){0};

    faults.room = 2;
    station_wait(&sender);
    CU_ASSERT_EQUAL(sender.link->operations->room(sender.link, &route), 0);
    CU_ASSERT_EQUAL(sender.writables, 0);

    faults.limited = false;
    station_wait(&sender);
    CU_ASSERT(sender.link->operations->room(sender.link, &route) > 0);
    CU_ASSERT_EQUAL(sender.writables, 1);
    CU_ASSERT_EQUAL(sender.watched_count, 1);

    expect_train(&receiver, &train, LINK_TRAIN_MAX);
    close_pair();
}

TEST(a_socket_that_does_not_drain_is_replaced_on_its_port_and_one_that_does_is_kept)
{
    struct link_train train = plain_train(9000);
    struct link_datagram none;

    open_loopback_pair();
    int first_fd = sender.watched[0].fd;
    uint16_t port = station_port(&sender);

    faults = (struct faults){.limited = true, .queued_bytes = 400000, .drained_bytes = 1};
    CU_ASSERT_EQUAL(send_train(&train), 0);
    while (faults.queued_bytes > 400000 - 3) {
        station_wait(&sender);
        sender.link->operations->receive(sender.link, &none, 1);
    }
    CU_ASSERT(sender.watched[0].fd == first_fd && sender.writables == 0);

    faults.drained_bytes = 0;
    while (sender.watched[0].fd == first_fd) {
        station_wait(&sender);
        sender.link->operations->receive(sender.link, &none, 1);
    }
    for (faults.limited = false; sender.writables == 0;) {
        station_wait(&sender);
        sender.link->operations->receive(sender.link, &none, 1);
    }

    struct link_route back = expect_train(&receiver, &train, LINK_TRAIN_MAX);
    struct station intruder;

    CU_ASSERT_EQUAL(back.remote.port, port);
    REQUIRE(receiver.link->operations->send(receiver.link, &back, &train) == 0);
    expect_train(&sender, &train, LINK_TRAIN_MAX);
    CU_ASSERT_EQUAL(station_try(&intruder, "lo", port, port), EADDRINUSE);
    station_close(&intruder);
    close_pair();
}

/* The kernel by itself would answer 127.0.0.2's mail from 127.0.0.1. */
static void ask_and_answer(const char *interfaces, bool no_ipv6)
{
    struct link_train train = plain_train(3000);

    MAKE_UP_HOST(LOOPBACK_ADDRESS, {"lo", "127.0.0.2/8", 65536, WORKING},
                 {"eth0", "10.1.0.1/24", 1500, WORKING});
    faults.no_ipv6 = no_ipv6;
    open_pair(interfaces, "127.0.0.2");
    REQUIRE(send_train(&train) == 0);

    struct link_route back = expect_train(&receiver, &train, LINK_TRAIN_MAX);

    CU_ASSERT_EQUAL(back.local, route_to(&receiver, &back.remote).local);
    REQUIRE(receiver.link->operations->send(receiver.link, &back, &train) == 0);

    struct link_route answered = expect_train(&sender, &train, LINK_TRAIN_MAX);

    CU_ASSERT(memcmp(&answered, &route, sizeof route) == 0);
    close_pair();
}

TEST(an_answer_comes_back_by_the_route_that_was_asked)
{
    ask_and_answer("", false);
    ask_and_answer("", true);
    ask_and_answer("lo", false);
}

TEST(a_hello_reaches_any_loopback_address_of_a_wildcard_link)
{
    struct link_train train = plain_train(LINK_HELLO_MAX);

    MAKE_UP_HOST(LOOPBACK_ADDRESS, {"eth0", "10.1.0.1/24", 1500, WORKING});
    open_pair("", "127.0.1.1");
    train.head_size = 0;
    sender.link->operations->send_hello(sender.link, &route.remote, payload, LINK_HELLO_MAX);

    struct link_route back = expect_train(&receiver, &train, 1);

    CU_ASSERT(host_is(back.remote.host, "127.0.0.1"));
    CU_ASSERT_EQUAL(back.local, route_to(&receiver, &back.remote).local);
    close_pair();
}
