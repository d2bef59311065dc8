/* Placements that follow the order of a list, or count processors. */
#include <string.h>

#include "runtime/plan/planner.h"
#include "runtime/util/memory.h"
#include "tests/support/random.h"
#include "tests/unit/plan/fixture.h"

/* Host a has two packages of four cores, and every other host one. Cores have two threads. */
static bool survey(void *context, struct hostlist *hosts, const struct strv *gpu_variables,
                   struct help_report **error)
{
    (void)gpu_variables, (void)error;
    ++*(int *)context;
    for (struct host *host = hosts->hosts; host < hosts->hosts + hosts->count; host++) {
        uint16_t packages = strcmp(host->name, "a") == 0 ? 2 : 1;

        host->shape = (struct host_shape){.objects = {[LEVEL_NONE] = 1,
                                                      [LEVEL_PACKAGE] = packages,
                                                      [LEVEL_CORE] = 4 * packages,
                                                      [LEVEL_HWTHREAD] = 8 * packages}};
    }
    return true;
}

/* Returns how often the hosts were asked. */
static int expect_surveyed(const char *line, struct hostlist *instance, const char *hosts,
                           uint32_t slots_per_rank)
{
    struct launch launch = launch_parse(line, NULL);
    int surveys = 0;

    launch.options.request.instance = instance;
    launch.options.request.survey = survey;
    launch.options.request.survey_context = &surveys;
    if (!launch.error)
        launch.plan = plan_make(&launch.options.request, NULL, &launch.error);

    expect_new_text(launch_hosts(&launch), hosts);
    CU_ASSERT(launch.plan && launch.plan->slots_per_rank == slots_per_rank);
    launch_clear(&launch);
    return surveys;
}

TEST(a_pattern_counts_each_hosts_own_objects)
{
    CU_ASSERT_EQUAL(expect_surveyed("-H a,b --map-by ppr:2:socket x", NULL, "a a a a b b", 1), 1);
    expect_surveyed("-H a,b --npersocket 1 -n 1 x : -n 2 y", NULL, "a a b", 1);
    expect_surveyed("-H a,b --map-by ppr:2:socket --rank-by node x", NULL, "a b a b a a", 1);
    expect_surveyed("-H a,b --map-by ppr:2:socket --rank-by span x", NULL, "a a b a a b", 1);
    expect_surveyed("-H a:8,b:8 --map-by socket:span -n 7 x", NULL, "a a b a a b a", 1);
}

TEST(wide_ranks_move_on_when_a_hosts_cores_are_taken)
{
    expect_surveyed("-H a:8,b:8 --map-by slot:PE=2 -n 6 x", NULL, "a a a a b b", 1);
    expect_surveyed("-H a:8,b:8 --map-by package:PE=3 x", NULL, "a a b", 1);
    expect_surveyed("-H a:2,b:2 --cpus-per-rank 2 x", NULL, "a a b b", 1);
    expect_surveyed("-H a:9,b:9 --cpus-per-rank 4 --use-hwthread-cpus x", NULL, "a a a a b b", 1);
}

TEST(hosts_are_asked_only_when_the_answer_matters)
{
    CU_ASSERT_EQUAL(expect_surveyed("-H a,b --map-by socket x", NULL, "a b", 1), 0);
    CU_ASSERT_EQUAL(expect_surveyed("-H a,b --map-by ppr:1:node:PE=4 x", NULL, "a b", 1), 0);
    CU_ASSERT_EQUAL(expect_surveyed("-H a -n 2 --cpus-per-rank 4 x", NULL, "a a", 1), 0);
}

TEST(a_job_picks_among_its_instances_hosts)
{
    struct hostlist instance = {0};

    hostlist_append(&instance, &(struct host){.name = "a", .slots = 8});
    hostlist_append(&instance, &(struct host){.name = "b", .slots = 2});
    expect_surveyed("-n 9 x", &instance, "a a a a a a a a b", 1);
    expect_surveyed("-H b x", &instance, "b b", 1);
    expect_surveyed("--exclude a x", &instance, "b b", 1);
    expect_surveyed("-n 2 --cpus-per-rank 3 x", &instance, "a a", 3);
    expect_surveyed("-H a --map-by ppr:1:socket x", &instance, "a a", 4);
    hostlist_clear(&instance);
}

