/* Any bytes as a setting, and as each kind of file that the options name. What
 * is accepted must give a plan that survives encoding, and that a host can bind or refuse. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "runtime/cmd/options.h"
#include "runtime/cmd/options/parameter_files.h"
#include "runtime/plan/binding.h"
#include "runtime/plan/planner.h"
#include "runtime/util/memory.h"
#include "tests/fuzz/fuzz.h"

#define BOUND_RANKS_MAX 64 /* more would only be slow */

static void try_plan(const struct plan *plan)
{
    size_t size;
    void *bytes = plan_encode(plan, &size);
    struct plan *copy = plan_decode(bytes, size);
    struct binding *binding = NULL;
    struct help_report *error = NULL;

    check(copy && copy->map.size == plan->map.size);

    uint32_t count = rankmap_local_size(&copy->map, 0);

    if (count <= BOUND_RANKS_MAX && !binding_make(copy, 0, NULL, NULL, &binding, &error))
        help_report_free(error);
    for (uint32_t i = 0; binding && i < count; i++) {
        const struct cpus *cpus = binding_cpus(binding, i);

        check(!cpus || CPU_COUNT_S(sizeof *cpus, cpus->sets) > 0);
    }

    binding_free(binding);
    plan_free(copy);
    free(bytes);
}

static void try_line(char *const *arguments, char *const *environment)
{
    struct options options;
    struct help_report *error = NULL;
    struct plan *plan = NULL;

    if (options_parse(&oobrun_syntax, &options, NULL, arguments, environment, &error) &&
        !options.help && !options.version)
        check((plan = plan_make(&options.request, environment, &error)) || error);
    if (plan)
        try_plan(plan);
    if (error)
        help_report_free(error);
    plan_free(plan);
    options_clear(&options);
}

/* This follows no path, so it can take the slashes of comments. */
static void try_parameter_file(const char *path)
{
    struct parameter_file file = {0};
    struct help_report *error = NULL;

    check(parameter_file_read(path, &file, &error) == !error);
    if (error)
        help_report_free(error);
    strv_clear(&file.variables);
    strv_clear(&file.exports);
}

static void try_files(char *path)
{
    try_line((char *[]){"oobrun", "--app", path, NULL}, NULL);
    try_line((char *[]){"oobrun", "--tune", path, "x", NULL}, NULL);
    try_line((char *[]){"oobrun", "--mca", "mca_base_param_files", path, "x", NULL}, NULL);
    try_line((char *[]){"oobrun", "--rankfile", path, "x", NULL}, NULL);
    try_line((char *[]){"oobrun", "-f", path, "x", NULL}, NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int file = memfd_create("input", 0);
    char *path = memory_format("/proc/self/fd/%d", file);
    char *text = memory_check(strndup((const char *)data, size));

    check(write(file, data, size) == (ssize_t)size);
    try_parameter_file(path);

    /* An input must not name a device that never ends. */
    if (!memchr(data, '/', size)) {
        setenv("HWLOC_SYNTHETIC", "package:2 l3:2 core:2 pu:2", 1);
        try_files(path);
        try_line((char *[]){"oobrun", "x", NULL}, (char *[]){text, NULL});
    }
    free(text);
    free(path);
    close(file);
    return 0;
}
