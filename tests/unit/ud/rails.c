/* Whole endpoints on hosts with many ports. */
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/unit/ud/parties.h"

#define PORTS_MAX 32

static struct fake_device *devices[2][PORTS_MAX];
static size_t port_count;
static struct party *one;
static struct party *other;
static struct dialogue *out;

static void build_hosts(const char *profile, size_t count)
{
    parties_clear();
    port_count = count;
    for (size_t host = 0; host < 2; host++)
        for (size_t i = 0; i < count; i++)
            devices[host][i] = fake_add_device(fake_profile(profile));
}

/* Each host needs a list of its devices, which also says that the first is the best. */
static struct party *open_host(size_t host)
{
    char list[PORTS_MAX * sizeof("fake00,")] = "";

    for (size_t i = 0; i < port_count; i++)
        sprintf(list + strlen(list), "%s,", devices[host][i]->verbs.name);

    struct party *party = party_try_open(devices[host][0], HELP_ARGS("device", list));
    REQUIRE(party->endpoint);
    return party;
}

/* Without a list, it would use every device that there is when it opens. */
static struct party *open_unlisted(size_t host)
{
    for (size_t i = 0; i < port_count; i++)
        devices[!host][i]->is_removed = true;

    struct party *party = party_try_open(devices[host][0], HELP_ARGS("device", ""));

    for (size_t i = 0; i < port_count; i++)
        devices[!host][i]->is_removed = false;
    REQUIRE(party->endpoint);
    return party;
}

static void talk(void)
{
    party_send(one, out, MESSAGE_KINDS);
    TALK_UNTIL(out->acknowledged == out->sent);
    party_send(other, other->dialogues, MESSAGE_KINDS);
    TALK_UNTIL(other->dialogues->acknowledged == other->dialogues->sent);
}

static void connect_hosts(struct party *(*open)(size_t host))
{
    one = open(0);
    other = open(1);
    out = party_connect(one, oob_address(other->endpoint));
    talk();
}

static bool leaves_by(const struct fake_device *device)
{
    oob_table *routes;
    bool does = false;

    REQUIRE(oob_list_routes(one->endpoint, out->peer, &routes) == OOB_OK);
    for (size_t row = 0; row < oob_table_rows(routes); row++)
        does |= strcmp(oob_table_get(routes, row, "active"), "yes") == 0 &&
                strcmp(oob_table_get(routes, row, "device"), device->verbs.name) == 0;
    oob_table_free(routes);
    return does;
}

static void cable_as_rails(void)
{
    for (size_t i = 0; i < port_count; i++)
        devices[0][i]->ports->rail = devices[1][i]->ports->rail = (unsigned)i;
}

TEST(of_eight_rails_the_last_is_found_when_seven_are_silent)
{
    static const char *const profiles[] = {"mlx5", "mlx5-roce", "efa", "bnxt_re"};

    for (size_t i = 0; i < COUNT_OF(profiles); i++) {
        build_hosts(profiles[i], 8);
        cable_as_rails();
        for (size_t port = 0; port < 7; port++)
            devices[0][port]->ports->is_silent = devices[1][port]->ports->is_silent = true;

        connect_hosts(open_host);
        CU_ASSERT(leaves_by(devices[0][7]));
    }
    parties_clear();
}

TEST(a_stream_leaves_two_ports_that_fall_silent_and_returns_when_they_heal)
{
    build_hosts("mlx5", 8);
    connect_hosts(open_host);
    CU_ASSERT(leaves_by(devices[0][0]));

    for (size_t port = 0; port < 2; port++)
        devices[0][port]->ports->is_silent = devices[1][port]->ports->is_silent = true;
    talk();
    CU_ASSERT(!leaves_by(devices[0][0]) && !leaves_by(devices[0][1]));

    devices[0][0]->ports->is_silent = devices[1][0]->ports->is_silent = false;
    TALK_UNTIL((talk(), leaves_by(devices[0][0])));
    parties_clear();
}

TEST(between_hosts_of_32_ports_the_one_pair_that_is_cabled_is_found)
{
    build_hosts("mlx5", PORTS_MAX);
    for (size_t port = 0; port < PORTS_MAX; port++) {
        devices[0][port]->ports->is_silent = port != 31;
        devices[1][port]->ports->is_silent = port != 22;
    }

    connect_hosts(open_host);
    CU_ASSERT(leaves_by(devices[0][31]));
    parties_clear();
}

TEST(a_peer_that_is_busy_for_two_seconds_costs_a_few_probes_and_no_scan)
{
    build_hosts("mlx5-roce", 8);
    connect_hosts(open_host);

    struct fake_counts before = fake_counts;
    oob_endpoint *busy = other->endpoint;
    uint64_t until = ud_now_ms() + 2000;

    /* The counts are taken before each step, so that they hold however late the last one comes. */
    struct fake_counts after = fake_counts;
    other->endpoint = NULL;
    party_send(one, out, 1);
    for (struct fake_counts now = fake_counts; ud_now_ms() < until; now = fake_counts) {
        after = now;
        parties_step();
    }
    other->endpoint = busy;

    printf("# %u handles, %u packets\n", after.handles_made - before.handles_made,
           after.sends - before.sends);
    CU_ASSERT(after.handles_made - before.handles_made <= 4 && after.sends - before.sends <= 40);
    CU_ASSERT(after.firmware_commands - before.firmware_commands <= 2);
    talk();
    parties_clear();
}

TEST(the_fastest_port_is_preferred)
{
    build_hosts("mlx5", 3);
    devices[0][2]->ports->width = devices[1][2]->ports->width = 2;
    connect_hosts(open_unlisted);
    CU_ASSERT(leaves_by(devices[0][2]));
    parties_clear();
}

/* Makes a folder that puts a device on a NUMA node which no processor has. */
static void make_far_folder(char *folder)
{
    char path[PATH_MAX];

    REQUIRE(mkdtemp(folder));
    snprintf(path, sizeof(path), "%s/device", folder);
    REQUIRE(symlink(".", path) == 0);
    snprintf(path, sizeof(path), "%s/numa_node", folder);

    FILE *file = fopen(path, "we");
    REQUIRE(file && fputs("9999\n", file) >= 0 && fclose(file) == 0);
}

static void remove_far_folder(const char *folder)
{
    char path[PATH_MAX];

    snprintf(path, sizeof(path), "%s/device", folder);
    unlink(path);
    snprintf(path, sizeof(path), "%s/numa_node", folder);
    unlink(path);
    rmdir(folder);
}

TEST(the_nearest_device_is_preferred_and_two_ends_that_disagree_do_not_fight)
{
    char folder[] = "/tmp/oob-far-XXXXXX";

    make_far_folder(folder);
    build_hosts("mlx5", 4);
    for (size_t i = 0; i < 2; i++) {
        memcpy(devices[0][i]->verbs.ibdev_path, folder, sizeof(folder));
        memcpy(devices[1][i + 2]->verbs.ibdev_path, folder, sizeof(folder));
    }
    connect_hosts(open_unlisted);
    remove_far_folder(folder);

    for (uint64_t until = ud_now_ms() + 100; ud_now_ms() < until;)
        talk();
    CU_ASSERT(leaves_by(devices[0][2]));
    CU_ASSERT_EQUAL(party_counter(one, "route_changes") + party_counter(other, "route_changes"), 0);
    parties_clear();
}
