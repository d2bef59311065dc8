/* Which ports, GIDs and partitions are used, and what a user is told when none is. */
#include <stdio.h>

#include "oob/link/ip.h"
#include "tests/unit/ud/station.h"

static bool is_address(const struct link_address *address, const char *text, enum link_kind kind)
{
    char formatted[INET6_ADDRSTRLEN];

    return address->kind == kind && strcmp(ip_format(address->host, formatted), text) == 0;
}

static void expect_refusal(struct station *station, int error, const char *topic, const char *words)
{
    CU_ASSERT_EQUAL(station_try_open(station), error);
    CU_ASSERT(is_about(station->report, topic, words));
}

TEST(a_host_without_a_device_costs_one_call)
{
    stations_clear();
    expect_refusal(station_on(NULL), ENODEV, "rdma-no-device", "ibv_devices");
    CU_ASSERT_EQUAL(fake_counts.calls, 1);
}

TEST(the_port_that_came_closest_explains_why_none_is_usable)
{
    stations_clear();
    struct station *station = station_on(NULL);

    fake_add_device(fake_profile("iwarp"));
    expect_refusal(station, ENODEV, "rdma-no-datagrams", "fake0");

    struct fake_port *port = fake_add_device(fake_profile("roce"))->ports;
    port->state = IBV_PORT_INIT;
    expect_refusal(station, ENODEV, "rdma-port-down", "is initializing");

    port->state = IBV_PORT_ACTIVE;
    station->options.devices = "mlx5_0,fake1:2";
    expect_refusal(station, ENODEV, "rdma-device-unknown", "mlx5_0,fake1:2");

    station->options.devices = "fake2";
    station->options.partition = 0x8005;
    fake_add_device(fake_profile("infiniband"));
    expect_refusal(station, ENODEV, "rdma-no-partition", "0x8005");

    station->options.devices = "fake1";
    station->options.interfaces = "10.0.0.0/8";
    expect_refusal(station, ENODEV, "rdma-gid-excluded", "10.0.0.0/8");

    memset(port->gids, 0, sizeof(port->gids));
    expect_refusal(station, ENODEV, "rdma-no-gid", "port 1 of fake1");
}

TEST(a_device_that_refuses_is_named_with_the_call)
{
    stations_clear();
    struct station *station = station_with("infiniband");

    fake_settings.error = EACCES;
    fake_settings.failing_verb = "ibv_open_device";
    expect_refusal(station, EACCES, "rdma-device-refused", "ibv_open_device failed: Permission");

    fake_settings.failing_verb = "ibv_create_qp";
    expect_refusal(station, EACCES, "rdma-queue-pair-failed", "ibv_create_qp failed");
}

TEST(one_broken_device_does_not_keep_the_others_from_working)
{
    stations_clear();
    fake_add_device(fake_profile("roce"))->is_dead = true;
    fake_add_device(fake_profile("infiniband"));
    struct station *station = station_open(station_on(NULL));

    CU_ASSERT_STRING_EQUAL(best_local(station).device, "fake1");
    CU_ASSERT(is_about(station->notice, "rdma-device-refused", "fake0"));
}

TEST(a_device_that_failed_at_the_start_is_tried_again_unasked)
{
    stations_clear();
    struct fake_device *late = fake_add_device(fake_profile("roce"));

    late->is_dead = true;
    fake_add_device(fake_profile("infiniband"));
    struct station *station = station_open(station_on(NULL));

    late->is_dead = false;
    STEP_UNTIL(station->changes == 1);
    CU_ASSERT_EQUAL(late->open_count, 1);
}

TEST(gids_that_route_come_first)
{
    stations_clear();
    struct station *station = station_with("roce");
    size_t count;

    station->device->ports->gids[7] = fake_gid("2001:db8::1", IBV_GID_TYPE_ROCE_V2);
    station_open(station);

    const struct link_local *locals = station->call->locals(station->link, &count);
    REQUIRE(count == 5);
    CU_ASSERT(is_address(&locals[0].address, "192.0.2.1", LINK_ROCE_V2));
    CU_ASSERT(is_address(&locals[1].address, "2001:db8::1", LINK_ROCE_V2));
    CU_ASSERT(is_address(&locals[2].address, "fe80::1", LINK_ROCE_V2));
    CU_ASSERT_EQUAL(locals[3].address.kind, LINK_ROCE_V1);
    CU_ASSERT_EQUAL(station->notice_count, 0);
}

TEST(the_device_option_chooses_and_orders_ports)
{
    stations_clear();
    for (int i = 0; i < 3; i++)
        fake_add_device(fake_profile("infiniband"))->port_count = 2;

    struct station *station = station_on(NULL);
    size_t count;

    station->options.devices = " fake2:2 , fake0,";
    station_open(station);

    const struct link_local *locals = station->call->locals(station->link, &count);
    REQUIRE(count == 3);
    CU_ASSERT(locals[0].address.lid == 22 && locals[0].port_number == 2);
    CU_ASSERT(locals[1].address.lid == 1 && locals[2].address.lid == 2);
    CU_ASSERT_NOT_EQUAL(locals[1].address.port, locals[2].address.port);
}

