/* The rows of settings.h's table. They follow Open MPI 4.1, PRRTE 3, the Hydra of MPICH 4 and 5,
 * and Intel MPI 2021. */
#include <stdlib.h>
#include <string.h>

#include "runtime/cmd/options/settings.h"
#include "runtime/cmd/options/values.h"
#include "runtime/util/memory.h"
#include "runtime/util/number.h"

static const char *value_for_ranks(const struct option_use *use, const char *name)
{
    return option_variable_of(use, &use->options->request.apps[0], name);
}

static bool programs_differ_in(const struct option_use *use, const char *name)
{
    const struct plan_request *request = &use->options->request;
    const char *first = value_for_ranks(use, name);

    for (uint32_t i = 1; i < request->app_count; i++) {
        const char *own = option_variable_of(use, &request->apps[i], name);

        if (strcmp(own ? own : "", first ? first : "") != 0)
            return true;
    }
    return false;
}

static const char *take_hydra_host_file(const struct option_use *use)
{
    struct plan_request *request = &use->options->request;

    request->default_in_turns |= !request->default_host_file;
    return option_apply(use, "--default-hostfile", use->values[0]);
}

static const char *take_default_hosts(const struct option_use *use)
{
    const struct app_request *all = &use->options->request.all;

    if (all->host_lists.count > 0 || all->host_files.count > 0)
        return NULL;
    return option_apply(use, "-H", use->values[0]);
}

/* "ssh : rsh" names one to fall back on. */
static const char *take_agent(const struct option_use *use)
{
    const char *value = use->values[0];
    const char *colon = strstr(value, " :");
    char *first = memory_check(strndup(value, colon ? (size_t)(colon - value) : strlen(value)));

    use->options->said.rsh_is_standing |= use->is_standing && !use->options->rsh;

    const char *problem = option_apply(use, "--rsh", first);

    free(first);
    return problem;
}

static const char *take_agent_arguments(const struct option_use *use)
{
    struct options *options = use->options;

    options->said.rsh_arguments_are_standing |= use->is_standing && !options->said.rsh_arguments;
    return option_apply(use, "-bootstrap-exec-args", use->values[0]);
}

/* In an allocation, srun is the default, and Slurm itself sets these variables to say so. */
static const char *take_launcher(const struct option_use *use)
{
    if (CHOOSE(use->values[0], "slurm") == 0)
        return NULL;
    return option_apply(use, "--launcher", use->values[0]);
}

/* To Open MPI 4, "rsh" is the component that runs ssh. A list after ^ is of those not to use. */
static const char *take_open_mpi_launcher(const struct option_use *use)
{
    const char *value = use->values[0];

    if (CHOOSE(value, "rsh", "isolated") >= 0 || (value[0] == '^' && strstr(value, "slurm")))
        return option_apply(use, "--launcher", "ssh");
    return value[0] == '^' ? NULL : take_launcher(use);
}

static bool is_set_by_slurm(const char *value)
{
    return strcmp(value, "--external-launcher") == 0;
}

static const char *take_launcher_arguments(const struct option_use *use)
{
    if (is_set_by_slurm(use->values[0]))
        return NULL;
    return option_apply(use, "-bootstrap-exec-args", use->values[0]);
}

static const char *take_launcher_program(const struct option_use *use)
{
    if (strcmp(basename(use->values[0]), "srun") == 0)
        return NULL;
    return option_apply(use, "--rsh", use->values[0]);
}

static const char *take_srun_arguments(const struct option_use *use)
{
    if (is_set_by_slurm(use->values[0]))
        return NULL;
    return "oobrun gives srun no further options. Set srun's own SLURM_* variables instead.";
}

static const char *take_port_range(const struct option_use *use)
{
    if (strcmp(use->values[0], "0:0") == 0)
        return NULL;

    char *range = memory_copy(use->values[0]);

    for (char *colon = range; (colon = strchr(colon, ':'));)
        *colon = '-';

    const char *problem = option_apply(use, "--ports", range);

    free(range);
    return problem;
}

