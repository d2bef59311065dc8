/* What other launchers take from MCA parameters and the environment, and options that clash. */
#include <string.h>

#include "runtime/cmd/options/settings.h"
#include "runtime/util/memory.h"
#include "tests/unit/plan/fixture.h"

static void expect_bound(const char *line, char *const *environment, enum level level)
{
    struct launch launch = launch_make(line, environment);

    CU_ASSERT(launch.plan && launch.plan->binding.bind_to == level);
    launch_clear(&launch);
}

TEST(a_parameter_counts_wherever_it_is_given)
{
    expect_bound("--mca hwloc_base_binding_policy core x", NULL, LEVEL_CORE);
    expect_bound("--prtemca hwloc_default_binding_policy numa x", NULL, LEVEL_NUMA);
    expect_bound("x", VARIABLES("OMPI_MCA_hwloc_base_binding_policy=socket"), LEVEL_PACKAGE);
    expect_bound("x", VARIABLES("HYDRA_BINDING=core"), LEVEL_CORE);
    expect_bound("-genv I_MPI_PIN_DOMAIN numa x", NULL, LEVEL_NUMA);
    expect_bound("x", VARIABLES("I_MPI_PIN_DOMAIN=omp", "OMP_NUM_THREADS=2"), LEVEL_HWTHREAD);
    expect_bound("-env I_MPI_PIN_DOMAIN omp -env OMP_NUM_THREADS 2 x", NULL, LEVEL_HWTHREAD);
    expect_refusal("x : -env OMP_NUM_THREADS 2 y", VARIABLES("I_MPI_PIN_DOMAIN=omp"),
                   "option-value-invalid", "differ in OMP_NUM_THREADS");
    expect_bound("x", VARIABLES("I_MPI_PIN_DOMAIN=core", "I_MPI_PIN=off"), LEVEL_NONE);
    expect_bound("-env I_MPI_PIN off x", VARIABLES("I_MPI_PIN_DOMAIN=core"), LEVEL_NONE);
    expect_hosts("-H a,b x", VARIABLES("I_MPI_PERHOST=2"), "a a b b");
    expect_hosts("-H a:2,b:2 x", VARIABLES("PRTE_MCA_rmaps_default_mapping_policy=node"),
                 "a b a b");
}

TEST(options_win_over_parameters_and_those_over_the_environment)
{
    char *const *environment = VARIABLES("OMPI_MCA_hwloc_base_binding_policy=socket");

    expect_bound("--mca hwloc_base_binding_policy core x", environment, LEVEL_CORE);
    expect_bound("--bind-to none --mca hwloc_base_binding_policy core x", environment, LEVEL_NONE);
    expect_bound("--mca hwloc_base_bind_to_core 0 x",
                 VARIABLES("OMPI_MCA_hwloc_base_bind_to_core=1"), LEVEL_NONE);
    expect_hosts("-H a,b -N 1 x", VARIABLES("I_MPI_PERHOST=2"), "a b");
    expect_refusal("-H a -n 2 --nooversubscribe x",
                   VARIABLES("OMPI_MCA_rmaps_base_oversubscribe=1"), "too-few-slots", "");
}

TEST(a_standing_setting_yields_to_an_option_that_contradicts_it)
{
    expect_hosts("-H a,b -N 1 x", VARIABLES("OMPI_MCA_rmaps_base_mapping_policy=ppr:2:socket"),
                 "a b");
    expect_hosts("-H a,b,a --map-by seq x", VARIABLES("I_MPI_PERHOST=2"), "a b a");
    expect_bound("--map-by slot:PE=1 x", VARIABLES("I_MPI_PIN_DOMAIN=2"), LEVEL_CORE);
    expect_bound("x", VARIABLES("HYDRA_BINDING=core", "I_MPI_PERHOST=2"), LEVEL_CORE);
    expect_refusal("--map-by seq --mca rmaps_base_n_pernode 2 x", NULL, "options-conflict", "");

    struct launch launch =
        launch_parse("-l --output-dir mine --rankfile ranks x",
                     VARIABLES("OMPI_MCA_orte_tag_output=1", "OMPI_MCA_orte_output_filename=theirs",
                               "OMPI_MCA_hwloc_base_binding_policy=none", "HYDRA_MAPPING=node"));

    CU_ASSERT_PTR_NULL(launch.error);
    expect_text(launch.options.stdio.label, "[%r] ");
    expect_text(launch.options.stdio.folder, "mine");
    CU_ASSERT_FALSE(launch.options.stdio.print_too);
    launch_clear(&launch);
}

