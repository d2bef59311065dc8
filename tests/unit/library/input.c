/* Options, keys and addresses as people give them. */
#include <stdio.h>
#include <string.h>

#include "oob/endpoint/address.h"
#include "oob/endpoint/config.h"
#include "tests/support/unit.h"

static int resolve(const char *name, const char *value, struct settings *settings)
{
    oob_config *config = oob_config_new();
    int status = oob_config_set(config, name, value, NULL);

    if (status == OOB_OK)
        status = config_resolve(config, settings, NULL);
    oob_config_free(config);
    return status;
}

TEST(sizes_and_times_take_units)
{
    struct settings settings;

    CU_ASSERT(resolve("send_budget", "65536", &settings) == 0 && settings.send_budget == 65536);
    CU_ASSERT(resolve("send_budget", "8M", &settings) == 0 && settings.send_budget == 8 << 20);
    CU_ASSERT(resolve("peer_timeout", "2", &settings) == 0 && settings.peer_timeout_ms == 2000);
    CU_ASSERT(resolve("peer_timeout", "1.5s", &settings) == 0 && settings.peer_timeout_ms == 1500);
    CU_ASSERT(resolve("peer_timeout", "50ms", &settings) == 0 && settings.peer_timeout_ms == 50);
    CU_ASSERT(resolve("ports", "7000-7009", &settings) == 0 && settings.link.last_port == 7009);
}

TEST(a_bad_value_is_refused_with_its_option_and_its_form)
{
    static const char *const cases[][2] = {
        {"link", "tcp"},          {"ports", "9-1"},
        {"ports", "65536"},       {"ports", "1-"},
        {"iface", "10.0.0.0/33"}, {"partition", "0x10000"},
        {"peer_timeout", "0"},    {"peer_timeout", "-1"},
        {"peer_timeout", "nan"},  {"peer_timeout", "1e99"},
        {"peer_timeout", "501h"}, {"send_budget", "0"},
        {"send_budget", "-1"},    {"send_budget", "8X"},
        {"max_message", "2G"},    {"pin_budget", "99999999999999999999"},
        {"busy_poll", "perhaps"}};
    oob_config *config = oob_config_new();

    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        oob_error *error = NULL;

        REQUIRE(oob_config_set(config, cases[i][0], cases[i][1], &error) == OOB_INVALID);
        CU_ASSERT(strstr(oob_error_text(error), cases[i][0]) &&
                  strstr(oob_error_text(error), cases[i][1]));
        oob_error_free(error);
    }
    CU_ASSERT_EQUAL(oob_config_set(config, "lnik", "ud", NULL), OOB_INVALID);
    CU_ASSERT_EQUAL(oob_config_set(config, NULL, NULL, NULL), OOB_INVALID);
    CU_ASSERT_EQUAL(oob_config_set(config, "link", NULL, NULL), OOB_INVALID);
    CU_ASSERT_EQUAL(oob_config_set_key(config, "short", 5, NULL), OOB_INVALID);
    oob_config_free(config);
}

TEST(the_program_wins_over_the_environment_which_wins_over_the_default)
{
    struct settings settings;
    oob_error *error = NULL;

    setenv("OOB_SEND_BUDGET", "3K", 1);
    CU_ASSERT(resolve("link", "auto", &settings) == 0 && settings.send_budget == 3072);
    CU_ASSERT(resolve("send_budget", "1K", &settings) == 0 && settings.send_budget == 1024);

    setenv("OOB_SEND_BUDGET", "lots", 1);
    REQUIRE(config_resolve(NULL, &settings, &error) == OOB_INVALID);
    CU_ASSERT_PTR_NOT_NULL(strstr(oob_error_text(error), "OOB_SEND_BUDGET"));
    oob_error_free(error);
    unsetenv("OOB_SEND_BUDGET");
}

TEST(an_address_may_come_with_blanks_and_with_a_later_releases_additions)
{
    struct target target;

    CU_ASSERT(!address_parse(" node1:7470\r\n", &target) && !strcmp(target.host, "node1"));
    CU_ASSERT(!address_parse("[fd00::1]:1", &target) && !strcmp(target.host, "fd00::1"));
    CU_ASSERT(!address_parse("oob1/00000000000000ff/new,x/udp,::1,1,256,more\n", &target));
    CU_ASSERT(target.incarnation == 0xff && target.addresses.count == 1);
}

TEST(a_bad_address_is_refused_with_its_cause)
{
    static const char *const cases[][2] = {
        {"", "empty"},
        {"node1", "no port"},
        {"[::1]", "no port"},
        {"node1:0", "1 to 65535"},
        {"node1:65536", "1 to 65535"},
        {"fd00::1:7470", "brackets"},
        {":7470", "host"},
        {"oob2/00000000000000ff/udp,::1,1,256", "another version"},
        {"oob1/ff/udp,::1,1,256", "16 hexadecimal"},
        {"oob1/00000000000000ff", "no route"},
        {"oob1/00000000000000ff/udp,::1,1", "cut short"},
        {"oob1/00000000000000ff/udp,::1,1,25", "cut short"},
        {"oob1/00000000000000ff/roce2,::1,16777216,256,ffff", "malformed"},
    };
    static char endless[2 * ADDRESS_TEXT_MAX];
    struct target target;

    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const char *cause = address_parse(cases[i][0], &target);

        CU_ASSERT(cause && strstr(cause, cases[i][1]));
    }
    memset(endless, 'a', sizeof endless - 1);
    CU_ASSERT_PTR_NOT_NULL(strstr(address_parse(endless, &target), "longer than"));
}
