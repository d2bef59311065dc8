/* Ports, and the reports when a link cannot open. */
#include <errno.h>
#include <string.h>

#include "tests/unit/udp/fixture.h"

static void check_report(struct station *station, const char *topic, const char *part)
{
    REQUIRE(station->report != NULL);
    CU_ASSERT_STRING_EQUAL(station->report->topic, topic);
    CU_ASSERT(strstr(station->report->text, part) != NULL);
    station_close(station);
}

TEST(a_range_gives_its_first_port_that_is_free_on_every_address)
{
    struct station holder;
    struct station station;

    MAKE_UP_HOST(LOOPBACK_ADDRESS, {"lo", "127.0.0.2/8", 65536, WORKING});
    station_open(&holder, "127.0.0.2");

    uint16_t taken = station_port(&holder);

    CU_ASSERT_EQUAL(station_try(&station, "lo", taken, taken), EADDRINUSE);
    check_report(&station, "udp-ports-taken", HELP_NUMBER(taken));

    REQUIRE(station_try(&station, "lo", taken, UINT16_MAX) == 0);
    CU_ASSERT(station_port(&station) > taken);
    CU_ASSERT_EQUAL(station.watched_count, 2);
    station_close(&station);

    REQUIRE(station_try(&station, "127.0.0.1", taken, taken) == 0);
    CU_ASSERT_EQUAL(station_port(&station), taken);
    station_close(&station);
    station_close(&holder);
}

TEST(a_link_without_an_address_says_what_the_host_has)
{
    struct station station;

    MAKE_UP_HOST({"eth0", "10.1.0.1/24", 1500, 0});
    CU_ASSERT_EQUAL(station_try(&station, "", 0, 0), ENODEV);
    check_report(&station, "udp-no-interface", "eth0 10.1.0.1: the interface is down");

    MAKE_UP_HOST(LOOPBACK_ADDRESS);
    CU_ASSERT_EQUAL(station_try(&station, "ib7", 0, 0), ENODEV);
    check_report(&station, "udp-iface-unusable", "lo 127.0.0.1: not picked");
}

TEST(a_refused_socket_is_reported_with_its_cause)
{
    struct station station;

    MAKE_UP_HOST(LOOPBACK_ADDRESS);
    faults.socket_error = EMFILE;
    CU_ASSERT_EQUAL(station_try(&station, "lo", 0, 0), EMFILE);
    check_report(&station, "udp-socket-failed", strerror(EMFILE));
}