static void expect_rsh(const char *line, char *const *environment, const char *rsh)
{
    struct launch launch = launch_make(line, environment);

    CU_ASSERT_PTR_NOT_NULL(launch.plan);
    expect_text(launch.options.rsh, rsh);
    launch_clear(&launch);
}

TEST(arguments_for_ssh_reach_it)
{
    expect_rsh("--rsh agent --mca plm_rsh_args -p1 x", NULL, "agent -p1");
    expect_rsh("x", VARIABLES("OMPI_MCA_plm_rsh_agent=a : b", "HYDRA_LAUNCHER_EXTRA_ARGS=-p 1"),
               "a -p 1");
    expect_refusal("--mca plm_rsh_args -p1 x", VARIABLES("SLURM_JOB_NODELIST=n1"),
                   "option-value-invalid", "--launcher ssh");
}

TEST(standing_settings_for_ssh_leave_an_allocation_to_srun)
{
    char *const *environment = VARIABLES("SLURM_JOB_NODELIST=n1", "OMPI_MCA_plm_rsh_agent=site",
                                         "OMPI_MCA_plm_rsh_args=-p1");
    struct launch launch = launch_make("x", environment);

    CU_ASSERT(launch.plan && launch.options.launcher == NODE_SLURM);
    launch_clear(&launch);
    expect_rsh("--launcher ssh x", environment, "site -p1");
    expect_rsh("--rsh mine x", environment, "mine -p1");
    expect_rsh("--mca plm_rsh_agent mine x", environment, "mine -p1");
}

TEST(what_slurm_sets_for_other_launchers_changes_nothing)
{
    expect_rsh("x",
               VARIABLES("SLURM_JOB_NODELIST=n1", "HYDRA_BOOTSTRAP=slurm",
                         "I_MPI_HYDRA_BOOTSTRAP=slurm",
                         "HYDRA_LAUNCHER_EXTRA_ARGS=--external-launcher",
                         "OMPI_MCA_plm_slurm_args=--external-launcher",
                         "PRTE_MCA_plm_slurm_args=--external-launcher",
                         "I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS=--external-launcher"),
               NULL);
}

TEST(what_cannot_be_honoured_is_refused_unless_it_is_off)
{
    expect_refusal("--mca orte_fork_agent gdb x", NULL, "option-unsupported",
                   "OMPI_MCA_orte_fork_agent");
    expect_refusal("x", VARIABLES("HYDRA_MEMBIND=interleave:0"), "option-unsupported", "numactl");
    expect_refusal("x", VARIABLES("I_MPI_PIN_DOMAIN=4:scatter"), "option-value-invalid",
                   "I_MPI_PIN_DOMAIN");
    expect_refusal("x", VARIABLES("OMPI_MCA_orte_tag_output=perhaps"), "option-value-invalid",
                   "true or false");
    expect_refusal("--xml x", NULL, "option-unsupported", "--tag-output");
    expect_hosts("-H a x", VARIABLES("HYDRA_MEMBIND=none", "OMPI_MCA_orte_xml_output=0"), "a");
    expect_hosts("-H a x", VARIABLES("MPIEXEC_TIMEOUT=-1"), "a");
}

static void expect_option(const char *text)
{
    const struct option_group *group;
    const char *name = text + strspn(text, "-");
    const struct option_entry *entry =
        options_find(&oobrun_syntax, name, strcspn(name, " "), &group);

    expect_text(entry && entry->take && !entry->values == !strchr(name, ' ') ? text : NULL, text);
}

static void expect_options(const struct setting *rows)
{
    for (; rows->names; rows++) {
        if (rows->kind < SETTING_SPECIAL)
            expect_option(rows->text);
    }
}