TEST(hosts_agree_on_a_partition_whatever_their_tables_order)
{
    stations_clear();
    struct station *one = station_with("infiniband");
    struct station *other = station_with("infiniband");

    memcpy(one->device->ports->keys, (uint16_t[]){0x7fff, 0, 0x8002, 0x8001}, 4 * sizeof(uint16_t));
    memcpy(other->device->ports->keys, (uint16_t[]){0x8001, 0x8002, 0x7fff}, 3 * sizeof(uint16_t));

    deliver(station_open(one), station_open(other));
    CU_ASSERT_EQUAL(best_local(one).address.partition, 0x8002);
}

TEST(the_partition_option_leaves_roce_ports_alone)
{
    stations_clear();
    struct station *station = station_with("roce");

    station->options.partition = 0x8005;
    deliver(station_open(station), station);
}

TEST(a_port_is_used_in_each_of_its_partitions_as_they_come_and_go)
{
    stations_clear();
    struct station *station = station_with("mlx5");
    uint16_t *keys = station->device->ports->keys;

    memcpy(keys, (uint16_t[]){0x7fff, 0x0001, 0x8000, 0x8001}, 4 * sizeof(uint16_t));
    station_open(station);
    CU_ASSERT(local_count(station) == 2 && best_local(station).address.partition == 0x8001);
    CU_ASSERT(fake_counts.firmware_commands < FAKE_KEYS_MAX / 4);

    size_t for_two = fake_counts.pinned_bytes;
    keys[1] = keys[3] = 0;
    fake_raise(station->device, IBV_EVENT_PKEY_CHANGE);
    STEP_UNTIL(local_count(station) == 1);
    CU_ASSERT_EQUAL(fake_counts.pinned_bytes, for_two / 2);

    for (uint16_t i = 1; i < 40; i++)
        keys[i] = 0x8000 + i;
    fake_raise(station->device, IBV_EVENT_PKEY_CHANGE);
    STEP_UNTIL(local_count(station) == 16);
    CU_ASSERT_EQUAL(best_local(station).address.partition, 0x8000 + 39);
    deliver(station, station);
}

TEST(the_gids_of_containers_are_left_out)
{
    stations_clear();
    struct station *station = station_with("roce");
    struct fake_gid *gids = station->device->ports->gids;

    gids[FAKE_GIDS_MAX - 1] = gids[3];
    for (uint8_t i = 0; i < 20; i++) {
        gids[i] = fake_gid("::ffff:198.51.100.0", IBV_GID_TYPE_ROCE_V2);
        gids[i].value.raw[15] = i + 1;
        gids[i].interface = 1;
    }
    CU_ASSERT_EQUAL(local_count(station_open(station)), 1);
    deliver(station, station);
}

TEST(two_limited_members_have_no_route_but_one_reaches_a_full_member)
{
    stations_clear();
    struct station *limited = station_with("infiniband");
    struct station *full = station_open(station_with("infiniband"));
    struct link_candidate candidate;

    limited->device->ports->keys[0] = 0x8001;
    limited->device->ports->keys[1] = 0x7fff;
    limited->options.partition = 0xffff;
    deliver(station_open(limited), full);

    struct link_address twin = best_local(limited).address;
    CU_ASSERT_EQUAL(limited->call->candidates(limited->link, &twin, &candidate, 1), 0);
}

#define SURVEY_SIZE 8192

static void print_row(void *context, const char *const *cells)
{
    for (; *cells; cells += 2)
        fprintf(context, "%s=%s%s", cells[0], cells[1], cells[2] ? " " : "\n");
}

TEST(the_survey_lists_what_is_used_first_and_says_why_the_rest_is_not)
{
    stations_clear();
    char text[SURVEY_SIZE];
    FILE *stream = fmemopen(text, sizeof(text), "w");

    fake_add_device(fake_profile("infiniband"))->ports->state = IBV_PORT_DOWN;
    fake_add_device(fake_profile("iwarp"));
    fake_add_device(fake_profile("efa"))->is_dead = true;
    fake_add_device(fake_profile("roce"));
    ud_survey(&(struct link_options){.devices = "", .interfaces = "192.0.2.0/24"}, print_row,
              stream);
    fclose(stream);

    CU_ASSERT_PTR_EQUAL(strstr(text,
                               "link=ud device=fake3 address=192.0.2.31 mtu=4096 state=active "
                               "used=yes port=1 link_layer=Ethernet lid=0 gid_index=3 "
                               "gid_type=RoCE v2\n"),
                        text);
    CU_ASSERT_PTR_NOT_NULL(strstr(text, "state=down used=no reason=the port is not active"));
    CU_ASSERT_PTR_NOT_NULL(strstr(text, "used=no reason=iWARP"));
    CU_ASSERT_PTR_NOT_NULL(strstr(text, "used=no reason=the device does not answer"));
    CU_ASSERT_PTR_NOT_NULL(strstr(text, "fe80::1f mtu=4096 state=active used=no reason=left out"));
    stations_clear();
}