static const char *take_timeout(const struct option_use *use)
{
    if (strcmp(use->values[0], "-1") == 0)
        return NULL;
    return option_apply(use, "--timeout", use->values[0]);
}

static const char *take_variable_list(const struct option_use *use)
{
    const char *delimiter = value_for_ranks(use, "OMPI_MCA_mca_base_env_list_delimiter");
    char *copy = memory_copy(use->values[0]);
    char *rest = copy;

    for (char *item; (item = strsep(&rest, delimiter && *delimiter ? delimiter : ";"));)
        option_export_by_default(use->options, item);
    free(copy);
    return NULL;
}

static const char *take_forwarding(const struct option_use *use)
{
    int choice = CHOOSE(use->values[0], "all", "none");

    if (choice < 0)
        return "It takes all or none.";
    if (use->options->request.all.forwarding)
        return NULL;
    return option_apply(use, choice == 0 ? "-genvall" : "-genvnone", NULL);
}

static const char *take_intel_per_host(const struct option_use *use)
{
    int choice = CHOOSE(use->values[0], "all", "allcores");

    if (choice < 0)
        return option_apply(use, "-ppn", use->values[0]);
    if (use->options->request.all.ranks_per_host)
        return NULL;
    return option_apply(use, "--map-by", choice == 0 ? "ppr:1:hwthread" : "ppr:1:core");
}

static bool intel_pins(const struct option_use *use)
{
    const char *pin = value_for_ranks(use, "I_MPI_PIN");
    bool truth;

    return option_exists(use, "--bind-to") && !use->options->said.bind_to &&
           (!pin || value_truth(pin, &truth) || truth);
}

static const char *take_intel_domain(const struct option_use *use)
{
    static const char *const objects[] = {"core", "package", "package", "numa",
                                          "none", "l1cache", "l2cache", "l3cache"};
    char *text = memory_copy(use->values[0]);
    char *layout = text;
    const char *size = strsep(&layout, ":");
    int choice =
        CHOOSE(size, "core", "socket", "sock", "numa", "node", "cache1", "cache2", "cache3");
    const char *threads = CHOOSE(size, "omp") == 0 ? value_for_ranks(use, "OMP_NUM_THREADS") : size;
    struct option_use count = *use;
    uint32_t number;
    const char *problem =
        "Of Intel's domains oobrun takes core, socket, numa, node, cache1 to cache3, a "
        "number, omp and auto. Use --bind-to, or --map-by ppr:N:OBJECT:PE=N.";

    count.values[0] = threads;
    if (intel_pins(use) && CHOOSE(size, "omp") == 0 && programs_differ_in(use, "OMP_NUM_THREADS"))
        problem = "All programs of a job are bound alike, and these differ in OMP_NUM_THREADS.";
    else if (!intel_pins(use) || !threads)
        problem = NULL;
    else if (choice >= 0)
        problem = option_apply(use, "--bind-to", objects[choice]);
    else if ((number_parse(threads, &number) || CHOOSE(threads, "auto") == 0) &&
             (!layout || CHOOSE(layout, "compact") == 0))
        problem = option_apply_text(&count, "--bind-to hwthread:N", "N");
    free(text);
    return problem;
}

static const char *take_intel_order(const struct option_use *use)
{
    if (!option_exists(use, "--bind-to") ||
        CHOOSE(use->values[0], "compact", "bunch", "range") >= 0)
        return NULL;
    return "oobrun keeps neighbouring ranks together. Spread them with --map-by package or numa.";
}

static const char *take_intel_list(const struct option_use *use)
{
    if (!intel_pins(use) || value_for_ranks(use, "I_MPI_PIN_DOMAIN"))
        return NULL;
    if (use->values[0][strspn(use->values[0], DIGITS ",")] == '\0')
        return option_apply_text(use, "--bind-to user:LIST", "LIST");
    return "oobrun takes only single numbers between commas here. Use --bind-to or --cpu-set.";
}

#define AS(names, option)                  \
    {                                      \
        names, SETTING_VALUE, option, NULL \
    }
#define IF_TRUE(names, option)               \
    {                                        \
        names, SETTING_IF_TRUE, option, NULL \
    }