TEST(ranking_keeps_the_counts_and_changes_the_order)
{
    expect_hosts("-H a:4,b:4 -n 6 --rank-by node x", NULL, "a b a b a a");
    expect_hosts("-H a:4,b:4 -n 5 --map-by node --rank-by slot x", NULL, "a a a b b");
    expect_hosts("-H a:2,b:2 --rank-by node -n 3 x : -n 1 y", NULL, "a b a b");
    expect_hosts("-H a:2,b:2 -rr x", NULL, "a b a b");
}

TEST(hydras_lists_place_in_their_order)
{
    expect_hosts("-hosts a,a,b,a x", NULL, "a a b a");
    expect_hosts("-hosts a,a,b,a -n 7 x", NULL, "a a b a a a b");
    expect_hosts("-hosts a,a,b,a -ppn 2 x", NULL, "a a b b a a");
    expect_hosts("-hosts a,a,b,a -N 2 x", NULL, "a a b b");
    expect_hosts("-hosts a:2,b,a -n 1 x : -n 4 y", NULL, "a a b a a");
    expect_hosts("-H a,a,b,a x", NULL, "a a a b");
    expect_hosts("-H a:3,b,a --map-by seq x", NULL, "a b a");
    expect_refusal("-H a,b,a --map-by seq -n 4 x", NULL, "too-few-slots", "room for 3");
    expect_refusal("-hosts a,b,a,b --nooversubscribe -n 5 x", NULL, "too-few-slots", "room for 4");
}

TEST(a_list_that_goes_round_and_round_is_one_run)
{
    struct launch launch = launch_make("-hosts n[1-99],n[1-99],n[1-99] x", NULL);

    REQUIRE(launch.plan && launch.plan->map.size == 297);
    CU_ASSERT(launch.plan->map.stage_count == 1 && launch.plan->map.stages->run_count == 1);
    launch_clear(&launch);
}

TEST(any_order_of_hosts_gives_a_map_that_agrees_with_itself)
{
    uint64_t random = unit_seed();

    for (int trial = 0; trial < 300; trial++) {
        char list[2 * 12];
        uint32_t mentions = (uint32_t)random_between(&random, 1, sizeof list / 2);
        uint32_t seen[4] = {0};

        for (size_t i = 0; i < mentions; i++) {
            list[2 * i] = (char)('a' + random_between(&random, 0, 3));
            list[2 * i + 1] = i + 1 < mentions ? ',' : '\0';
        }

        char *line =
            memory_format("-hosts %s -n %d x : -n 17 y", list, (int)random_between(&random, 1, 30));
        struct launch launch = launch_make(line, NULL);
        size_t size;

        REQUIRE(launch.plan);

        void *bytes = plan_encode(launch.plan, &size);
        struct plan *plan = plan_decode(bytes, size);

        REQUIRE(plan);
        for (uint32_t rank = 0; rank < plan->map.size; rank++) {
            uint32_t host = rankmap_host(&plan->map, rank);
            uint32_t count;
            uint32_t *ranks = rankmap_ranks(&plan->map, host, &count);

            REQUIRE(launch.plan->hosts.hosts[host].name[0] == list[(size_t)2 * (rank % mentions)]);
            REQUIRE(rankmap_local_rank(&plan->map, rank) == seen[host] &&
                    ranks[seen[host]++] == rank);
            free(ranks);
        }
        plan_free(plan);
        free(bytes);
        free(line);
        launch_clear(&launch);
    }
}

TEST(hosts_can_be_left_out)
{
    expect_hosts("-H n[1-4] --exclude n[2-3],other x", NULL, "n1 n4");
    expect_hosts("-hosts a,b,c,a --exclude b x", NULL, "a c a");
    expect_hosts("-H localhost,b --map-by :NOLOCAL x", NULL, "b");
    expect_refusal("--nolocal x", NULL, "hosts-all-excluded", "no host is left");
    expect_refusal("-H a --exclude a;b x", NULL, "host-list-invalid", "--exclude");
}

TEST(the_last_hosts_can_be_kept_as_spares)
{
    expect_hosts("-H a:2,b,c,d --spares 2 --max-restarts 1 -n 4 x", NULL, "a a b a");
    expect_refusal("-H a,b --spares 2 --max-restarts 1 x", NULL, "too-many-spares", "2 of 2");
    expect_refusal("-H a --spares 1 --max-restarts 1 x : -H b y", NULL, "too-many-spares",
                   "1 of 2");
    expect_refusal("-H a,b --spares 1 x", NULL, "option-value-invalid", "--max-restarts");
}
