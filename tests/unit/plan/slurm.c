/* Slurm's allocations, with the variables that Slurm 22.05 sets in each case. */
#include <stdlib.h>
#include <sys/utsname.h>

#include "runtime/plan/environment.h"
#include "runtime/util/memory.h"
#include "tests/unit/plan/fixture.h"

#define NODES "SLURM_JOB_NODELIST=n[1-2]"

TEST(inside_a_step_the_slots_are_still_the_allocations)
{
    expect_hosts("x",
                 VARIABLES(NODES, "SLURM_STEP_ID=0", "SLURM_TASKS_PER_NODE=1", "SLURM_NTASKS=1",
                           "SLURM_STEP_TASKS_PER_NODE=1", "SLURM_JOB_CPUS_PER_NODE=4,2",
                           "SLURM_CPUS_PER_TASK=2"),
                 "n1 n1 n2");
    expect_hosts("x",
                 VARIABLES(NODES, "SLURM_STEP_ID=0", "SLURM_TASKS_PER_NODE=1",
                           "SLURM_JOB_CPUS_PER_NODE=64(x2)", "SLURM_NTASKS_PER_NODE=2"),
                 "n1 n1 n2 n2");
    expect_hosts("x",
                 VARIABLES("SLURM_JOB_NODELIST=n1", "SLURM_STEP_ID=4294967290",
                           "SLURM_TASKS_PER_NODE=1", "SLURM_STEP_TASKS_PER_NODE=1",
                           "SLURM_JOB_CPUS_PER_NODE=64"),
                 "n1");
}

TEST(an_arbitrary_distribution_keeps_every_task)
{
    expect_hosts("x",
                 VARIABLES(NODES, "SLURM_ARBITRARY_NODELIST=n2,n1,n2", "SLURM_NTASKS=3",
                           "SLURM_JOB_CPUS_PER_NODE=64(x2)"),
                 "n1 n2 n2");
    expect_hosts("x",
                 VARIABLES(NODES, "SLURM_ARBITRARY_NODELIST=n[1-2]", "SLURM_NTASKS=3",
                           "SLURM_JOB_CPUS_PER_NODE=1,2"),
                 "n1 n2 n2");
    expect_hosts("x", VARIABLES(NODES, "SLURM_NTASKS=5", "SLURM_JOB_CPUS_PER_NODE=64(x2)"),
                 "n1 n1 n1 n2 n2");
}

TEST(a_heterogeneous_job_has_the_nodes_of_all_components)
{
    expect_hosts("x",
                 VARIABLES("SLURM_HET_SIZE=2", "SLURM_JOB_NODELIST=a", "SLURM_TASKS_PER_NODE=2",
                           "SLURM_JOB_NODELIST_HET_GROUP_0=a", "SLURM_TASKS_PER_NODE_HET_GROUP_0=2",
                           "SLURM_JOB_NODELIST_HET_GROUP_1=a,b",
                           "SLURM_TASKS_PER_NODE_HET_GROUP_1=1(x2)"),
                 "a a a b");
}

TEST(names_are_matched_with_the_allocations)
{
    expect_hosts("-H N2.cluster.example:2,localhost,n1 x", VARIABLES(NODES, "SLURMD_NODENAME=n1"),
                 "n2 n2 n1 n1");
    expect_hosts("-H a,b,a.other x", VARIABLES("SLURM_JOB_NODELIST=a.one,b.one,b.two"),
                 "a.one b a.other");
}

TEST(this_machine_is_one_host_under_any_name)
{
    struct utsname system;

    REQUIRE(uname(&system) == 0);

    char *one_list = memory_format("-H localhost,%s,127.0.0.1,other x", system.nodename);
    char *two_lists = memory_format("-H localhost x : -H %s y", system.nodename);

    expect_hosts(one_list, NULL, "localhost localhost localhost other");
    expect_hosts(two_lists, NULL, "localhost localhost");
    expect_hosts("-H localhost,somebody-else@127.0.0.1 x", NULL, "localhost 127.0.0.1");
    free(one_list);
    free(two_lists);
}

/* What rank 1 of two, on one host, finds in a variable. */
static void expect_variable(char *const *ours, char *const *hosts, const char *name,
                            const char *value)
{
    struct launch launch = launch_make("-H n1:2 x", ours);

    REQUIRE(launch.plan);

    struct strv variables = environment_for_rank(launch.plan, 1, hosts, NULL, NULL);

    expect_text(environment_get(variables.items, name), value);
    strv_clear(&variables);
    launch_clear(&launch);
}

TEST(the_gpus_that_slurm_gave_a_node_are_that_nodes_alone)
{
    char *const *given = VARIABLES("SLURM_GPUS_ON_NODE=1", "ROCR_VISIBLE_DEVICES=1");
    char *const *chosen = VARIABLES("ROCR_VISIBLE_DEVICES=3");

    expect_variable(given, NULL, "ROCR_VISIBLE_DEVICES", NULL);
    expect_variable(chosen, given, "ROCR_VISIBLE_DEVICES", "1");
    expect_variable(chosen, VARIABLES("ROCR_VISIBLE_DEVICES=0"), "ROCR_VISIBLE_DEVICES", "3");
}

TEST(slurms_task_variables_describe_the_rank_and_not_its_daemon)
{
    char *const *step = VARIABLES("SLURM_JOB_ID=7", "SLURM_PROCID=0", "SLURM_LOCALID=0",
                                  "SLURM_NTASKS=1", "SLURM_GTIDS=0");

    expect_variable(NULL, step, "SLURM_PROCID", "1");
    expect_variable(NULL, step, "SLURM_LOCALID", "1");
    expect_variable(NULL, step, "SLURM_NTASKS", "2");
    expect_variable(NULL, step, "SLURM_GTIDS", NULL);
    expect_variable(NULL, NULL, "SLURM_PROCID", NULL);
}
