#include "runtime/plan/environment.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/util/memory.h"
#include "runtime/util/table.h"

/* These would tell a rank that it is part of the job that oobrun itself runs in. */
static const char *const of_enclosing_job[] = {
    "OOB_INSTANCE",
    "OOB_RESTART_COUNT",
    "PMI_*",
    "PMIX_*",
    "OMPI_COMM_WORLD_*",
    "OMPI_MCA_ess*",
    "OMPI_MCA_orte_hnp_uri",
    "OMPI_MCA_orte_local_daemon_uri",
    "SLURM_GTIDS",
    "SLURM_TASK_PID",
    "SLURM_STEP_NODELIST",
    "SLURM_STEP_NUM_*",
    "SLURM_STEP_TASKS_PER_NODE",
    NULL,
};

/* These describe one host, or one session on it. */
static const char *const of_host[] = {
    "HOST",
    "HOSTNAME",
    "HOSTTYPE",
    "MACHTYPE",
    "OSTYPE",
    "PWD",
    "OLDPWD",
    "SHLVL",
    "_",
    "DISPLAY",
    "WAYLAND_DISPLAY",
    "XAUTHORITY",
    "DBUS_SESSION_BUS_ADDRESS",
    "XDG_RUNTIME_DIR",
    "XDG_SESSION_*",
    "SSH_*",
    "KRB5CCNAME",
    "TMUX",
    "TMUX_PANE",
    "STY",
    "SLURMD_NODENAME",
    "SLURM_NODEID",
    "SLURM_PROCID",
    "SLURM_LOCALID",
    "SLURM_STEP*",
    "SLURM_JOB_GPUS",
    "SLURM_GPUS_ON_NODE",
    "SLURM_SHARDS_ON_NODE",
    "SLURM_CPUS_ON_NODE",
    "SLURM_CPU_BIND*",
    "SLURM_TOPOLOGY_ADDR*",
    "PBS_NODENUM",
    "PBS_TASKNUM",
    "PBS_VNODENUM",
    NULL,
};

/* The account may be another on each host, so these only fill in what the host leaves unset. */
static const char *const of_account[] = {"HOME", "USER", "LOGNAME", "SHELL", "MAIL", NULL};

/* Where Slurm has given out GPUs, these name one node's. Elsewhere they are the user's choice. */
static const char *const of_gpus[] = {
    "CUDA_VISIBLE_DEVICES",
    "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE",
    "ROCR_VISIBLE_DEVICES",
    "HIP_VISIBLE_DEVICES",
    "GPU_DEVICE_ORDINAL",
    "ZE_AFFINITY_MASK",
    NULL,
};

/* A rank's environment while it is put together. */
struct builder {
    struct strv variables;
    struct name *names;
};

struct name {
    size_t position; /* in `variables` */
    UT_hash_handle hh;
    char text[];
};

/* Whether NAME=VALUE has the name, or the prefix before a last star. */
static bool matches(const char *variable, const char *pattern)
{
    size_t length = strlen(pattern);

    if (length > 0 && pattern[length - 1] == '*')
        return strncmp(variable, pattern, length - 1) == 0;
    return strncmp(variable, pattern, length) == 0 && variable[length] == '=';
}

static bool matches_any(const char *variable, const char *const *patterns)
{
    while (*patterns && !matches(variable, *patterns))
        patterns++;
    return *patterns != NULL;
}

static bool is_of_enclosing_job(const char *variable)
{
    return matches_any(variable, of_enclosing_job) && !matches(variable, "PMIX_MCA_*");
}

static bool has_slurm_gpus(char *const *environment)
{
    return environment_get(environment, "SLURM_GPUS_ON_NODE") ||
           environment_get(environment, "SLURM_JOB_GPUS") ||
           environment_get(environment, "SLURM_STEP_GPUS");
}

void environment_forward(struct strv *forwarded, char *const *environment,
                         const struct strv *withheld)
{
    bool own_gpus = has_slurm_gpus(environment);

    for (; environment && *environment; environment++) {
        if (!is_of_enclosing_job(*environment) && !matches_any(*environment, of_host) &&
            !(own_gpus && matches_any(*environment, of_gpus)) &&
            !(withheld->items && matches_any(*environment, (const char *const *)withheld->items)))
            strv_add(forwarded, *environment);
    }
}

void environment_resolve(struct strv *resolved, const struct strv *asked, char *const *environment)
{
    for (size_t i = 0; i < asked->count; i++) {
        if (strchr(asked->items[i], '=')) {
            strv_add(resolved, asked->items[i]);
            continue;
        }
        for (char *const *variable = environment; variable && *variable; variable++) {
            if (matches(*variable, asked->items[i]))
                strv_add(resolved, *variable);
        }
    }
}

