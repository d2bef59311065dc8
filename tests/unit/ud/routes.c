/* Addressing, address handles, and routes that change under the link. */
#include "tests/unit/ud/station.h"

static bool is_same_route(const struct link_route *first, const struct link_route *second)
{
    return first->local == second->local && first->remote.kind == second->remote.kind &&
           first->remote.port == second->remote.port && first->remote.lid == second->remote.lid &&
           memcmp(first->remote.host, second->remote.host, sizeof(first->remote.host)) == 0;
}

static size_t count_ways_back(struct station *to, const struct link_address *sender)
{
    struct link_candidate candidates[LINK_LOCALS_MAX];
    size_t count = to->call->candidates(to->link, sender, candidates, LINK_LOCALS_MAX);
    size_t matches = 0;

    for (size_t i = 0; i < count; i++)
        matches += is_same_route(&candidates[i].route, &to->source);
    return matches;
}

/* Returns how many routes there are. */
static size_t try_every_route(struct station *from, struct station *to)
{
    size_t total = 0;
    size_t count;

    for (size_t i = 0; i < local_count(to); i++) {
        struct link_address remote = to->call->locals(to->link, &count)[i].address;
        struct link_candidate candidates[LINK_LOCALS_MAX];
        size_t found = from->call->candidates(from->link, &remote, candidates, LINK_LOCALS_MAX);

        for (size_t j = 0; j < found; j++, total++) {
            const struct link_local *sender = from->call->locals(from->link, &count);

            while (sender->id != candidates[j].route.local)
                sender++;
            deliver_on(from, &candidates[j].route, to);
            CU_ASSERT_EQUAL(count_ways_back(to, &sender->address), 1);

            deliver_on(to, &to->source, from);
            CU_ASSERT(is_same_route(&from->source, &candidates[j].route));
        }
    }
    return total;
}

TEST(on_roce_a_datagrams_source_is_the_candidate_that_leads_back)
{
    stations_clear();
    struct station *one = station_with("roce");
    struct station *other = station_with("roce");

    /* This address puts what looks like an IPv4 header into the middle of a GRH. */
    one->device->ports->gids[4] = fake_gid("2001:db8:11::4500:1", IBV_GID_TYPE_ROCE_V2);
    other->device->ports->gids[9] = fake_gid("2001:db8:11::4500:2", IBV_GID_TYPE_ROCE_V2);

    CU_ASSERT_EQUAL(try_every_route(station_open(one), station_open(other)), 5);
}

TEST(on_infiniband_each_port_goes_by_lid_and_by_gid)
{
    stations_clear();
    struct station *one = station_with("infiniband");
    struct station *other = station_with("infiniband");

    one->device->port_count = other->device->port_count = 2;
    CU_ASSERT_EQUAL(try_every_route(station_open(one), station_open(other)), 8);

    struct link_route best = route_between(one, other);
    CU_ASSERT(best.remote.lid == 11 && best.remote.host[0] == 0);
}

TEST(a_port_that_needs_a_grh_gets_one_both_ways)
{
    stations_clear();
    struct station *strict = station_with("infiniband");
    struct station *plain = station_open(station_with("infiniband"));

    strict->device->ports->needs_grh = true;
    CU_ASSERT_EQUAL(try_every_route(station_open(strict), plain), 1);
}

TEST(efa_tells_no_source)
{
    stations_clear();
    struct station *one = station_open(station_with("efa"));
    struct station *other = station_open(station_with("efa"));

    deliver(one, other);
    CU_ASSERT_EQUAL(other->source.remote.kind, 0);
}

TEST(other_kinds_and_subnets_have_no_candidates)
{
    stations_clear();
    struct station *station = station_open(station_with("infiniband"));
    struct link_address remote = best_local(station).address;
    struct link_candidate candidate;

    remote.host[1]++;
    CU_ASSERT_EQUAL(station->call->candidates(station->link, &remote, &candidate, 1), 0);

    remote.host[1]--;
    remote.kind = LINK_UDP;
    CU_ASSERT_EQUAL(station->call->candidates(station->link, &remote, &candidate, 1), 0);
}

