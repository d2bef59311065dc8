/* What the real providers do differently, and what the link may ask of their firmware. */
#include <dirent.h>
#include <stdio.h>

#include "tests/unit/ud/station.h"

#define RENEWAL_AGE_MS 500

static struct station *one;
static struct station *other;

static void open_pair(const char *profile)
{
    stations_clear();
    one = station_open(station_with(profile));
    other = station_open(station_with(profile));
}

static void pass(uint64_t milliseconds)
{
    uint64_t until = ud_now_ms() + milliseconds;

    STEP_UNTIL(ud_now_ms() > until);
}

TEST(each_provider_sends_as_much_inline_as_it_can)
{
    static const struct {
        const char *profile;
        size_t most;
    } cases[] = {{"mlx5", 188}, {"irdma", 96}, {"bnxt_re", 96}, {"efa", 32}};

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        open_pair(cases[i].profile);
        struct link_route route = route_between(one, other);

        REQUIRE(queue_bytes(one, &route, patterned(256), cases[i].most) == 0);
        REQUIRE(queue_bytes(one, &route, patterned(256), cases[i].most + 1) == 0);
        one->call->flush(one->link);
        STEP_UNTIL(other->arrivals == 2);
        CU_ASSERT_EQUAL(fake_counts.inline_sends, 1);
    }
}

static void find_reason(void *found, const char *const *cells)
{
    for (; *cells; cells += 2)
        *(bool *)found |= strcmp(cells[0], "reason") == 0 && strstr(cells[1], "MANA");
}

TEST(mana_is_passed_over_without_a_word_and_not_opened_again)
{
    stations_clear();
    struct fake_device *mana = fake_add_device(fake_profile("mana"));
    struct fake_device *working = fake_add_device(fake_profile("roce"));
    bool is_explained = false;

    one = station_open(station_on(NULL));
    fake_raise(working, IBV_EVENT_GID_CHANGE);
    stations_settle();
    CU_ASSERT(mana->open_count == 0 && one->notice_count == 0);
    CU_ASSERT_STRING_EQUAL(best_local(one).device, "fake1");

    ud_survey(&one->options, find_reason, &is_explained);
    CU_ASSERT(is_explained);
}

TEST(on_an_old_kernel_the_queues_of_mlx5_survive_a_fork)
{
    stations_clear();
    fake_settings.fork_status = IBV_FORK_DISABLED;
    one = station_open(station_with("mlx5"));

    fake_fork();
    CU_ASSERT_EQUAL(fake_settings.fork_status, IBV_FORK_ENABLED);
    deliver(one, one);
}

static unsigned count_descriptors(void)
{
    DIR *folder = opendir("/proc/self/fd");
    unsigned count = 0;

    REQUIRE(folder);
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

TEST(an_unplugged_device_leaves_no_descriptor_though_nothing_can_be_destroyed)
{
    open_pair("mlx5");
    unsigned before = count_descriptors();

    one->device->is_unplugged = true;
    fake_kill(one->device);
    STEP_UNTIL(one->device->open_count == 0);

    one->device->is_unplugged = one->device->is_dead = false;
    STEP_UNTIL(local_count(one) == 1);
    deliver(one, other);
    CU_ASSERT_EQUAL(count_descriptors(), before);
}

TEST(a_link_that_only_sends_and_receives_gives_the_firmware_no_command)
{
    open_pair("mlx5");
    unsigned commands = fake_counts.firmware_commands;

    /* Long enough for the sender to check twice that its sends have completed. */
    for (uint64_t until = ud_now_ms() + 600; ud_now_ms() < until; stations_step())
        deliver(one, other);
    CU_ASSERT_EQUAL(fake_counts.firmware_commands, commands);
}

TEST(a_quiet_route_costs_two_commands_for_its_own_port_and_none_for_the_others)
{
    stations_clear();
    for (int i = 0; i < 8; i++)
        fake_add_device(fake_profile("mlx5"));
    one = station_open(station_on(NULL));
    unsigned commands = fake_counts.firmware_commands;

    recheck(one);
    STEP_UNTIL(fake_counts.firmware_commands > commands);
    stations_settle();
    CU_ASSERT_EQUAL(fake_counts.firmware_commands - commands, 2);
}

TEST(only_the_silent_routes_handle_is_renewed_and_a_worker_destroys_the_old_one)
{
    open_pair("mlx5-roce");
    struct station *third = station_open(station_with("mlx5-roce"));
    struct link_route silent = route_between(one, other);

    deliver(one, other);
    deliver(one, third);
    other->device->ports->mac++;
    pass(RENEWAL_AGE_MS);

    one->call->recheck(one->link, &silent);
    deliver(one, other);
    deliver(one, third);
    STEP_UNTIL(one->device->handle_count == 2);
    CU_ASSERT(fake_counts.handles_made == 3 && fake_counts.handles_destroyed_in_place == 0);
}

TEST(infiniband_handles_outlast_silence_and_scans)
{
    open_pair("mlx5");
    struct link_route route = route_between(one, other);

    deliver(one, other);
    pass(RENEWAL_AGE_MS);
    one->call->recheck(one->link, &route);
    one->device->ports->lid++;
    fake_raise(one->device, IBV_EVENT_LID_CHANGE);
    STEP_UNTIL(one->changes == 1);

    deliver(one, other);
    CU_ASSERT(fake_counts.handles_made == 1 && fake_counts.handles_destroyed == 0);
}

TEST(handles_carry_the_service_level_and_the_traffic_class)
{
    stations_clear();
    one = station_with("mlx5-roce");
    one->options.service_level = 3;
    one->options.traffic_class = 106;

    deliver(station_open(one), one);
    CU_ASSERT(fake_counts.last_handle.sl == 3 && fake_counts.last_handle.grh.traffic_class == 106);
    stations_clear();
}