/* Takes over a NAME=VALUE from malloc(). */
static void set(struct builder *builder, char *variable, bool replace)
{
    size_t length = strcspn(variable, "=");
    struct name *name;

    HASH_FIND(hh, builder->names, variable, length, name);
    if (!name) {
        name = memory_new(1, sizeof *name + length);
        name->position = builder->variables.count;
        memcpy(name->text, variable, length);
        HASH_ADD_KEYPTR(hh, builder->names, name->text, length, name);
        strv_take(&builder->variables, variable);
    } else if (replace) {
        free(builder->variables.items[name->position]);
        builder->variables.items[name->position] = variable;
    } else {
        free(variable);
    }
}

static void set_all(struct builder *builder, char *const *variables)
{
    for (; variables && *variables; variables++)
        set(builder, memory_copy(*variables), true);
}

static void set_rank_variables(struct builder *builder, const struct plan *plan, uint32_t rank)
{
    uint32_t host = rankmap_host(&plan->map, rank);
    uint32_t local_rank = rankmap_local_rank(&plan->map, rank);
    uint32_t local_size = rankmap_local_size(&plan->map, host);
    bool in_slurm = environment_get(builder->variables.items, "SLURM_JOB_ID") != NULL;
    char host_name[HOST_NAME_SIZE];
    const struct {
        const char *name;
        uint32_t value;
        bool wanted;
    } numbers[] = {
        {"OOB_RANK", rank, true},
        {"OOB_SIZE", plan->map.size, true},
        {"OOB_LOCAL_RANK", local_rank, true},
        {"OOB_LOCAL_SIZE", local_size, true},
        {"OOB_HOST_INDEX", host, true},
        {"OOB_HOST_COUNT", plan->names.count, true},
        {"OOB_APPNUM", rankmap_app(&plan->map, rank), true},
        {"MPI_LOCALRANKID", local_rank, true},
        {"MPI_LOCALNRANKS", local_size, true},
        {"OMPI_COMM_WORLD_RANK", rank, true},
        {"OMPI_COMM_WORLD_SIZE", plan->map.size, true},
        {"OMPI_COMM_WORLD_LOCAL_RANK", local_rank, true},
        {"OMPI_COMM_WORLD_LOCAL_SIZE", local_size, true},
        {"OMPI_COMM_WORLD_NODE_RANK", local_rank, true},
        {"SLURM_PROCID", rank, in_slurm},
        {"SLURM_LOCALID", local_rank, in_slurm},
        {"SLURM_NODEID", host, in_slurm},
        {"SLURM_NTASKS", plan->map.size, in_slurm},
        {"SLURM_NPROCS", plan->map.size, in_slurm},
        {"RANK", rank, plan->rank_variables},
        {"ROLE_RANK", rank, plan->rank_variables},
        {"GROUP_RANK", host, plan->rank_variables},
        {"GROUP_WORLD_SIZE", plan->names.count, plan->rank_variables},
        {"ROLE_WORLD_SIZE", plan->map.size, plan->rank_variables},
        {"WORLD_SIZE", plan->map.size, plan->rank_variables},
        {"LOCAL_RANK", local_rank, plan->rank_variables},
        {"LOCAL_WORLD_SIZE", local_size, plan->rank_variables},
    };

    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        if (numbers[i].wanted)
            set(builder, memory_format("%s=%" PRIu32, numbers[i].name, numbers[i].value), true);
    }
    if (plan->rank_variables && local_size > 1) {
        uint32_t threads = plan->binding.cpus_per_rank ? plan->binding.cpus_per_rank : 1;

        set(builder, memory_format("OMP_NUM_THREADS=%" PRIu32, threads), false);
    }
    set(builder, memory_format("OOB_HOST=%s", hostnames_get(&plan->names, host, host_name)), true);
}

struct strv environment_for_rank(const struct plan *plan, uint32_t rank, char *const *host,
                                 char *const *defaults, char *const *overrides)
{
    const struct app *app = &plan->apps[rankmap_app(&plan->map, rank)];
    struct builder builder = {0};
    bool own_gpus = has_slurm_gpus(host);

    for (; host && *host; host++) {
        if (!is_of_enclosing_job(*host))
            set(&builder, memory_copy(*host), false);
    }
    set_all(&builder, defaults);

    for (size_t i = 0; app->forward_environment && i < plan->forwarded.count; i++) {
        const char *variable = plan->forwarded.items[i];

        if (!(own_gpus && matches_any(variable, of_gpus)))
            set(&builder, memory_copy(variable), !matches_any(variable, of_account));
    }
    set_all(&builder, plan->environment.items);
    set_all(&builder, app->environment.items);

    set(&builder, memory_format("PWD=%s", app->folder), true);
    set_rank_variables(&builder, plan, rank);
    set_all(&builder, overrides);

    TABLE_CLEAR(builder.names, free);
    return builder.variables;
}
