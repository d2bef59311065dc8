/* The receive pool. */
#include "tests/unit/ud/station.h"

static void send_burst(struct station *from, struct station *to, uint64_t count)
{
    struct link_route route = route_between(from, to);

    for (uint64_t i = 0; i < count; i++)
        REQUIRE(queue_bytes(from, &route, "burst", sizeof("burst")) == 0);
    from->call->flush(from->link);
    stations_settle();
}

/* Each burst takes most of the pool. Returns the pool's size once it has stopped growing. */
static uint64_t load(struct station *from, struct station *to)
{
    const uint64_t *buffers = &to->link->counters.receive_buffers;

    for (uint64_t before = 0; before != *buffers;) {
        before = *buffers;
        send_burst(from, to, before * 3 / 4);
    }
    return *buffers;
}

TEST(the_pool_starts_small_and_grows_only_under_load)
{
    static const struct {
        const char *profile;
        uint64_t grown;
    } cases[] = {{"roce", 2048},  {"mlx5", 2048},    {"efa", 2048},
                 {"irdma", 2048}, {"bnxt_re", 2048}, {"narrow", 128}};

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        stations_clear();
        struct station *from = station_open(station_with(cases[i].profile));
        struct station *to = station_open(station_with(cases[i].profile));

        for (int j = 0; j < 100; j++)
            send_burst(from, to, 10);
        CU_ASSERT_EQUAL(to->link->counters.receive_buffers, 64);

        CU_ASSERT_EQUAL(load(from, to), cases[i].grown);
        CU_ASSERT_EQUAL(fake_counts.drops, 0);
    }
}

TEST(failed_growth_leaves_the_old_pool_working_and_is_tried_again)
{
    stations_clear();
    struct station *station = station_open(station_with("roce"));

    fake_settings.failing_verb = "ibv_reg_mr";
    CU_ASSERT_EQUAL(load(station, station), 64);
    send_burst(station, station, 48);
    CU_ASSERT_EQUAL(station->arrivals, 2 * 48);

    fake_settings.failing_verb = NULL;
    STEP_UNTIL(load(station, station) > 64);
}

/* Sends bursts between two of a station's own ports until its pools have stopped growing. Returns
 * how many buffers they have gained. */
static uint64_t load_port(struct station *station, size_t place, uint64_t first_buffers)
{
    const uint64_t *buffers = &station->link->counters.receive_buffers;
    uint64_t at_first = *buffers;
    size_t count;
    struct link_local local = station->call->locals(station->link, &count)[place];
    struct link_route route = {local.address, local.id, local.address.mtu};
    const uint8_t *bytes = patterned(UD_MTU_MAX);

    for (uint64_t before = 0; before != *buffers;) {
        before = *buffers;
        for (uint64_t i = 0; i < (first_buffers + before - at_first) * 3 / 4; i++)
            REQUIRE(queue_bytes(station, &route, bytes, UD_MTU_MAX) == 0);
        station->call->flush(station->link);
        stations_settle();
    }
    return *buffers - at_first;
}

TEST(within_8_mebibytes_all_ports_start_and_the_busy_ones_grow)
{
    static const size_t port_counts[] = {6, 8, 32};

    for (size_t i = 0; i < COUNT_OF(port_counts); i++) {
        stations_clear();
        fake_settings.memlock_limit = 8 * MIB;
        for (size_t port = 0; port < port_counts[i]; port++)
            fake_add_device(fake_profile("mlx5"));

        struct station *station = station_open(station_on(NULL));
        uint64_t each = station->link->counters.receive_buffers / port_counts[i];
        uint64_t pinned = station->link->counters.pinned_bytes;

        CU_ASSERT_EQUAL(local_count(station), port_counts[i]);
        uint64_t gained = load_port(station, 3, each);
        CU_ASSERT(gained > 200);

        /* The send ring has grown too. */
        CU_ASSERT(station->link->counters.pinned_bytes - pinned > gained * 4224 + 100 * KIB);

        CU_ASSERT(load_port(station, 5, each) + each >= 64);
        CU_ASSERT(fake_counts.most_pinned_bytes <= 5 * MIB && station->notice_count == 0);
    }
}

TEST(a_busy_pool_that_the_limit_keeps_small_is_reported)
{
    stations_clear();
    fake_settings.memlock_limit = 256 * KIB;
    struct station *station = station_open(station_with("mlx5"));

    CU_ASSERT_EQUAL(station->notice_count, 0);
    load(station, station);
    CU_ASSERT(is_about(station->notice, "memlock-too-low", "too few buffers"));
}

TEST(growth_leaves_locked_memory_for_others)
{
    stations_clear();
    fake_settings.memlock_limit = 8 * MIB;
    struct station *station = station_open(station_with("roce"));

    CU_ASSERT(load(station, station) > 500);
    CU_ASSERT(fake_counts.most_pinned_bytes < 4 * MIB);
}

TEST(a_pool_smaller_than_a_batch_does_not_run_dry)
{
    stations_clear();
    fake_settings.memlock_limit = 64 * KIB;
    struct station *station = station_open(station_with("roce"));
    uint64_t buffers = station->link->counters.receive_buffers;

    for (int i = 0; i < 10; i++)
        send_burst(station, station, buffers);
    CU_ASSERT_EQUAL(station->arrivals, 10 * buffers);
}

TEST(a_busy_port_does_not_starve_the_other)
{
    stations_clear();
    struct station *station = station_with("infiniband");
    struct link_datagram datagrams[2];

    station->device->port_count = 2;
    station_open(station);
    for (int i = 0; i < 10; i++)
        fake_intrude(station->device, 1);

    REQUIRE(station->call->receive(station->link, &datagrams[0], 1) == 1);
    REQUIRE(station->call->receive(station->link, &datagrams[1], 1) == 1);
    CU_ASSERT_NOT_EQUAL(datagrams[0].source.local, datagrams[1].source.local);
}

TEST(a_strangers_datagram_above_the_ports_mtu_breaks_nothing)
{
    stations_clear();
    struct station *station = station_with("roce");

    station->device->ports->mtu = IBV_MTU_1024;
    fake_intrude(station_open(station)->device, UD_MTU_MAX);

    STEP_UNTIL(station->arrivals == 1);
    CU_ASSERT(station->last_size == UD_MTU_MAX && station->source.remote.kind == 0);
    CU_ASSERT_EQUAL(station->link->counters.device_recoveries, 0);
    stations_clear();
}
