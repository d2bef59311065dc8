#include "oob/tools/ping/options.h"
#include "tests/support/unit.h"

TEST(only_a_host_without_a_port_gets_one)
{
    static const char *const cases[][2] = {
        {"node1", "node1:7470"},       {"10.0.0.1", "10.0.0.1:7470"},
        {"fd00::2", "[fd00::2]:7470"}, {"fe80::1%eth0", "[fe80::1%eth0]:7470"},
        {"[::1]", "[::1]:7470"},       {"node1:9", "node1:9"},
        {"[::1]:9", "[::1]:9"},        {"", ""},
    };

    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        char *target = ping_complete_target(cases[i][0], 7470);

        CU_ASSERT_STRING_EQUAL(target, cases[i][1]);
        free(target);
    }
}
