/* Binding and device order on synthetic machines, through hwloc itself. */
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/hosts/devices.h"
#include "runtime/hosts/fold.h"
#include "runtime/plan/binding.h"
#include "runtime/plan/layout.h"
#include "runtime/util/memory.h"
#include "tests/unit/plan/fixture.h"

/* Cpus 0-15 in order: a core has 2, a NUMA node 4 and a package 8. */
#define MACHINE "package:2 numa:2 core:2 pu:2"
#define ALL_CPUS 0xffffU

static struct cpus cpus_of(unsigned mask)
{
    struct cpus cpus = {0};

    for (unsigned cpu = 0; cpu < 16; cpu++) {
        if (mask >> cpu & 1)
            CPU_SET_S(cpu, sizeof cpus, cpus.sets);
    }
    return cpus;
}

static char *fold_cpus(const struct cpus *cpus)
{
    uint32_t numbers[16];
    size_t count = 0;

    for (uint32_t cpu = 0; cpu < 16; cpu++) {
        if (CPU_ISSET_S(cpu, sizeof *cpus, cpus->sets))
            numbers[count++] = cpu;
    }
    return fold_numbers(numbers, count);
}

/* `expected` is each rank's cpus, or the topic of the report. */
static void expect_layout(const char *machine, unsigned mask, const char *line,
                          const char *expected)
{
    struct cpus allowed = cpus_of(mask);
    struct topology topology;

    setenv("HWLOC_SYNTHETIC", machine, 1);

    struct launch launch = launch_make(line, NULL);

    REQUIRE(launch.plan && !topology_load(&topology, &allowed, false));
    unsetenv("HWLOC_SYNTHETIC");

    uint32_t count = launch.plan->map.size;
    struct cpus *ranks = layout_ranks(&topology, &launch.plan->binding, count, "a", &launch.error);
    char *text;
    size_t size;
    FILE *stream = memory_check(open_memstream(&text, &size));

    for (uint32_t i = 0; ranks && i < count; i++) {
        char *folded = fold_cpus(&ranks[i]);

        fprintf(stream, "%s%s", i ? " " : "", folded);
        free(folded);
    }
    fputs(ranks ? "" : launch.error->topic, stream);
    memory_close(stream);
    expect_new_text(text, expected);

    free(ranks);
    topology_clear(&topology);
    launch_clear(&launch);
}

TEST(ranks_are_bound_to_each_level_in_turn)
{
    expect_layout(MACHINE, ALL_CPUS, "--bind-to hwthread -n 3 x", "0 1 2");
    expect_layout(MACHINE, ALL_CPUS, "--bind-to core -n 3 x", "0-1 2-3 4-5");
    expect_layout(MACHINE, ALL_CPUS, "--bind-to numa -n 5 x", "0-3 4-7 8-11 12-15 0-3");
    expect_layout(MACHINE, ALL_CPUS, "--bind-to socket -n 3 x", "0-7 8-15 0-7");
}

TEST(mapping_spreads_or_packs_them)
{
    expect_layout(MACHINE, ALL_CPUS, "--map-by package --bind-to core -n 4 x", "0-1 8-9 2-3 10-11");
    expect_layout(MACHINE, ALL_CPUS, "--map-by numa --bind-to core -n 3 x", "0-1 4-5 8-9");
    expect_layout(MACHINE, ALL_CPUS, "--map-by core --bind-to hwthread -n 3 x", "0 2 4");
    expect_layout(MACHINE, ALL_CPUS, "--map-by core --bind-to numa -n 3 x", "0-3 0-3 4-7");
    expect_layout(MACHINE, ALL_CPUS, "--map-by hwthread --bind-to core -n 3 x", "0-1 0-1 2-3");
}

TEST(a_rank_can_have_several_cores)
{
    expect_layout(MACHINE, ALL_CPUS, "--cpus-per-rank 3 -n 3 x", "0-5 6-11 0-5");
    expect_layout(MACHINE, ALL_CPUS, "--map-by package:PE=2 -n 3 x", "0-3 8-11 4-7");
    expect_layout(MACHINE, ALL_CPUS, "-bind-to hwthread:3 -n 2 x", "0-2 3-5");
    expect_layout(MACHINE, ALL_CPUS, "--map-by numa:PE=3 x", "too-few-processors");
    expect_layout(MACHINE, ALL_CPUS, "--cpus-per-rank 9 x", "too-few-processors");
}

TEST(patterns_fill_each_object_and_ranking_reorders_them)
{
    expect_layout(MACHINE, ALL_CPUS, "--map-by ppr:2:socket -n 4 x", "0-7 0-7 8-15 8-15");
    expect_layout(MACHINE, ALL_CPUS, "--map-by ppr:2:socket:PE=2 x", "0-3 4-7 8-11 12-15");
    expect_layout(MACHINE, ALL_CPUS, "--map-by ppr:2:socket:PE=3 x", "too-few-processors");
    expect_layout(MACHINE, ALL_CPUS, "--ppr 2:socket --bind-to core --rank-by socket x",
                  "0-1 8-9 2-3 10-11");
    expect_layout(MACHINE, ALL_CPUS, "--map-by socket --bind-to core --rank-by fill -n 3 x",
                  "0-1 2-3 8-9");
    expect_layout(MACHINE, ALL_CPUS, "--map-by socket --bind-to numa -n 3 x", "0-3 8-11 4-7");
    expect_layout(MACHINE, ALL_CPUS, "--cpus-per-rank 3 --use-hwthread-cpus -n 2 x", "0-2 3-5");
}

