/* Any bytes as a host file, as a batch system's variables and as an encoded plan. What is accepted
 * must hold only safe names, fold to the same hosts, and give a plan that survives encoding. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/hosts/fold.h"
#include "runtime/hosts/hostfile.h"
#include "runtime/plan/plan.h"
#include "runtime/plan/planner.h"
#include "runtime/util/memory.h"
#include "tests/fuzz/fuzz.h"

static void check_names(const struct hostlist *list)
{
    const char **names = memory_new(list->count, sizeof *names);

    for (uint32_t i = 0; i < list->count; i++) {
        const struct host *host = &list->hosts[i];

        check(host_word_is_safe(host->name) && (!host->user || host_word_is_safe(host->user)));
        names[i] = host->name;
    }

    char *folded = fold_names(names, list->count);
    struct hostlist again = {0};
    struct help_report *error = NULL;
    struct host_reader reader = {.list = &again, .error = &error, .source = "folded"};

    check(hostline_read(&reader, folded) && again.count == list->count);
    for (uint32_t i = 0; i < list->count; i++)
        check(hostlist_find(&again, names[i]) != HOST_NONE);

    hostlist_clear(&again);
    free(folded);
    free(names);
}

static void try_file(const uint8_t *data, size_t size)
{
    struct hostlist list = {0};
    struct help_report *error = NULL;
    struct host_reader reader = {.list = &list, .error = &error, .source = "file"};
    FILE *stream = memory_check(fmemopen((void *)data, size, "r"));

    if (hostfile_read_stream(&reader, stream))
        check_names(&list);
    else
        help_report_free(error);

    (void)fclose(stream);
    hostlist_clear(&list);
}

static void check_encoding(const struct plan *plan)
{
    size_t size;
    void *bytes = plan_encode(plan, &size);
    struct plan *copy = plan_decode(bytes, size);
    uint32_t last = plan->map.size - 1;
    char name[HOST_NAME_SIZE];

    check(copy && copy->map.size == plan->map.size && copy->names.count == plan->hosts.count);
    check(rankmap_host(&copy->map, last) == rankmap_host(&plan->map, last));
    for (uint32_t i = 0; i < plan->hosts.count; i++)
        check(strcmp(hostnames_get(&copy->names, i, name), plan->hosts.hosts[i].name) == 0);

    plan_free(copy);
    free(bytes);
}

static void try_variable(const char *name, char *other, const uint8_t *data, size_t size)
{
    char *text = memory_check(strndup((const char *)data, size));
    char *variable = memory_format("%s=%s", name, text);
    struct app_request app = {.arguments = {(char *[]){"x", NULL}, 1}, .folder = "/"};
    struct plan_request request = {.apps = &app, .app_count = 1, .map_spread = size % 2};
    struct help_report *error = NULL;
    struct plan *plan = plan_make(&request, (char *[]){variable, other, NULL}, &error);

    if (plan)
        check_encoding(plan);
    else
        help_report_free(error);

    plan_free(plan);
    free(variable);
    free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;

    try_file(data, size);
    try_variable("SLURM_JOB_NODELIST", NULL, data, size);
    try_variable("SLURM_TASKS_PER_NODE", "SLURM_JOB_NODELIST=n[1-4]", data, size);
    try_variable("LSB_MCPU_HOSTS", NULL, data, size);
    plan_free(plan_decode(data, size));
    return 0;
}