/* A setting whose option had been renamed would be dropped without a word. */
TEST(every_row_that_stands_for_an_option_names_one)
{
    expect_options(daemon_settings);
    expect_options(job_settings);
    for (const struct option_group *const *group = oobrun_syntax.groups; *group; group++) {
        for (const struct option_entry *entry = (*group)->entries; entry->spellings; entry++) {
            if (entry->take == take_same_as)
                expect_option(entry->details);
        }
    }
}

TEST(no_spelling_is_in_the_table_twice)
{
    for (const struct option_group *const *group = oobrun_syntax.groups; *group; group++) {
        for (const struct option_entry *entry = (*group)->entries; entry->spellings; entry++) {
            const char *spelling = entry->spellings;
            const struct option_group *found;

            for (size_t size; (size = spellings_next(&spelling)) > 0; spelling += size) {
                size_t dashes = strspn(spelling, "-");

                expect_text(options_find(&oobrun_syntax, spelling + dashes, size - dashes, &found)
                                ->spellings,
                            entry->spellings);
            }
        }
    }
}

TEST(a_command_ignores_the_settings_that_are_not_its_business)
{
    const struct option_group *const looking[] = {&help_options, NULL};
    const struct option_group *const starting[] = {&host_options, &starting_options, NULL};
    struct help_report *error = NULL;
    struct options options;

    CU_ASSERT(options_parse(&(struct command_syntax){.operands = OPERANDS_WORDS, .groups = looking},
                            &options, NULL, VARIABLES("ps"),
                            VARIABLES("OMPI_MCA_plm_slurm_args=-v"), &error));
    options_clear(&options);
    CU_ASSERT(
        options_parse(&(struct command_syntax){.operands = OPERANDS_WORDS, .groups = starting},
                      &options, NULL, VARIABLES("start"),
                      VARIABLES("I_MPI_PIN_DOMAIN=4:scatter", "HYDRA_LAUNCHER=fork"), &error));
    CU_ASSERT_EQUAL(options.launcher, NODE_FORK);
    options_clear(&options);
}

TEST(two_different_counts_are_an_error)
{
    static const char *const twice[] = {"-n 4 -c 2 x",
                                        "-N 2 -ppn 3 x",
                                        "-N 2 --map-by ppr:3:node x",
                                        "--cpus-per-rank 2 --map-by slot:PE=4 x",
                                        "--npersocket 1 --map-by ppr:2:socket x",
                                        "--bind-to core x : --bind-to numa y",
                                        "--map-by node x : --map-by slot y"};
    static const char *const clashing[] = {
        "-N 2 --npersocket 2 x", "--cpus-per-rank 2 --bind-to core:3 x", "--rankfile f -N 2 x",
        "--map-by rankfile x", "--bind-to cpu-list x"};

    for (size_t i = 0; i < sizeof twice / sizeof *twice; i++)
        expect_refusal(twice[i], NULL, "option-value-invalid", "cannot use");
    for (size_t i = 0; i < sizeof clashing / sizeof *clashing; i++)
        expect_refusal(clashing[i], NULL, "options-conflict", "");
    expect_hosts("-H a -n 2 -np 2 x", NULL, "a a");
}

TEST(times_have_units)
{
    static const struct {
        const char *text;
        double seconds;
    } cases[] = {{"90", 90},      {"500ms", 0.5},   {"10m", 600},  {"2min", 120},
                 {"1h30m", 5400}, {"1.5d", 129600}, {"2:05", 125}, {"1:00:00:01", 86401}};
    static const char *const wrong[] = {"--timeout 1h30 x", "--timeout 5w x",  "--timeout 1: x",
                                        "--timeout m x",    "--timeout 24d x", "--timeout 1e3 x"};

    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        char *line = memory_format("--timeout %s x", cases[i].text);
        struct launch launch = launch_make(line, NULL);

        CU_ASSERT(launch.plan && launch.options.timeout_s == cases[i].seconds);
        launch_clear(&launch);
        free(line);
    }
    for (size_t i = 0; i < sizeof wrong / sizeof *wrong; i++)
        expect_refusal(wrong[i], NULL, "option-value-invalid", "10m");
}