TEST(binding_stays_inside_the_cpuset)
{
    expect_layout(MACHINE, 0x031c, "--bind-to core -n 4 x", "2-3 4 8-9 2-3");
    expect_layout(MACHINE, 0x031c, "--bind-to package -n 3 x", "2-4 8-9 2-4");
    expect_layout(MACHINE, 0x013f, "--map-by package --bind-to core -n 4 x", "0-1 8 2-3 4-5");
    expect_layout(MACHINE, 0x0003, "--cpus-per-rank 2 x", "too-few-processors");
}

TEST(odd_machines_are_bound_too)
{
    expect_layout("core:2 pu:2(indexes=0,2,1,3)", 0xf, "--bind-to core -n 2 x", "0,2 1,3");
    expect_layout("pu:2", 0x3, "--bind-to core -n 2 x", "0 1");
    expect_layout("pu:2", 0x3, "--bind-to package -n 2 x", "0-1 0-1");
    expect_layout("package:2 [numa] [numa] core:2 pu:1", 0xf, "--bind-to numa -n 2 x", "0-1 2-3");
}

static void expect_report(const char *line, const struct host_share *share, uint32_t local_rank,
                          const char *expected)
{
    struct launch launch = launch_make(line, NULL);
    struct binding *binding;

    setenv("HWLOC_SYNTHETIC", MACHINE, 1);
    REQUIRE(launch.plan && binding_make(launch.plan, 0, share, NULL, &binding, &launch.error));
    unsetenv("HWLOC_SYNTHETIC");

    expect_new_text(binding_report(binding, local_rank, 11), expected);
    binding_free(binding);
    launch_clear(&launch);
}

TEST(bindings_are_reported_on_request)
{
    expect_report("-H a:6 --bind-to core x", NULL, 5, NULL);
    expect_report("-H a:6 --bind-to core --report-bindings x", NULL, 5,
                  "rank 11 on a: bound to cpus 10-11 (package 1, numa 2, core 5)\n");
    expect_report("-H a:6 --report-bindings x", NULL, 5,
                  "rank 11 on a: not bound, may use cpus 0-15 (package 0-1, numa 0-3, core 0-7)\n");
}

TEST(a_job_binds_to_the_cores_of_its_own_slots)
{
    struct host_share share = {.host_slots = 4, .slots = (uint32_t[]){1, 3}, .slot_count = 2};

    expect_report("-H a -n 2 --cpus-per-rank 2 --report-bindings x", &share, 1,
                  "rank 11 on a: bound to cpus 12-15 (package 1, numa 3, core 6-7)\n");
}

static void write_package(FILE *stream, unsigned number)
{
    char *sets = memory_format("os_index=\"%u\" cpuset=\"0x%x\" complete_cpuset=\"0x%x\" "
                               "nodeset=\"0x%x\" complete_nodeset=\"0x%x\"",
                               number, number + 1, number + 1, number + 1, number + 1);

    fprintf(stream,
            "<object type=\"Package\" %s>\n<object type=\"NUMANode\" %s/>\n"
            "<object type=\"PU\" %s/>\n"
            "<object type=\"OSDev\" name=\"mlx5_%u\" osdev_type=\"3\"/>\n</object>\n",
            sets, sets, sets, number);
    free(sets);
}

/* Two packages, each with one cpu and one device. */
static void write_machine(const char *path)
{
    FILE *stream = fopen(path, "w");

    REQUIRE(stream);
    fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<!DOCTYPE topology SYSTEM \"hwloc2.dtd\">\n"
          "<topology version=\"2.0\">\n<object type=\"Machine\" os_index=\"0\" cpuset=\"0x3\" "
          "complete_cpuset=\"0x3\" allowed_cpuset=\"0x3\" nodeset=\"0x3\" complete_nodeset=\"0x3\" "
          "allowed_nodeset=\"0x3\">\n",
          stream);
    write_package(stream, 0);
    write_package(stream, 1);
    fputs("</object>\n</topology>\n", stream);
    REQUIRE(fclose(stream) == 0);
}

static void expect_order(const char *folder, unsigned mask, const char *expected)
{
    struct cpus allowed = cpus_of(mask);

    expect_new_text(devices_order(folder, &allowed), expected);
}

TEST(the_nearest_device_comes_first)
{
    static const char *const names[] = {".machine.xml", "mlx5_0", "mlx5_1", "a_rxe"};
    char folder[] = "/tmp/oob-devices-XXXXXX";
    struct strv paths = {0};

    REQUIRE(mkdtemp(folder));
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        strv_take(&paths, memory_format("%s/%s", folder, names[i]));
    write_machine(paths.items[0]);
    setenv("HWLOC_XMLFILE", paths.items[0], 1);

    REQUIRE(mkdir(paths.items[1], 0700) == 0);
    expect_order(folder, 0x1, NULL);
    REQUIRE(mkdir(paths.items[2], 0700) == 0);
    expect_order(folder, 0x1, "mlx5_0,mlx5_1");
    expect_order(folder, 0x2, "mlx5_1,mlx5_0");
    expect_order(folder, 0x3, NULL);
    REQUIRE(mkdir(paths.items[3], 0700) == 0);
    expect_order(folder, 0x3, "mlx5_0,mlx5_1,a_rxe");

    unsetenv("HWLOC_XMLFILE");
    for (size_t i = 0; i < paths.count; i++)
        CU_ASSERT_EQUAL(remove(paths.items[i]), 0);
    CU_ASSERT_EQUAL(rmdir(folder), 0);
    strv_clear(&paths);
}