#define IF_FALSE(names, option)               \
    {                                         \
        names, SETTING_IF_FALSE, option, NULL \
    }
#define SPECIAL(names, take, text)         \
    {                                      \
        names, SETTING_SPECIAL, text, take \
    }
#define IGNORED(names, reason)                \
    {                                         \
        names, SETTING_HARMLESS, reason, NULL \
    }
#define BARRED(names, advice)                \
    {                                        \
        names, SETTING_REFUSED, advice, NULL \
    }

const struct setting daemon_settings[] = {
    SPECIAL("plm_rsh_agent plm_ssh_agent pls_rsh_agent orte_rsh_agent", take_agent,
            "As `--rsh`, with the first agent that it names. Unless it is on the command line, "
            "srun still starts the daemons in a Slurm allocation, as under mpirun."),
    SPECIAL("plm_rsh_args plm_ssh_args", take_agent_arguments,
            "As `-bootstrap-exec-args`, and likewise."),
    AS("plm_rsh_num_concurrent plm_ssh_num_concurrent", "--start-window VALUE"),
    IF_TRUE("plm_rsh_no_tree_spawn plm_ssh_no_tree_spawn", "--start-from-root"),
    IF_TRUE("plm_rsh_force_rsh plm_ssh_force_ssh", "--launcher ssh"),
    SPECIAL("plm", take_open_mpi_launcher, "As `--launcher`."),
    SPECIAL("HYDRA_LAUNCHER HYDRA_BOOTSTRAP I_MPI_HYDRA_BOOTSTRAP", take_launcher,
            "As `--launcher`."),
    SPECIAL("HYDRA_LAUNCHER_EXEC HYDRA_BOOTSTRAP_EXEC I_MPI_HYDRA_BOOTSTRAP_EXEC",
            take_launcher_program, "As `--rsh`, unless it names srun."),
    SPECIAL("HYDRA_LAUNCHER_EXTRA_ARGS I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS",
            take_launcher_arguments,
            "As `-bootstrap-exec-args`, unless it is the `--external-launcher` that Slurm sets."),
    SPECIAL("plm_slurm_args", take_srun_arguments,
            "Refused, unless it is the `--external-launcher` that Slurm sets."),
    AS("orte_startup_timeout prte_startup_timeout I_MPI_JOB_STARTUP_TIMEOUT",
       "--start-timeout VALUE"),
    AS("oob_tcp_if_include oob_tcp_include prte_if_include HYDRA_IFACE I_MPI_HYDRA_IFACE",
       "--iface VALUE"),
    SPECIAL("oob_tcp_static_ipv4_ports oob_tcp_dynamic_ipv4_ports prte_static_ipv4_ports "
            "prte_dynamic_ipv4_ports "
            "MPIEXEC_PORT*RANGE MPICH_PORT*RANGE MPIR_CVAR_PORT*RANGE I_MPI_PORT_RANGE",
            take_port_range, "As `--ports`."),
    BARRED("orte_launch_agent prte_launch_agent",
           "Name oobd, or a script that runs it, with --daemon."),
    BARRED("plm_rsh_pass_libpath plm_ssh_pass_libpath",
           "Set LD_LIBRARY_PATH, which oobrun forwards."),
    BARRED("plm_rsh_chdir plm_ssh_chdir", "Use -wdir."),
    BARRED("HYDRA_USE_DDD HYDRA_USE_VALGRIND HYDRA_USE_STRACE",
           "Name a script that runs oobd under that tool with --daemon."),
    {0},
};

