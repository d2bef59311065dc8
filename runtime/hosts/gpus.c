#include "runtime/hosts/gpus.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "help/help.h"
#include "runtime/util/memory.h"
#include "runtime/util/number.h"

enum variable {
    CUDA,
    ROCR,
    HIP,
    ORDINAL,
    LEVEL_ZERO,
    VARIABLES
};

_Static_assert(sizeof((struct gpus *)0)->lists == VARIABLES * sizeof(struct strv), "one list each");

static const char *const names[VARIABLES] = {"CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES",
                                             "HIP_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL",
                                             "ZE_AFFINITY_MASK"};
static const enum variable variable_of[] = {
    [GPU_NVIDIA] = CUDA, [GPU_AMD] = ROCR, [GPU_INTEL] = LEVEL_ZERO};

/* The vendors' libraries read up to the first entry that names nothing, such as -1. Slurm writes
 * NoDevFiles for a job without GPUs. */
static void split(struct strv *entries, const char *list)
{
    while (*(list += strspn(list, ", ")) && *list != '-' && strcmp(list, "NoDevFiles") != 0) {
        size_t length = strcspn(list, ", ");

        strv_take(entries, memory_check(strndup(list, length)));
        list += length;
    }
}

/* A container or a cgroup hides GPUs that the PCI bus still shows. */
static uint32_t count_usable(enum gpu_vendor vendor)
{
    const char *pattern = vendor == GPU_NVIDIA ? "/dev/nvidia[0-9]*" : "/dev/dri/renderD*";
    glob_t found = {0};
    uint32_t count = 0;

    if (glob(pattern, 0, NULL, &found) == 0) {
        for (size_t i = 0; i < found.gl_pathc; i++)
            count += access(found.gl_pathv[i], R_OK | W_OK) == 0;
    }
    globfree(&found);
    return count;
}

/* Of several variables that are set, the one with the fewest entries has narrowed the others. */
static void read_variables(struct gpus *gpus, char *const *environment)
{
    for (enum variable i = 0; i < VARIABLES; i++) {
        const char *value = environment_get(environment, names[i]);

        if (!value)
            continue;
        split(&gpus->lists[i], value);
        if (!gpus->source || gpus->lists[i].count < gpus->count) {
            gpus->source = names[i];
            gpus->count = (uint32_t)gpus->lists[i].count;
        }
    }

    for (enum variable i = 0; i < VARIABLES; i++) {
        if (gpus->lists[i].count != gpus->count)
            strv_clear(&gpus->lists[i]);
    }
}

/* The entries are numbers on the bus only if no GPU is hidden. Slurm gives those in any case. */
static void locate(struct gpus *gpus, const struct topology *topology, char *const *environment,
                   bool some_hidden)
{
    const char *of_slurm = environment_get(environment, "SLURM_STEP_GPUS");
    struct strv absolute = {0};
    const struct strv *numbers = some_hidden ? NULL : gpus->lists;

    while (numbers && numbers->count != gpus->count)
        numbers++;
    split(&absolute, of_slurm ? of_slurm : "");
    if (some_hidden && absolute.count == gpus->count)
        numbers = &absolute;

    gpus->local = memory_new(gpus->count, sizeof(struct cpus *));
    for (uint32_t i = 0, number; numbers && i < gpus->count; i++) {
        if (number_parse(numbers->items[i], &number) && number < topology->gpu_count)
            gpus->local[i] = &topology->gpus[number];
    }
    strv_clear(&absolute);
}

void gpus_find(struct gpus *gpus, const struct topology *topology, char *const *environment)
{
    uint32_t usable = topology->gpu_count;

    *gpus = (struct gpus){.vendor = topology->gpu_vendor};
    if (topology->is_this_host && count_usable(gpus->vendor) < usable)
        usable = count_usable(gpus->vendor);

    read_variables(gpus, environment);
    for (; !gpus->source && gpus->count < usable; gpus->count++)
        strv_add(&gpus->lists[variable_of[gpus->vendor]], HELP_NUMBER(gpus->count));
    locate(gpus, topology, environment, usable < topology->gpu_count);
}

void gpus_select(const struct gpus *gpus, const uint32_t *positions, uint32_t count,
                 struct strv *variables)
{
    for (enum variable i = 0; i < VARIABLES; i++) {
        if (gpus->lists[i].count == 0)
            continue;

        /* AMD's libraries apply the other variables to what ROCR_VISIBLE_DEVICES has left. */
        bool relative =
            gpus->lists[ROCR].count > 0 && i != ROCR && (gpus->vendor == GPU_AMD || i == HIP);
        char *text;
        size_t size;
        FILE *stream = memory_check(open_memstream(&text, &size));

        fputs(names[i], stream);
        for (uint32_t j = 0; j < count; j++)
            fprintf(stream, "%c%s", j ? ',' : '=',
                    relative ? HELP_NUMBER(j) : gpus->lists[i].items[positions[j]]);
        memory_close(stream);
        strv_take(variables, text);
    }

    /* CUDA's own order is by speed, and ours is that of the bus. */
    if (!gpus->source && gpus->vendor == GPU_NVIDIA)
        strv_add(variables, "CUDA_DEVICE_ORDER=PCI_BUS_ID");
}

bool gpus_is_variable(const char *variable)
{
    for (enum variable i = 0; i < VARIABLES; i++) {
        if (environment_get((char *[]){(char *)variable, NULL}, names[i]))
            return true;
    }
    return false;
}

void gpus_clear(struct gpus *gpus)
{
    for (enum variable i = 0; i < VARIABLES; i++)
        strv_clear(&gpus->lists[i]);
    free(gpus->local);
    *gpus = (struct gpus){0};
}
