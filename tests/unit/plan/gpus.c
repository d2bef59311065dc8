/* Dealing GPUs, on a described machine. */
#include <string.h>
#include <unistd.h>

#include "runtime/plan/binding.h"
#include "runtime/util/memory.h"
#include "tests/unit/plan/fixture.h"

#define NVIDIA "10de"
#define AMD "1002"

static void write_object(FILE *stream, const char *type, unsigned index, unsigned cpus,
                         unsigned nodes, const char *end)
{
    fprintf(stream,
            "<object type=\"%s\" os_index=\"%u\" cpuset=\"0x%x\" complete_cpuset=\"0x%x\" "
            "nodeset=\"0x%x\" complete_nodeset=\"0x%x\"%s>\n",
            type, index, cpus, cpus, nodes, nodes, end);
}

/* Two packages of two cores. GPUs 0 and 1 are on the second, and 2 and 3 on the first, which also
 * has a management chip's display. */
static void write_machine(FILE *stream, const char *vendor)
{
    static const char device[] = "<object type=\"PCIDev\" pci_busid=\"0000:%02x:00.0\" "
                                 "pci_type=\"%s [%s:0001] [0000:0000] a1\"/>\n";

    fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<!DOCTYPE topology SYSTEM "
          "\"hwloc2.dtd\">\n<topology version=\"2.0\">\n",
          stream);
    write_object(stream, "Machine", 0, 0xf, 0x3, " allowed_cpuset=\"0xf\" allowed_nodeset=\"0x3\"");
    for (unsigned package = 0; package < 2; package++) {
        write_object(stream, "Package", package, 0x3U << 2 * package, package + 1, "");
        write_object(stream, "NUMANode", package, 0x3U << 2 * package, package + 1, "/");
        for (unsigned cpu = 2 * package; cpu < 2 * package + 2; cpu++)
            write_object(stream, "PU", cpu, 1U << cpu, package + 1, "/");
        if (package == 0)
            fprintf(stream, device, 1, "0300", "1a03");
        for (unsigned i = 0; i < 2; i++)
            fprintf(stream, device, (package ? 0x10 : 0x80) + i, "0302", vendor);
        fputs("</object>\n", stream);
    }
    fputs("</object>\n</topology>\n", stream);
}

/* `expected` is each rank's variables, or the topic of the report. */
static void expect_gpus(const char *vendor, const char *line, char *const *environment,
                        const struct host_share *share, const char *expected)
{
    char path[] = "/tmp/oob-machine-XXXXXX";
    FILE *stream = fdopen(mkstemp(path), "w");
    struct launch launch = launch_make(line, environment);
    struct binding *binding;
    char *text;
    size_t size;

    REQUIRE(stream && launch.plan);
    write_machine(stream, vendor);
    REQUIRE(fclose(stream) == 0);
    setenv("HWLOC_XMLFILE", path, 1);

    stream = memory_check(open_memstream(&text, &size));
    if (!binding_make(launch.plan, 0, share, NULL, &binding, &launch.error))
        fputs(launch.error->topic, stream);
    for (uint32_t rank = 0; binding && rank < launch.plan->map.size; rank++) {
        struct strv variables = {0};

        binding_add_variables(binding, rank, &variables);
        for (size_t i = 0; i < variables.count; i++) {
            const char *variable = variables.items[i];

            if (!strstr(variable, "_ORDER="))
                fprintf(stream, "%s%.*s%s",
                        i      ? "+"
                        : rank ? " "
                               : "",
                        (int)strcspn(variable, "_"), variable, strchr(variable, '='));
        }
        strv_clear(&variables);
    }
    memory_close(stream);
    expect_new_text(text, expected);

    unsetenv("HWLOC_XMLFILE");
    unlink(path);
    binding_free(binding);
    launch_clear(&launch);
}

TEST(ranks_get_the_gpus_nearest_to_their_cores)
{
    expect_gpus(NVIDIA, "-n 3 --gpus-per-rank 1 x", NULL, NULL, "CUDA=0 CUDA=1 CUDA=2");
    expect_gpus(NVIDIA, "-n 4 --gpus-per-rank 1 --bind-to core x", NULL, NULL,
                "CUDA=2 CUDA=3 CUDA=0 CUDA=1");
    expect_gpus(AMD, "-n 2 --gpus-per-rank 2 --map-by package x", NULL, NULL, "ROCR=2,3 ROCR=0,1");
    expect_gpus(NVIDIA, "--gpus-per-rank 3 --bind-to core x", NULL, NULL, "CUDA=2,3,0");
}

TEST(a_rank_with_no_gpu_nearby_leaves_the_others_theirs)
{
    expect_gpus(NVIDIA, "-n 2 --gpus-per-rank 1 --map-by package x",
                VARIABLES("CUDA_VISIBLE_DEVICES=1,GPU-abc"), NULL, "CUDA=GPU-abc CUDA=1");
}

TEST(only_the_gpus_that_were_given_are_dealt)
{
    expect_gpus(NVIDIA, "-n 2 --gpus-per-rank 1 --map-by package x",
                VARIABLES("CUDA_VISIBLE_DEVICES=1,3"), NULL, "CUDA=3 CUDA=1");
    expect_gpus(AMD, "-n 2 --gpus-per-rank 1 x",
                VARIABLES("CUDA_VISIBLE_DEVICES=2,3", "ROCR_VISIBLE_DEVICES=2,3"), NULL,
                "CUDA=0+ROCR=2 CUDA=0+ROCR=3");
    expect_gpus(AMD, "--gpus-per-rank 1 x",
                VARIABLES("ROCR_VISIBLE_DEVICES=2,3", "HIP_VISIBLE_DEVICES=1"), NULL, "HIP=1");
    expect_gpus(NVIDIA, "-n 2 --gpus-per-rank 1 x", NULL, &(struct host_share){.gpus = 0xa},
                "CUDA=1 CUDA=3");
}

TEST(too_few_gpus_are_an_error)
{
    expect_gpus(NVIDIA, "-n 5 --gpus-per-rank 1 x", NULL, NULL, "too-few-gpus");
    expect_gpus(NVIDIA, "--gpus-per-rank 1 x", VARIABLES("CUDA_VISIBLE_DEVICES="), NULL,
                "too-few-gpus");
    expect_gpus(NVIDIA, "--gpus-per-rank 2 x", VARIABLES("CUDA_VISIBLE_DEVICES=0,-1,2"), NULL,
                "too-few-gpus");
    expect_gpus("1a03", "--gpus-per-rank 1 x", NULL, NULL, "too-few-gpus");
}
