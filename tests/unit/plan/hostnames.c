#include <string.h>

#include "runtime/hosts/hostnames.h"
#include "tests/unit/plan/fixture.h"

TEST(names_that_count_upwards_take_no_more_room_than_one)
{
    struct hostnames names = {0};
    char expected[HOST_NAME_SIZE];
    char name[HOST_NAME_SIZE];

    for (uint32_t host = 0; host < HOSTS_MAX; host++) {
        snprintf(expected, sizeof expected, "r7n%03u-ib", host + 8);
        REQUIRE(hostnames_add(&names, expected, 1));
        REQUIRE(strcmp(hostnames_get(&names, host, name), expected) == 0);
    }
    CU_ASSERT(names.count == HOSTS_MAX && names.series_count == 1);
    hostnames_clear(&names);
}

TEST(other_names_each_start_a_series)
{
    const char *const given[] = {"a", "b", "n9", "n010", "n11", "n13", "9", "10", "10.0.0.9", "a1"};
    struct hostnames names = {0};
    char name[HOST_NAME_SIZE];

    for (size_t i = 0; i < sizeof given / sizeof *given; i++)
        REQUIRE(hostnames_add(&names, given[i], 1));
    for (uint32_t host = 0; host < names.count; host++)
        expect_text(hostnames_get(&names, host, name), given[host]);
    CU_ASSERT(names.count == 10 && names.series_count == 9);
    hostnames_clear(&names);
}

TEST(a_series_is_refused_unless_all_of_it_is_names)
{
    struct hostnames names = {0};
    char longest[HOST_NAME_SIZE] = {0};

    memset(longest, 'n', HOST_NAME_LENGTH_MAX);
    longest[HOST_NAME_LENGTH_MAX - 1] = '8';

    CU_ASSERT_FALSE(hostnames_add(&names, "-n1", 1));
    CU_ASSERT_FALSE(hostnames_add(&names, "login", 2));
    CU_ASSERT_FALSE(hostnames_add(&names, longest, 3));
    CU_ASSERT(hostnames_add(&names, longest, 2) && names.count == 2);
    hostnames_clear(&names);
}
