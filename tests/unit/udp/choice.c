/* Which addresses the link lists, and from which it tries a peer's. Nothing is sent. */
#include <errno.h>
#include <string.h>

#include "oob/link/ip.h"
#include "oob/link/udp/udp.h"
#include "tests/unit/udp/fixture.h"

#define TEXT_SIZE 2048
#define CROWD 300

static void make_up_busy_host(void)
{
    MAKE_UP_HOST(LOOPBACK_ADDRESS, {"eth0", "fe80::1/64", 1500, WORKING},
                 {"eth0", "fe80::11/64", 1500, WORKING}, {"eth0", "fd00::1/64", 1500, WORKING},
                 {"eth0", "10.1.0.1/24", 1500, WORKING}, {"ib0", "10.2.0.1/16", 65520, WORKING},
                 {"ib0", "fe80::2/64", 65520, WORKING}, {"docker0", "172.17.0.1/16", 1500, IFF_UP},
                 {"eth1", "10.3.0.1/24", 1500, 0}, {"tiny", "10.4.0.1/24", 200, WORKING},
                 {"twin", "10.1.0.1/32", 1500, WORKING});
}

static void append(char text[TEXT_SIZE], const char *word, const char *separator)
{
    size_t length = strlen(text);

    snprintf(text + length, TEXT_SIZE - length, "%s%s", length > 0 ? separator : "", word);
}

/* "10.1.0.1 1472, fd00::1 1452" */
static const char *listed(struct station *station)
{
    static char text[TEXT_SIZE];
    char host[INET6_ADDRSTRLEN];
    size_t count;
    const struct link_local *locals = station->link->operations->locals(station->link, &count);

    text[0] = '\0';
    for (size_t i = 0; i < count; i++) {
        append(text, ip_format(locals[i].address.host, host), ", ");
        append(text, HELP_NUMBER(locals[i].address.mtu), " ");
    }
    return text;
}

static size_t find(struct station *station, const char *text, struct link_candidate *candidates)
{
    struct link_address remote = parse_address(text, 7000);

    remote.mtu = 4000;
    return station->link->operations->candidates(station->link, &remote, candidates,
                                                 LINK_LOCALS_MAX);
}

static bool leaves_from(struct station *station, const struct link_candidate *candidate,
                        const char *text)
{
    size_t count;
    const struct link_local *locals = station->link->operations->locals(station->link, &count);

    for (size_t i = 0; i < count; i++)
        if (locals[i].id == candidate->route.local)
            return host_is(locals[i].address.host, text);
    return false;
}

TEST(working_addresses_are_listed_best_first_on_one_socket)
{
    struct station station;

    make_up_busy_host();
    station_open(&station, "");
    CU_ASSERT_STRING_EQUAL(listed(&station), "10.1.0.1 1472, 10.2.0.1 16384, fd00::1 1452, "
                                             "fe80::1 1452, fe80::11 1452, fe80::2 16384");
    CU_ASSERT_EQUAL(station.watched_count, 1);
    station_close(&station);
}

TEST(the_iface_option_picks_and_orders)
{
    struct station station;

    make_up_busy_host();
    station_open(&station, "10.2.0.0/16,lo,10.1.0.1,eth1");
    CU_ASSERT_STRING_EQUAL(listed(&station), "10.2.0.1 16384, 127.0.0.1 16384, 10.1.0.1 1472");
    CU_ASSERT_EQUAL(station.watched_count, 3);
    station_close(&station);
}

TEST(loopback_is_listed_when_it_is_all_there_is)
{
    struct station station;

    MAKE_UP_HOST(LOOPBACK_ADDRESS, {"eth0", "10.1.0.1/24", 1500, 0});
    station_open(&station, "");
    CU_ASSERT_STRING_EQUAL(listed(&station), "127.0.0.1 16384");
    station_close(&station);
}

TEST(a_full_list_keeps_the_best_addresses)
{
    enum {
        CONTAINERS = 30
    };
    struct made_up_address addresses[CONTAINERS + 2] = {
        [CONTAINERS] = {"eth0", "10.1.0.1/24", 1500, WORKING}};
    char networks[CONTAINERS][INET6_ADDRSTRLEN];
    struct station station;
    size_t count;

    for (unsigned i = 0; i < CONTAINERS; i++) {
        snprintf(networks[i], sizeof networks[i], "fe80::%u/64", i + 1);
        addresses[i] = (struct made_up_address){"veth", networks[i], 1500, WORKING};
    }
    make_up_host(addresses);

    station_open(&station, "");
    CU_ASSERT_STRING_EQUAL(station.link->operations->locals(station.link, &count)->device, "eth0");
    CU_ASSERT_EQUAL(count, LINK_LOCALS_FIRST);
    station_close(&station);
}

