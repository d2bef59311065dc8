/* IP addresses and the `iface` option. */
#include <string.h>

#include "oob/link/ip.h"
#include "tests/unit/udp/fixture.h"

TEST(addresses_survive_the_way_through_sockets_and_text)
{
    static const char *const texts[] = {"10.1.2.3", "0.0.0.0", "::1", "fd00::2", "fe80::1:2"};

    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
        struct link_address address = parse_address(texts[i], 65535);
        struct link_address back;
        struct sockaddr_storage name;
        char text[INET6_ADDRSTRLEN];

        ip_to_socket_address(&address, &name);
        CU_ASSERT_EQUAL(name.ss_family, strchr(texts[i], ':') ? AF_INET6 : AF_INET);
        REQUIRE(ip_from_socket_address((struct sockaddr *)&name, &back));
        CU_ASSERT(memcmp(&back, &address, sizeof back) == 0);
        CU_ASSERT_STRING_EQUAL(ip_format(address.host, text), texts[i]);
    }
    CU_ASSERT_FALSE(ip_from_socket_address(&(struct sockaddr){.sa_family = AF_PACKET},
                                           &(struct link_address){0}));
}

TEST(addresses_are_classified)
{
    static const struct {
        const char *text;
        bool v4, loopback, link_local;
    } cases[] = {
        {"127.0.1.1", true, true, false}, {"128.0.0.1", true, false, false},
        {"::1", false, true, false},      {"::7f00:1", false, false, false},
        {"fe80::1", false, false, true},  {"febf::1", false, false, true},
        {"fec0::1", false, false, false},
    };

    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct link_address address = parse_address(cases[i].text, 0);

        CU_ASSERT_EQUAL(ip_is_v4(address.host), cases[i].v4);
        CU_ASSERT_EQUAL(ip_is_loopback(address.host), cases[i].loopback);
        CU_ASSERT_EQUAL(ip_is_link_local(address.host), cases[i].link_local);
    }
}

TEST(common_bits_end_at_the_first_difference)
{
    struct link_address first = parse_address("fd12:3456::789a", 0);

    CU_ASSERT_EQUAL(ip_common_bits(first.host, first.host), 128);
    for (unsigned bit = 0; bit < 128; bit++) {
        struct link_address second = first;

        second.host[bit / 8] ^= 0xff >> bit % 8;
        CU_ASSERT_EQUAL(ip_common_bits(first.host, second.host), bit);
    }
}

TEST(malformed_interface_lists_are_refused)
{
    static const char *const good[] = {
        "", "eth0", " eth0 ,\tib0.8001 ", "10.0.0.0/0", "10.0.0.1", "fd00::/128", "eth0:1"};
    static const char *const bad[] = {",",
                                      "eth0,",
                                      "a,,b",
                                      "eth0 eth1",
                                      " ",
                                      "10.0.0.0/33",
                                      "10.0.0.0/",
                                      "10.0.0.0/-1",
                                      "10.0.0.0/8/8",
                                      "fd00::/129",
                                      "eth0/24",
                                      "10.0.0/8",
                                      "sixteen-letters-",
                                      "10.0.0.0/18446744073709551624"};

    for (size_t i = 0; i < sizeof good / sizeof *good; i++)
        CU_ASSERT(ip_interfaces_valid(good[i]));
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++)
        CU_ASSERT_FALSE(ip_interfaces_valid(bad[i]));
}

TEST(the_first_matching_entry_gives_the_place)
{
    static const struct {
        const char *list, *name, *address;
        int place;
    } cases[] = {
        {"", "eth0", "10.0.0.1", 0},
        {"ib0, eth0", "eth0", "10.0.0.1", 1},
        {"eth1", "eth10", "10.0.0.1", -1},
        {"eth0", "eth0:1", "10.0.0.1", 0},
        {"10.0.0.0/23,eth0", "eth0", "10.0.1.255", 0},
        {"10.0.0.0/23,eth0", "eth0", "10.0.2.0", 1},
        {"10.0.0.2", "eth0", "10.0.0.1", -1},
        {"::/0", "eth0", "10.0.0.1", -1},
        {"0.0.0.0/0,fd00::/8", "eth0", "fdff::1", 1},
    };

    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct link_address address = parse_address(cases[i].address, 0);

        CU_ASSERT_EQUAL(ip_interfaces_match(cases[i].list, cases[i].name, address.host),
                        cases[i].place);
    }
}
