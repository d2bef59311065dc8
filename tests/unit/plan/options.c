#include "tests/unit/plan/fixture.h"

static struct launch parsed(const char *line, char *const *environment)
{
    struct launch launch = launch_make(line, environment);

    expect_text(launch.error ? launch.error->text : NULL, NULL);
    REQUIRE(launch.plan);
    return launch;
}

TEST(every_spelling_gives_the_same_job)
{
    static const char *const lines[] = {
        "-n 3 -N 2 -H a,b x",
        "-np 3 -ppn 2 -hosts a,b -genvall x",
        "--np 3 --npernode 2 --host a,b --allow-run-as-root --oversubscribe x",
        "-n3 -ppn2 -H a,b x",
        "-c 3 -npernode=2 --host=a,b -- x",
    };

    for (size_t i = 0; i < sizeof lines / sizeof *lines; i++)
        expect_hosts(lines[i], NULL, "a a b");
}

TEST(what_follows_a_program_is_its_own)
{
    struct launch launch = parsed("-wdir /w x -n 2 --help a:b : -- -y ::", NULL);
    const struct app *apps = launch.plan->apps;

    REQUIRE(launch.plan->app_count == 2 && apps[0].arguments.count == 5);
    expect_text(apps[0].arguments.items[3], "--help");
    expect_text(apps[1].arguments.items[0], "-y");
    expect_text(apps[1].arguments.items[1], "::");
    expect_text(apps[1].arguments.items[2], NULL);
    CU_ASSERT(!launch.options.help && !apps[1].folder_given);
    launch_clear(&launch);
}

static void expect_label(const char *line, char *const *environment, const char *label)
{
    struct launch launch = parsed(line, environment);

    expect_text(launch.options.stdio.label, label);
    launch_clear(&launch);
}

TEST(the_host_goes_before_another_label_and_two_others_are_refused)
{
    expect_label("-l --label-host x", NULL, "%h: [%r] ");
    expect_label("--label-host -prepend-pattern a -prepend-pattern b x", NULL, "%h: b");
    expect_label("--tag-output --output tag x", NULL, "[1,%r]<%s>:");
    expect_label("--label-host x", VARIABLES("OMPI_MCA_orte_tag_output=1"), "%h: ");
    expect_refusal("-l --tag-output x", NULL, "options-conflict", "-prepend-pattern");
    expect_refusal("-prepend-pattern a --output rank x", NULL, "options-conflict", "-l");
}

TEST(values_reach_their_fields)
{
    struct launch launch =
        parsed("--launcher fork --rsh r --daemon d --fanout 2 --start-window 3 --start-from-root "
               "--start-timeout 4 --peer-timeout 0.5 --link UD --device v --iface i --ports 1-2 "
               "--pmi pmix --preload a,b --preload-files c,d -s --timeout 6 --grace 0 --keep-going "
               "--tag-output --output-dir o --stdin none --timing --json x",
               NULL);
    const struct options *options = &launch.options;

    CU_ASSERT(options->launcher == NODE_FORK && options->pmi == WIREUP_PMIX);
    CU_ASSERT(options->fanout == 2 && options->start_window == 3 && options->start_from_root);
    CU_ASSERT(options->start_timeout_s == 4 && options->peer_timeout_s == 0.5);
    CU_ASSERT(options->timeout_s == 6 && options->grace_s == 0 && options->keep_going);
    CU_ASSERT(strstr(options->stdio.label, "<%s>") && options->stdio.input_rank == INPUT_TO_NONE);
    CU_ASSERT(options->timing && options->json && options->preload_binary && !options->dry_run);
    expect_text(options->rsh, "r");
    expect_text(options->daemon, "d");
    expect_text(options->link, "ud");
    expect_text(options->device, "v");
    expect_text(options->iface, "i");
    expect_text(options->ports, "1-2");
    expect_text(options->stdio.folder, "o");
    REQUIRE(options->preload.count == 3);
    expect_text(options->preload.items[0], "a,b");
    expect_text(options->preload.items[2], "d");
    launch_clear(&launch);
}