/* Gives the host `count` addresses on `device`, each in a network of its own, and then eth0's. */
static void make_up_crowded_host(const char *device, unsigned count)
{
    static struct made_up_address addresses[CROWD + 2];
    static char networks[CROWD][INET6_ADDRSTRLEN];

    for (unsigned i = 0; i < count; i++) {
        snprintf(networks[i], sizeof networks[i], "10.%u.%u.1/24", 100 + i / 256, i % 256);
        addresses[i] =
            (struct made_up_address){device, networks[i], 1500,
                                     strcmp(device, "lo") == 0 ? WORKING | IFF_LOOPBACK : WORKING};
    }
    addresses[count] = (struct made_up_address){"eth0", "10.1.0.1/24", 1500, WORKING};
    addresses[count + 1] = (struct made_up_address){0};
    make_up_host(addresses);
}

TEST(a_wire_is_listed_before_any_number_of_bridges_and_service_addresses)
{
    static const struct {
        const char *device;
        size_t listed;
        const char *first;
    } cases[] = {{"br0", CROWD + 1, "eth0"}, {"lo", 32 + 1, "eth0"}, {"eth1", CROWD + 1, "eth1"}};

    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct station station;
        size_t count;

        make_up_crowded_host(cases[i].device, CROWD);
        station_open(&station, "");
        CU_ASSERT_STRING_EQUAL(station.link->operations->locals(station.link, &count)->device,
                               cases[i].first);
        CU_ASSERT_EQUAL(count, cases[i].listed);
        station_close(&station);
    }
}

TEST(the_fastest_interface_comes_first_unless_the_user_says_otherwise)
{
    struct link_candidate slow[LINK_LOCALS_MAX];
    struct link_candidate fast[LINK_LOCALS_MAX];
    struct station station;

    MAKE_UP_HOST({"eth0-1000", "10.1.0.1/24", 1500, WORKING},
                 {"ipoib0", "10.2.0.1/24", 2044, WORKING},
                 {"eth1-100000", "10.3.0.1/24", 1500, WORKING});
    station_open(&station, "");
    CU_ASSERT_STRING_EQUAL(listed(&station), "10.3.0.1 1472, 10.2.0.1 2016, 10.1.0.1 1472");
    REQUIRE(find(&station, "10.1.0.2", slow) == 1 && find(&station, "10.2.0.2", fast) == 1);
    CU_ASSERT(fast->rank < slow->rank);
    station_close(&station);

    station_open(&station, "eth0-1000,ipoib0");
    REQUIRE(find(&station, "10.1.0.2", slow) == 1 && find(&station, "10.2.0.2", fast) == 1);
    CU_ASSERT(slow->rank < fast->rank);
    station_close(&station);
}

TEST(addresses_that_come_and_go_do_not_use_up_the_ids)
{
    struct link_candidate steady[LINK_LOCALS_MAX];
    struct station station;
    uint16_t highest = 0;
    size_t count;

    MAKE_UP_HOST({"eth0", "10.1.0.1/24", 1500, WORKING});
    station_open(&station, "");
    REQUIRE(find(&station, "10.1.0.2", steady) == 1);

    for (unsigned i = 0; i < 1000; i++) {
        char network[INET6_ADDRSTRLEN];

        snprintf(network, sizeof network, "fe80::%u/64", i + 1);
        MAKE_UP_HOST({"veth", network, 1500, WORKING}, {"eth0", "10.1.0.1/24", 1500, WORKING});
        station.link->operations->recheck(station.link, &steady->route);

        const struct link_local *locals = station.link->operations->locals(station.link, &count);
        REQUIRE(count == 2 && host_is(locals[1].address.host, network));
        highest = locals[1].id > highest ? locals[1].id : highest;
    }
    CU_ASSERT(highest < 100 && leaves_from(&station, steady, "10.1.0.1"));
    station_close(&station);
}

TEST(candidates_go_from_the_same_subnet_to_an_address_that_is_also_ours)
{
    struct link_candidate near[LINK_LOCALS_MAX];
    struct link_candidate routed[LINK_LOCALS_MAX];
    struct link_candidate link_local[LINK_LOCALS_MAX];
    struct link_candidate twin[LINK_LOCALS_MAX];
    struct station station;

    make_up_busy_host();
    station_open(&station, "");

    REQUIRE(find(&station, "10.2.9.9", near) == 1);
    CU_ASSERT(leaves_from(&station, near, "10.2.0.1") && near->route.mtu == 4000);

    REQUIRE(find(&station, "10.9.9.9", routed) == 2);
    CU_ASSERT(leaves_from(&station, routed, "10.1.0.1") && routed->route.mtu == 1472);
    CU_ASSERT(leaves_from(&station, routed + 1, "10.2.0.1"));

    REQUIRE(find(&station, "fe80::99", link_local) == 2);
    CU_ASSERT(leaves_from(&station, link_local, "fe80::1"));
    CU_ASSERT(leaves_from(&station, link_local + 1, "fe80::2"));

    REQUIRE(find(&station, "172.17.0.1", twin) == 1);
    CU_ASSERT(near->rank < routed->rank && routed->rank < link_local->rank &&
              link_local->rank < twin->rank);
    station_close(&station);
}

