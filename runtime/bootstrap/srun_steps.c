#include "runtime/bootstrap/srun_steps.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "runtime/bootstrap/note.h"
#include "runtime/hosts/fold.h"
#include "runtime/hosts/slurm.h"
#include "runtime/util/memory.h"
#include "runtime/util/number.h"

/* ---- The environment ---- */

/* srun takes most of Slurm's variables for options, so it gets only those that find the job or that
 * leave the step's shape alone. */
static const char *const kept[] = {"SLURM_CONF*",          "SLURM_JOB_ID=*",
                                   "SLURM_CLUSTER_NAME=*", "SLURM_WORKING_CLUSTER=*",
                                   "SLURM_NODE_ALIASES=*", "SLURM_JWT=*",
                                   "SLURM_NETWORK=*",      "SLURM_SPANK_*",
                                   "S*_CONTAINER*",        "SLURM_TASK_*LOG=*",
                                   "SLURM_PROFILE=*",      "SLURM_CPU_FREQ_REQ=*",
                                   "SLURM_GPU_FREQ=*",     NULL};

/* The ranks get the GPU variables that are meant for them with the rest of the job. */
static const char *const dropped[] = {"SLURM_*",
                                      "SRUN_*",
                                      "SLURMD_*",
                                      "*_VISIBLE_DEVICES=*",
                                      "GPU_DEVICE_ORDINAL=*",
                                      "ZE_AFFINITY_MASK=*",
                                      NULL};

static bool matches_any(const char *variable, const char *const *patterns)
{
    while (*patterns && fnmatch(*patterns, variable, 0) != 0)
        patterns++;
    return *patterns != NULL;
}

struct strv srun_environment(void)
{
    struct strv environment = {0};

    for (char **variable = environ; *variable; variable++)
        if (matches_any(*variable, kept) || !matches_any(*variable, dropped))
            strv_add(&environment, *variable);

    /* From Slurm 23.11 on, this gives the step all of the job's resources. */
    strv_add(&environment, "SLURM_EXTERNAL_LAUNCHER=1");
    return environment;
}

/* ---- What each node holds ---- */

/* The nodes of one component. Their `slots` count GPUs, if `fewest_gpus` is not 0. */
struct holdings {
    struct hostlist nodes;
    uint32_t fewest_gpus;
};

static void add_nodes(struct hostlist *list, const char *names, uint32_t gpus)
{
    struct hostlist named = {0};
    struct help_report *error = NULL;

    if (names && hostline_read(&(struct host_reader){.list = &named, .error = &error, .source = ""},
                               names)) {
        for (uint32_t i = 0; i < named.count; i++) {
            uint32_t number = hostlist_find(list, named.hosts[i].name);

            if (number == HOST_NONE)
                number = hostlist_append(list, &named.hosts[i]);
            list->hosts[number].slots = gpus;
        }
    }
    help_report_free(error);
    hostlist_clear(&named);
}

/* Adds up "gpu:a100:2(IDX:0,3),gpu:1(IDX:4),nic:1(IDX:0)". */
static uint32_t count_gpus(char *resources)
{
    uint32_t gpus = 0;

    for (char *rest = resources; rest;) {
        char *item = strsep(&rest, ")");
        uint32_t count;

        item += strspn(item, ",");
        item[strcspn(item, "(")] = '\0';
        if (strncmp(item, "gpu:", strlen("gpu:")) == 0 &&
            number_parse(strrchr(item, ':') + 1, &count))
            gpus += count;
    }
    return gpus;
}

/* Reads lines such as "     Nodes=n[1-2] CPU_IDs=0-3 Mem=1000 GRES=gpu:2(IDX:0-1)". For the first
 * component of a heterogeneous job, scontrol goes on to show the others. */
static void read_gpus(struct holdings *holdings, FILE *listing)
{
    char *line = NULL;
    size_t size = 0;
    int jobs = 0;

    while (getline(&line, &size, listing) > 0) {
        char *names = line + strspn(line, " ");
        char *resources = strstr(names, " GRES=");

        jobs += strncmp(line, "JobId=", strlen("JobId=")) == 0;
        if (jobs != 1 || !resources || strncmp(names, "Nodes=", strlen("Nodes=")) != 0)
            continue;

        uint32_t gpus = count_gpus(resources + strlen(" GRES="));

        names += strlen("Nodes=");
        add_nodes(&holdings->nodes, strsep(&names, " "), gpus);
        if (gpus > 0 && (holdings->fewest_gpus == 0 || gpus < holdings->fewest_gpus))
            holdings->fewest_gpus = gpus;
    }
    free(line);
}

