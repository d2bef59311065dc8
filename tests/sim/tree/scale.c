/* The real tree and fence code on up to 16,384 simulated hosts. */
#include "tests/sim/tree/launch.h"
#include "tests/support/unit.h"

#define FANOUT 16

/* Hello, welcome, job, "complete", a fence's part and its release, and the end. */
#define FRAMES_A_NEIGHBOUR 7

static struct launch_figures simulate(int hosts, bool root_starts_all)
{
    struct cluster_settings settings = {
        .hosts = hosts,
        .fanout = FANOUT,
        .root_starts_all = root_starts_all,
        .seed = unit_seed(),
        .model = &cluster_usual_model,
    };
    struct launch_figures figures = launch_simulate(&settings, sizeof(int));

    CU_ASSERT_EQUAL(figures.released, hosts);
    CU_ASSERT_TRUE(figures.ended);
    return figures;
}

TEST(no_node_handles_more_messages_than_its_fanout_accounts_for)
{
    for (int hosts = 64; hosts <= 16384; hosts *= 16) {
        struct launch_figures figures = simulate(hosts, false);

        CU_ASSERT_EQUAL(figures.root_frames, (long)FRAMES_A_NEIGHBOUR * FANOUT);
        CU_ASSERT(figures.most_frames <= (long)FRAMES_A_NEIGHBOUR * (FANOUT + 1));
    }
}

TEST(the_start_takes_time_by_levels_and_not_by_hosts)
{
    double one_level_s = simulate(FANOUT, false).start_s;

    CU_ASSERT(simulate(FANOUT * (FANOUT + 1), false).start_s < 2.1 * one_level_s);
}

TEST(when_the_root_starts_all_only_the_check_in_grows_with_the_hosts)
{
    long hosts = 2048;

    /* A hello in, and an order to adopt out. */
    CU_ASSERT(simulate((int)hosts, true).root_frames <=
              2 * hosts + (long)FRAMES_A_NEIGHBOUR * FANOUT);
}