TEST(the_port_on_the_peers_own_network_ranks_first)
{
    stations_clear();
    struct station *rails = station_with("roce");
    struct station *peer = station_with("roce");

    rails->device->port_count = 2;
    rails->device->ports[1].gids[3] = fake_gid("::ffff:10.1.0.1", IBV_GID_TYPE_ROCE_V2);
    peer->device->ports[0].gids[3] = fake_gid("::ffff:10.1.0.2", IBV_GID_TYPE_ROCE_V2);

    deliver(station_open(rails), station_open(peer));
    CU_ASSERT_EQUAL(peer->source.remote.host[12], 10);
}

static struct link_route route_to_nobody(struct station *station, uint8_t number)
{
    struct link_route route = route_between(station, station);

    route.remote.host[14] = UINT8_MAX;
    route.remote.host[15] = number;
    return route;
}

TEST(absent_neighbours_delay_no_other_peer_and_no_close)
{
    stations_clear();
    struct station *one = station_open(station_with("roce"));
    struct station *other = station_open(station_with("roce"));

    fake_stall_absent_neighbours(true);
    for (uint8_t i = 0; i < 20; i++) {
        struct link_route route = route_to_nobody(one, i);

        CU_ASSERT_EQUAL(one->call->room(one->link, &route), 0);
    }

    deliver(one, other);
    station_close(one);
    CU_ASSERT_EQUAL(one->device->open_count, 1);
}

TEST(a_failed_handle_is_remembered_briefly)
{
    stations_clear();
    struct station *station = station_open(station_with("roce"));
    struct link_route route = route_to_nobody(station, 1);

    CU_ASSERT_EQUAL(await_room(station, &route), -ETIMEDOUT);

    memcpy(fake_add_device(fake_profile("roce"))->ports->gids[3].value.raw, route.remote.host, 16);
    STEP_UNTIL(station->call->room(station->link, &route) > 0);
    CU_ASSERT_EQUAL(fake_counts.handles_made, 1);
}

static void send_to_lid(struct station *station, uint16_t lid)
{
    struct link_route route = route_between(station, station);

    route.remote.lid = lid;
    REQUIRE(queue_bytes(station, &route, "x", 1) == 0);
    station->call->flush(station->link);
}

TEST(the_least_recently_used_handle_makes_way_within_max_ah)
{
    stations_clear();
    struct station *station = station_open(station_with("narrow"));

    for (uint16_t lid = 100; lid < 120; lid++) {
        send_to_lid(station, 99);
        send_to_lid(station, lid);
    }
    CU_ASSERT(fake_counts.handles_made == 21 && fake_counts.handles_destroyed_in_place == 0);
    CU_ASSERT_EQUAL(station->link->counters.address_handles, 4);
}

TEST(a_handle_is_not_evicted_while_a_send_needs_it)
{
    stations_clear();
    struct station *station = station_open(station_with("narrow"));
    struct link_route fifth = route_between(station, station);

    fake_settings.holds_sends = true;
    for (uint16_t lid = 100; lid < 104; lid++)
        send_to_lid(station, lid);
    CU_ASSERT_EQUAL(station->call->room(station->link, &fifth), 0);
    CU_ASSERT_EQUAL(station->link->counters.address_handles, 4);

    fake_release_sends();
    deliver_on(station, &fifth, station);
}

TEST(a_crowd_larger_than_max_ah_all_get_their_turn)
{
    stations_clear();
    struct station *station = station_open(station_with("narrow"));
    struct link_route route = route_between(station, station);
    bool is_served[32] = {0};

    for (size_t waiting = COUNT_OF(is_served); waiting > 0;) {
        unsigned writables = station->writables;

        for (size_t i = 0; i < COUNT_OF(is_served); i++) {
            route.remote.lid = (uint16_t)(100 + i);
            if (!is_served[i] && station->call->room(station->link, &route) > 0) {
                is_served[i] = queue_bytes(station, &route, "x", 1) == 0;
                waiting--;
            }
        }
        station->call->flush(station->link);
        STEP_UNTIL(waiting == 0 || station->writables != writables);
    }
    CU_ASSERT_EQUAL(fake_counts.sends, COUNT_OF(is_served));
}