const struct setting job_settings[] = {
    IGNORED("*_verbose *_priority orte_debug* prte_debug* HYDRA_DEBUG I_MPI_HYDRA_DEBUG",
            "They ask for another launcher's trace, or choose among its parts."),

    /* Hosts */
    AS("orte_default_hostfile prte_default_hostfile", "--default-hostfile VALUE"),
    SPECIAL("HYDRA_HOST_FILE I_MPI_HYDRA_HOST_FILE", take_hydra_host_file,
            "As `--default-hostfile`, in the order of its lines."),
    SPECIAL("orte_default_dash_host prte_default_dash_host I_MPI_HYDRA_HOSTS_GROUP",
            take_default_hosts, "As `-H`, where no hosts are named."),
    IF_TRUE("rmaps_base_no_schedule_local", "--nolocal"),
    BARRED("orte_set_default_slots prte_set_default_slots",
           "Write each host's slots in its list, or use --map-by ppr:1:core."),
    BARRED("orte_max_vm_size prte_max_vm_size orte_allocation_required prte_allocation_required "
           "ras_base_multiplier ras_simulator_*",
           "Name the hosts with -H or -f."),

    /* Placement and binding */
    AS("rmaps_base_mapping_policy rmaps_base_schedule_policy rmaps_default_mapping_policy "
       "HYDRA_MAPPING",
       "--map-by VALUE"),
    AS("rmaps_base_ranking_policy rmaps_default_ranking_policy", "--rank-by VALUE"),
    AS("hwloc_base_binding_policy hwloc_default_binding_policy HYDRA_BINDING", "--bind-to VALUE"),
    AS("rmaps_base_n_pernode rmaps_ppr_n_pernode", "-N VALUE"),
    AS("rmaps_base_n_persocket rmaps_ppr_n_persocket", "--npersocket VALUE"),
    AS("rmaps_base_pattern rmaps_ppr_pattern", "--ppr VALUE"),
    AS("rmaps_base_cpus_per_proc rmaps_base_cpus_per_rank", "--cpus-per-rank VALUE"),
    AS("rmaps_rank_file_path orte_rankfile", "--rankfile VALUE"),
    AS("hwloc_base_cpu_list hwloc_base_cpu_set hwloc_base_slot_list hwloc_default_cpu_list",
       "--cpu-set VALUE"),
    IF_TRUE("rmaps_base_pernode rmaps_ppr_pernode", "-N 1"),
    IF_TRUE("rmaps_base_bynode", "--map-by node"),
    IF_TRUE("rmaps_base_byslot", "--map-by slot"),
    IF_TRUE("rmaps_base_bycore", "--map-by core"),
    IF_TRUE("rmaps_base_oversubscribe", "--oversubscribe"),
    IF_TRUE("rmaps_base_no_oversubscribe", "--nooversubscribe"),
    IF_TRUE("hwloc_base_bind_to_core", "--bind-to core"),
    IF_TRUE("hwloc_base_bind_to_socket", "--bind-to package"),
    IF_TRUE("hwloc_base_use_hwthreads_as_cpus", "--use-hwthread-cpus"),
    IF_TRUE("hwloc_base_report_bindings HYDRA_TOPO_DEBUG", "--report-bindings"),
    SPECIAL("I_MPI_PERHOST", take_intel_per_host,
            "As `-ppn`; `all` and `allcores` give a rank to each thread or core."),
    SPECIAL("I_MPI_PIN_DOMAIN", take_intel_domain,
            "As `--bind-to`, for an object, a number of threads, `omp` or `auto`."),
    SPECIAL("I_MPI_PIN_PROCESSOR_LIST", take_intel_list,
            "As `--bind-to user:VALUE`, for single numbers between commas."),
    SPECIAL("I_MPI_PIN_ORDER", take_intel_order,
            "Refused, unless it is `compact`, `bunch` or `range`."),
    BARRED("I_MPI_PIN_PROCESSOR_EXCLUDE_LIST", "Name the cores to use with --cpu-set."),
    BARRED("HYDRA_MEMBIND hwloc_base_mem_alloc_policy hwloc_default_mem_alloc_policy",
           "oobrun does not bind memory. Run the program under numactl."),
    BARRED("hwloc_base_topo_file hwloc_use_topo_file rmaps_base_topology",
           "Set HWLOC_XMLFILE on the hosts."),
    BARRED("rmaps_rank_file_physical",
           "A rank file has logical numbers. --bind-to user:LIST takes the kernel's."),
    BARRED("rmaps rmaps_dist_device rmaps_resilient_*", "Choose the mapping with --map-by."),

    /* Programs */
    BARRED("orte_fork_agent prte_fork_agent prte_exec_agent I_MPI_GTOOL",
           "Put the wrapper before the program on the command line."),
    BARRED("HYDRA_CONFIG_FILE", "Give the file with -configfile."),

    /* Environment */
    SPECIAL("mca_base_env_list", take_variable_list, "As `-x` for each item."),
    SPECIAL("HYDRA_ENV I_MPI_HYDRA_ENV", take_forwarding, "As `-genvall` or `-genvnone`."),

    /* Output */
    IF_TRUE("orte_tag_output prte_tag_output", "--tag-output"),
    IF_TRUE("orte_timestamp_output prte_timestamp_output", "--timestamp-output"),
    IF_TRUE("iof_base_redirect_app_stderr_to_stdout", "--merge-stderr-to-stdout"),
    AS("orte_output_filename", "--output-filename VALUE"),
    AS("prte_output", "--output VALUE"),
    AS("prte_display", "--display VALUE"),
    IF_TRUE("rmaps_base_display_*map", "--display-map"),
    IF_TRUE("orte_display_*alloc ras_base_display_*alloc", "--display-allocation"),
    IF_TRUE("orte_do_not_launch", "--dry-run"),
    BARRED("orte_xml_output orte_xml_file prte_xml_output orte_xterm prte_xterm orte_report_events",
           "Use --tag-output, or --output-dir for a file for each rank."),

    /* The end */
    SPECIAL("MPIEXEC_TIMEOUT I_MPI_JOB_TIMEOUT I_MPI_MPIEXEC_TIMEOUT", take_timeout,
            "As `--timeout`, with -1 for none."),
    AS("odls_base_sigkill_timeout", "--grace VALUE"),
    AS("orte_max_restarts prte_max_restarts", "--max-restarts VALUE"),
    IF_TRUE("mpi_ft_enable", "--with-ft ulfm"),
    AS("prte_runtime_options", "--runtime-options VALUE"),
    IF_TRUE("orte_enable_recovery prte_enable_recovery", "--keep-going"),
    IF_FALSE(
        "orte_abort_on_non_zero_status prte_abort_on_non_zero_status state_base_error_nonzero_exit",
        "--keep-going"),
    BARRED("orte_allowed_exit_without_sync prte_allowed_exit_without_sync",
           "A rank that leaves without MPI_Finalize ends the job, even with --keep-going."),
    BARRED("orte_report_child_jobs_separately prte_report_child_jobs_separately",
           "Spawned ranks always count towards the status."),
    BARRED("I_MPI_JOB_TIMEOUT_SIGNAL I_MPI_JOB_ABORT_SIGNAL MPIEXEC_TIMEOUT_SIGNAL",
           "oobrun ends ranks with TERM and then KILL. --grace sets the time between."),
    BARRED("ess_base_forward_signals ess_hnp_forward_signals",
           "oobrun forwards a fixed set of signals, which `man oobrun` lists."),
    BARRED("orte_server ess_singleton_server I_MPI_HYDRA_NAMESERVER",
           "Run both jobs in one instance of `oob start`, whose jobs share their names."),

    IGNORED("I_MPI_PIN I_MPI_PIN_* I_MPI_JOB_RESPECT_PROCESS_PLACEMENT rmaps_*inherit",
            "oobrun binds only when asked, keeps neighbouring ranks on neighbouring cores, and "
            "lets its options win over the batch system's."),
    IGNORED("oob oob_* prte_if_exclude routed* rml* grpcomm* regx* plm_* HYDRA_LAUNCHER_* "
            "HYDRA_PROXY_RETRY_COUNT I_MPI_HYDRA_BRANCH_COUNT",
            "They tune how another launcher's daemons start and reach each other. oobrun tries "
            "every route."),
    IGNORED("ras ras_* HYDRA_RMK I_MPI_HYDRA_RMK",
            "oobrun finds the allocation from the batch system's variables."),
    IGNORED(
        "orte_* prte_* odls* iof* errmgr* filem* state* rtc* schizo* HYDRA_* I_MPI_HYDRA_*",
        "The rest tune parts of a launcher that oobrun does not have. The ranks still get them."),
    {0},
};