TEST(a_link_on_loopback_has_no_way_off_the_host)
{
    struct link_candidate candidates[LINK_LOCALS_MAX];
    struct link_address queue_pair = parse_address("127.0.0.1", 17);
    struct station station;

    make_up_busy_host();
    station_open(&station, "lo");
    CU_ASSERT_EQUAL(find(&station, "10.1.0.2", candidates), 0);
    CU_ASSERT_EQUAL(find(&station, "fe80::99", candidates), 0);
    CU_ASSERT_EQUAL(find(&station, "10.1.0.1", candidates), 1);
    CU_ASSERT_EQUAL(find(&station, "127.0.1.1", candidates), 1);

    queue_pair.kind = LINK_ROCE_V2;
    CU_ASSERT_EQUAL(station.link->operations->candidates(station.link, &queue_pair, candidates, 1),
                    0);
    station_close(&station);
}

static void follow_changes(const char *interfaces)
{
    struct link_candidate before[LINK_LOCALS_MAX];
    struct station station;

    MAKE_UP_HOST({"eth0", "10.1.0.1/24", 9000, WORKING});
    station_open(&station, interfaces);
    REQUIRE(find(&station, "10.1.0.2", before) == 1);

    const struct link_operations *udp = station.link->operations;

    udp->recheck(station.link, &before->route);
    CU_ASSERT_EQUAL(station.changes, 0);

    MAKE_UP_HOST({"eth0", "10.1.0.1/24", 9000, IFF_UP});
    udp->recheck(station.link, &before->route);
    CU_ASSERT_EQUAL(udp->room(station.link, &before->route), -ENETDOWN);
    CU_ASSERT_STRING_EQUAL(listed(&station), "");

    MAKE_UP_HOST({"eth0", "10.5.0.1/24", 9000, WORKING});
    udp->recheck(station.link, &before->route);
    CU_ASSERT_EQUAL(udp->room(station.link, &before->route), -EADDRNOTAVAIL);
    CU_ASSERT_STRING_EQUAL(listed(&station), "10.5.0.1 8972");
    CU_ASSERT_EQUAL(station.watched_count, 1);

    MAKE_UP_HOST({"eth0", "10.1.0.1/24", 1500, WORKING});
    udp->recheck(station.link, &before->route);
    CU_ASSERT(udp->room(station.link, &before->route) > 0);
    CU_ASSERT(leaves_from(&station, before, "10.1.0.1"));
    CU_ASSERT_STRING_EQUAL(listed(&station), "10.1.0.1 1472");
    CU_ASSERT_EQUAL(station.changes, 3);
    station_close(&station);
}

TEST(ids_keep_their_meaning_as_addresses_come_and_go)
{
    follow_changes("");
    follow_changes("eth0");
}

static void collect_row(void *context, const char *const *cells)
{
    for (const char *const *cell = cells; *cell != NULL; cell += 2)
        append(context, cell[1], cell == cells ? "\n" : "|");
}

TEST(the_survey_says_why_an_address_is_not_used)
{
    char text[TEXT_SIZE] = "";

    make_up_busy_host();
    udp_survey(&(struct link_options){.interfaces = "10.0.0.0/8,docker0"}, collect_row, text);
    CU_ASSERT_PTR_EQUAL(strstr(text, "udp|eth0|10.1.0.1|1472|up|yes\nudp|ib0|"), text);
    CU_ASSERT(strstr(text, "|lo|127.0.0.1|16384|up|no|not picked by the iface option\n") != NULL);
    CU_ASSERT(strstr(text, "|docker0|172.17.0.1|1472|down|no|the interface has no carrier") !=
              NULL);
    CU_ASSERT(strstr(text, "|eth1|10.3.0.1|1472|down|no|the interface is down") != NULL);
    CU_ASSERT(strstr(text, "|tiny|10.4.0.1|172|up|no|the MTU is too small") != NULL);
    CU_ASSERT(strstr(text, "|twin|10.1.0.1|1472|up|no|another interface has the same") != NULL);
}
