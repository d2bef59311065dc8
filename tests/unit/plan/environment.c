#include <string.h>

#include "runtime/plan/environment.h"
#include "runtime/util/memory.h"
#include "tests/unit/plan/fixture.h"

static char *const ours[] = {
    "KEPT=a=b",   "PATH=/ours", "HOME=/ours", "USER=us",     "HOSTNAME=login",
    "SSH_TTY=/t", "DISPLAY=:0", "PMI_FD=7",   "PMIX_RANK=1", "PMIX_MCA_gds=h",
    "UCX_A=1",    "UCX_B=2",    NULL,
};

/* Each of `expected` is NAME=VALUE, or a NAME that must be unset. */
static void expect_rank(const char *line, uint32_t rank, char *const *expected)
{
    struct launch launch = launch_make(line, ours);

    REQUIRE(launch.plan);

    struct strv variables = environment_for_rank(
        launch.plan, rank, VARIABLES("PATH=/host", "HOME=/host", "HOSTNAME=node", "PMI_RANK=9"),
        VARIABLES("KEPT=default", "DEFAULT=1"), VARIABLES("FORCED=1"));

    for (; *expected; expected++) {
        char *value = memory_copy(*expected);
        char *name = strsep(&value, "=");

        expect_text(environment_get(variables.items, name), value);
        free(name);
    }

    strv_clear(&variables);
    launch_clear(&launch);
}

TEST(the_environment_travels_less_what_is_the_hosts)
{
    expect_rank("x", 0, VARIABLES("KEPT=a=b", "PATH=/ours", "PMIX_MCA_gds=h", "DEFAULT=1"));
    expect_rank("x", 0, VARIABLES("HOSTNAME=node", "SSH_TTY", "DISPLAY", "HOME=/host", "USER=us"));
    expect_rank("x", 0, VARIABLES("PMI_FD", "PMI_RANK", "PMIX_RANK"));
}

TEST(the_command_line_sets_and_passes_on)
{
    expect_rank("-x DISPLAY -x HOME -x UNSET -x KEPT= -x FORCED=0 x", 0,
                VARIABLES("DISPLAY=:0", "HOME=/ours", "UNSET", "KEPT=", "FORCED=1"));
    expect_rank("-genvnone -x UCX_* x", 0, VARIABLES("PATH=/host", "UCX_A=1", "UCX_B=2"));
    expect_rank("-genvnone -genvall x", 0, VARIABLES("PATH=/ours", "UCX_A=1"));
    expect_rank("-genvlist UCX_A,PATH x", 0, VARIABLES("PATH=/ours", "UCX_A=1", "UCX_B"));
    expect_rank("--mca btl self,tcp -genv A=1 x", 0, VARIABLES("OMPI_MCA_btl=self,tcp", "A=1"));
}

TEST(a_value_that_is_set_wins_over_a_list_of_names_to_forward)
{
    char *const *expected = VARIABLES("UCX_A=set", "UCX_B=2", "PATH=/host");

    expect_rank("-x UCX_A=set -genvlist UCX_A,UCX_B x", 0, expected);
    expect_rank("-genv UCX_A set -envlist UCX_A,UCX_B x", 0, expected);
    expect_rank("-env UCX_A set -genv UCX_A all -envlist UCX_* x", 0, expected);
}

TEST(a_program_can_have_variables_of_its_own)
{
    const char *line = "-env A own -x X=1 -envnone x : -genv A all -x Y=1 y";

    expect_rank(line, 0, VARIABLES("A=own", "X=1", "Y", "UCX_A"));
    expect_rank(line, 1, VARIABLES("A=all", "X=1", "Y=1", "UCX_A=1"));
    expect_rank("-genvnone x : -envall y", 0, VARIABLES("UCX_A"));
    expect_rank("-genvnone x : -envall y", 1, VARIABLES("UCX_A=1"));
}

TEST(a_rank_is_told_its_place)
{
    expect_rank("-H a:2,b:3 -n 3 x : -wdir /w -n 2 y", 3,
                VARIABLES("OOB_RANK=3", "OOB_SIZE=5", "OOB_LOCAL_RANK=1", "OOB_LOCAL_SIZE=3",
                          "OOB_APPNUM=1", "OOB_HOST_INDEX=1", "OOB_HOST_COUNT=2", "OOB_HOST=b",
                          "MPI_LOCALRANKID=1", "MPI_LOCALNRANKS=3", "OMPI_COMM_WORLD_RANK=3",
                          "OMPI_COMM_WORLD_SIZE=5", "OMPI_COMM_WORLD_LOCAL_RANK=1",
                          "OMPI_COMM_WORLD_LOCAL_SIZE=3", "PWD=/w", "RANK", "WORLD_SIZE",
                          "LOCAL_RANK"));
    expect_rank("-H a:2,b:3 --rank-env x", 3,
                VARIABLES("RANK=3", "WORLD_SIZE=5", "LOCAL_RANK=1", "LOCAL_WORLD_SIZE=3"));
}
