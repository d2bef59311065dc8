#include "runtime/wireup/pmix/open_mpi.h"

#include <fnmatch.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/plan/environment.h"
#include "runtime/util/memory.h"

/* Open MPI 5 still knows its shared-memory transport by the name "vader". */
static const char *const shared_memory_users[] = {"btl_vader", "osc_sm", "osc_rdma"};

static bool user_has_set(const struct plan *plan, const char *name)
{
    bool set = getenv(name) || environment_get(plan->forwarded.items, name) ||
               environment_get(plan->environment.items, name);
    for (uint32_t app = 0; !set && app < plan->app_count; app++)
        set = environment_get(plan->apps[app].environment.items, name) != NULL;
    return set;
}

bool open_mpi_is_oversubscribed(const struct pmi_job *job)
{
    const struct wireup_settings *settings = &job->settings;
    uint32_t ranks = settings->virtual_host ? settings->plan->map.size : job->rank_count;

    /* Its parent may be on this host too. */
    if (job->lineage.parent[0])
        ranks++;

    cpu_set_t processors;
    return sched_getaffinity(0, sizeof processors, &processors) == 0 &&
           ranks > (uint32_t)CPU_COUNT(&processors);
}

char *open_mpi_fabric_id(const struct pmi_job *job)
{
    const char *digits = job->lineage.family + strlen(JOB_NAME_PREFIX);
    return memory_format("%s-%s", digits, digits);
}

/* What the user has set reaches the child by its plan. */
bool open_mpi_is_of_parent(const char *variable)
{
    static const char *const patterns[] = {
        "OMPI_MCA_*_backing_directory=*",
        "OMPI_MCA_ess*",
        "OMPI_MCA_orte_ess*",
        "OMPI_MCA_orte_app_num=*",
        "OMPI_MCA_mpi_yield_when_idle=*",
    };
    for (size_t i = 0; i < sizeof patterns / sizeof *patterns; i++)
        if (fnmatch(patterns[i], variable, 0) == 0)
            return true;
    return false;
}

void open_mpi_add_defaults(struct strv *defaults, const struct pmi_job *job,
                           const char *shared_folder)
{
    /* Without this, Open MPI 4 ignores a server that is not its own, and runs each rank alone. */
    strv_add(defaults, "OMPI_MCA_schizo=ompi");

    /* A killed rank leaves its segments behind, and hosts that share a machine give theirs the same
     * names. This folder is the host's own, and is removed with the job. */
    for (size_t i = 0; i < sizeof shared_memory_users / sizeof *shared_memory_users; i++)
        strv_take(defaults, memory_format("OMPI_MCA_%s_backing_directory=%s",
                                          shared_memory_users[i], shared_folder));

    if (open_mpi_is_oversubscribed(job))
        strv_add(defaults, "OMPI_MCA_mpi_yield_when_idle=1");

    char *fabric_id = open_mpi_fabric_id(job);
    strv_take(defaults, memory_format("OMPI_MCA_orte_precondition_transports=%s", fabric_id));
    free(fabric_id);

    if (job->settings.fault_tolerant)
        strv_add(defaults, "OMPI_MCA_mpi_ft_enable=1");

    /* Open MPI leaves out loopback unless told, and refuses an include together with an exclude. */
    if (job->settings.virtual_host &&
        !user_has_set(job->settings.plan, "OMPI_MCA_btl_tcp_if_exclude"))
        strv_add(defaults, "OMPI_MCA_btl_tcp_if_include=lo");

    /* Open MPI 5 does not start without a home. */
    if (!getenv("HOME") && !user_has_set(job->settings.plan, "HOME"))
        strv_take(defaults, memory_format("HOME=%s", shared_folder));
}