/* A step inherits the job's request. If that counts GPUs for each node, the daemon gets them all.
 * If it counts them for the job or for a task, Slurm before 23.11 gives a lone task just one, and
 * the step must name its node's count, which only the controller knows. */
static bool needs_gpu_counts(uint32_t component)
{
    static const char *const requests[] = {"SLURM_GPUS", "SLURM_GPUS_PER_TASK",
                                           "SLURM_GPUS_PER_SOCKET", "SLURM_NTASKS_PER_GPU"};

    for (size_t index = 0; index < sizeof requests / sizeof *requests; index++)
        if (slurm_get(environ, component, requests[index]))
            return true;
    return false;
}

static struct holdings find_holdings(uint32_t component)
{
    struct holdings holdings = {0};
    const char *id = slurm_get(environ, component, "SLURM_JOB_ID");
    uint32_t job;

    add_nodes(&holdings.nodes, slurm_get(environ, component, "SLURM_JOB_NODELIST"), 0);
    if (!needs_gpu_counts(component) || !id || !number_parse(id, &job))
        return holdings;

    char *command = memory_format("scontrol --details show job %u 2>/dev/null", job);
    FILE *listing = popen(command, "re"); // NOLINT(cert-env33-c): a number is all that varies

    if (listing) {
        read_gpus(&holdings, listing);
        (void)pclose(listing);
    }
    free(command);
    return holdings;
}

/* ---- The steps ---- */

struct steps {
    struct srun_step *items;
    size_t count;
    const char *daemon;
    uint32_t component;
};

/* The daemon must not wait for other steps. Takes the nodes, and `gpu_option` unless it is NULL. */
static void add_step(struct steps *steps, struct strv nodes, char *gpu_option)
{
    static const char *const fixed[] = {
        "srun",         "--job-name=oobd", "--ntasks-per-node=1",  "--input=all", "--output=all",
        "--error=all",  "--wait=0",        "--kill-on-bad-exit=0", "--overlap",   "--whole",
        "--export=ALL", "--mpi=none",      "--cpu-bind=none"};
    struct strv command = {0};
    char *list = fold_names((const char *const *)nodes.items, nodes.count);

    for (size_t index = 0; index < sizeof fixed / sizeof *fixed; index++)
        strv_add(&command, fixed[index]);
    if (slurm_het_size(environ) > 0)
        strv_take(&command, memory_format("--het-group=%u", steps->component));
    if (gpu_option)
        strv_take(&command, gpu_option);
    strv_take(&command, memory_format("--nodes=%zu", nodes.count));
    strv_take(&command, memory_format("--ntasks=%zu", nodes.count));
    strv_take(&command, memory_format("--nodelist=%s", list));
    strv_add(&command, "/bin/sh");
    strv_add(&command, "-c");
    strv_add(&command, note_slurm_script);
    strv_add(&command, steps->daemon);
    free(list);

    steps->items = memory_grow(steps->items, steps->count, sizeof *steps->items);
    steps->items[steps->count++] = (struct srun_step){nodes, command};
}

/* Slurm refuses a count for each node that any node of the job cannot meet, so a node with more
 * GPUs than the fewest needs a step of its own. The last component takes all the nodes that are
 * left: srun then says what is wrong with one that is outside the allocation. */
static void add_component(struct steps *steps, const struct strv *nodes, bool *taken, bool last)
{
    struct holdings holdings = find_holdings(steps->component);
    uint32_t fewest = holdings.fewest_gpus;
    struct strv together = {0};

    for (size_t index = 0; index < nodes->count; index++) {
        uint32_t number = hostlist_find(&holdings.nodes, nodes->items[index]);
        uint32_t gpus = number == HOST_NONE ? 0 : holdings.nodes.hosts[number].slots;
        struct strv alone = {0};

        if (taken[index] || (number == HOST_NONE && !last))
            continue;
        taken[index] = true;
        strv_add(gpus > fewest ? &alone : &together, nodes->items[index]);
        if (gpus > fewest)
            add_step(steps, alone, memory_format("--gpus=%u", gpus));
    }
    if (together.count > 0)
        add_step(steps, together, fewest ? memory_format("--gpus-per-node=%u", fewest) : NULL);
    hostlist_clear(&holdings.nodes);
}

struct srun_step *srun_steps_make(const struct strv *nodes, const char *daemon, size_t *count)
{
    struct steps steps = {.daemon = daemon};
    uint32_t components = MAX(1, slurm_het_size(environ));
    bool *taken = memory_new(nodes->count, sizeof *taken);

    for (; steps.component < components; steps.component++)
        add_component(&steps, nodes, taken, steps.component + 1 == components);
    free(taken);
    *count = steps.count;
    return steps.items;
}