TEST(a_gid_that_moves_keeps_its_id_and_its_routes)
{
    stations_clear();
    struct station *one = station_open(station_with("roce"));
    struct station *other = station_open(station_with("roce"));
    struct link_route route = route_between(one, other);
    struct fake_gid *gids = one->device->ports->gids;

    deliver_on(one, &route, other);
    struct link_route source = other->source;

    gids[8] = gids[3];
    gids[3] = fake_gid("2001:db8::1", IBV_GID_TYPE_ROCE_V2);
    fake_raise(one->device, IBV_EVENT_GID_CHANGE);
    STEP_UNTIL(one->changes == 1);

    deliver_on(one, &route, other);
    CU_ASSERT(is_same_route(&other->source, &source));
    CU_ASSERT_EQUAL(fake_counts.handles_made, 2);
}

TEST(a_port_that_flaps_comes_back_with_the_same_address)
{
    stations_clear();
    struct station *one = station_open(station_with("roce"));
    struct station *other = station_open(station_with("roce"));
    struct link_route out = route_between(one, other);
    struct link_route back = route_between(other, one);

    one->device->ports->state = IBV_PORT_DOWN;
    fake_raise(one->device, IBV_EVENT_PORT_ERR);
    STEP_UNTIL(one->changes == 1);
    CU_ASSERT_EQUAL(local_count(one), 0);
    CU_ASSERT_EQUAL(one->call->room(one->link, &out), -ENETDOWN);

    one->device->ports->state = IBV_PORT_ACTIVE;
    fake_raise(one->device, IBV_EVENT_PORT_ACTIVE);
    STEP_UNTIL(one->changes == 2);
    deliver_on(one, &out, other);
    deliver_on(other, &back, one);
}

TEST(a_port_that_comes_up_later_is_taken_into_use)
{
    stations_clear();
    struct station *station = station_with("infiniband");

    station->device->port_count = 2;
    station->device->ports[1].state = IBV_PORT_DOWN;
    station_open(station);

    station->device->ports[1].state = IBV_PORT_ACTIVE;
    fake_raise(station->device, IBV_EVENT_PORT_ACTIVE);
    STEP_UNTIL(local_count(station) == 2);
}

TEST(a_new_lid_and_a_moved_partition_key_are_followed)
{
    stations_clear();
    struct station *one = station_open(station_with("infiniband"));
    struct station *other = station_open(station_with("infiniband"));
    struct fake_port *port = one->device->ports;

    port->lid = 77;
    fake_raise(one->device, IBV_EVENT_LID_CHANGE);
    STEP_UNTIL(best_local(one).address.lid == 77);
    deliver(other, one);

    port->keys[0] = 0x8001;
    port->keys[2] = 0xffff;
    fake_raise(one->device, IBV_EVENT_PKEY_CHANGE);
    stations_settle();
    deliver(other, one);
}

TEST(recheck_finds_a_new_mtu_and_larger_datagrams_are_refused)
{
    stations_clear();
    struct station *station = station_open(station_with("roce"));
    struct link_route route = route_between(station, station);

    station->device->ports->mtu = IBV_MTU_1024;
    recheck(station);
    STEP_UNTIL(station->changes == 1);

    CU_ASSERT_EQUAL(route_between(station, station).mtu, 1024);
    CU_ASSERT_EQUAL(queue_bytes(station, &route, patterned(1025), 1025), EMSGSIZE);
    CU_ASSERT_EQUAL(queue_bytes(station, &route, patterned(1024), 1024), 0);
}

TEST(many_rechecks_make_one_scan)
{
    stations_clear();
    struct station *station = station_open(station_with("roce"));
    unsigned calls = fake_counts.calls;

    for (int i = 0; i < 1000; i++)
        recheck(station);
    STEP_UNTIL(station->writables > 0);

    CU_ASSERT(fake_counts.calls - calls < 20);
    CU_ASSERT_EQUAL(station->changes, 0);
    stations_clear();
}