static void expect_launcher(const char *line, enum node_launcher launcher, const char *rsh)
{
    struct launch launch = parsed(line, VARIABLES("SLURM_JOB_NODELIST=n1"));

    CU_ASSERT_EQUAL(launch.options.launcher, launcher);
    expect_text(launch.options.rsh, rsh);
    launch_clear(&launch);
}

TEST(slurm_launches_in_an_allocation_unless_told_otherwise)
{
    expect_launcher("x", NODE_SLURM, NULL);
    expect_launcher("-launcher ssh x", NODE_SSH, NULL);
    expect_launcher("-launcher rsh x", NODE_SSH, "rsh");
    expect_launcher("-launcher-exec agent x", NODE_SSH, "agent");
    expect_launcher("--mca plm_rsh_agent agent x", NODE_SSH, "agent");
}

TEST(the_timeout_variable_yields_to_the_option)
{
    static const struct {
        const char *line;
        double timeout_s;
    } cases[] = {{"x", 9}, {"--timeout 2 x", 2}, {"--timeout 0 x", 0}};

    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct launch launch = parsed(cases[i].line, VARIABLES("MPIEXEC_TIMEOUT=9"));

        CU_ASSERT_EQUAL(launch.options.timeout_s, cases[i].timeout_s);
        launch_clear(&launch);
    }
    expect_refusal("x", VARIABLES("MPIEXEC_TIMEOUT=soon"), "option-value-invalid", "MPIEXEC");
}

TEST(an_unknown_option_is_answered_with_the_nearest)
{
    expect_refusal("--hostfiel f x", NULL, "option-unknown", "is --hostfile.");
    expect_refusal("--dry x", NULL, "option-unknown", "is --dry-run.");
    expect_refusal("--bind_to=core x", NULL, "option-unknown", "is --bind-to.");
    expect_refusal("-zzyzx 4 x", NULL, "option-unknown", "nothing like it");
    expect_refusal("-l4 x", NULL, "option-unknown", "no option -l4");
}

TEST(bad_values_are_refused)
{
    static const char *const lines[] = {
        "-n 0 x",
        "-n -1 x",
        "-n 2x x",
        "-n 16777217 x",
        "-n 4294967297 x",
        "--timeout nan x",
        "--timeout -1 x",
        "--timeout 1,5 x",
        "--timeout . x",
        "--peer-timeout 0 x",
        "--fanout 0 x",
        "--ports 9-1 x",
        "--ports= x",
        "--iface 10.0.0.0/33 x",
        "--device= x",
        "-n4x x",
        "--link tcp x",
        "--pmi 2 x",
        "--launcher lsf x",
        "--stdin first x",
        "--map-by l7cache x",
        "--map-by ppr:2:slot x",
        "--map-by ppr x",
        "--map-by core:spam x",
        "--bind-to numa:0 x",
        "--bind-to user:0,,1 x",
        "--dry-run=yes x",
        "-x =1 x",
        "--mca a=b x",
        "--wdir= x",
    };

    for (size_t i = 0; i < sizeof lines / sizeof *lines; i++)
        expect_refusal(lines[i], NULL, "option-value-invalid", "cannot use");
}

TEST(what_is_missing_is_named)
{
    expect_refusal("-n", NULL, "option-value-missing", "-n N");
    expect_refusal("-genv A", NULL, "option-value-missing", "NAME VALUE");
    expect_refusal("-n 2", NULL, "program-missing", "no program was given");
    expect_refusal(": x", NULL, "program-missing", "no program");
    expect_refusal("x :", NULL, "program-missing", "after a colon");
    expect_refusal("--json x", NULL, "json-alone", "--dry-run");
}

TEST(standard_input_needs_a_rank_that_exists)
{
    struct launch launch = parsed("--stdin 2 x", NULL);

    CU_ASSERT(options_check(&launch.options, 3, &launch.error));
    CU_ASSERT(!options_check(&launch.options, 2, &launch.error));
    launch_clear(&launch);
}
