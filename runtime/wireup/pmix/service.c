#include "runtime/wireup/pmix/service.h"

#include <stdlib.h>

#include "runtime/util/scratch.h"
#include "runtime/util/status.h"
#include "runtime/wireup/pmix/state.h"
#include "runtime/wireup/shared_topology.h"

struct pmix_service *pmix_service_new(const struct pmix_service_settings *settings)
{
    struct pmix_service *service = memory_new(1, sizeof *service);
    service->settings = settings;
    return service;
}

void pmix_service_free(struct pmix_service *service)
{
    if (service->running)
        libpmix.server_finalize();
    service->running = false;
    if (service->folder)
        upcalls_close();

    TABLE_CLEAR(service->nspaces, nspace_free);
    job_info_forget_hosts(service);
    free(service->early_events.data);
    free(service);
}

/* ---- Starting ---- */

static void add_upcalls(pmix_server_module_t *upcalls)
{
    lifecycle_add_upcalls(upcalls);
    collectives_add_upcalls(upcalls);
    events_add_upcalls(upcalls);
    log_add_upcalls(upcalls);
    modex_add_upcalls(upcalls);
    publish_add_upcalls(upcalls);
    query_add_upcalls(upcalls);
    spawn_add_upcalls(upcalls);
}

static bool any_job_is_bound(const struct pmix_service *service)
{
    for (const struct nspace *each = service->nspaces; each; each = each->hh.next)
        if (each->job && binding_cpus(each->job->binding, 0))
            return true;
    return false;
}

uint16_t pmix_service_start(struct pmix_service *service, struct help_report **error)
{
    service->folder = scratch_folder(SCRATCH_DISK, error);
    if (!service->folder)
        return 0;

    /* Once the library has started, hwloc would go without the plugins that find GPUs. */
    for (const struct nspace *each = service->nspaces; each; each = each->hh.next)
        if (each->job)
            (void)shared_topology_xml(each->job);

    add_upcalls(&service->upcalls);
    upcalls_open(service->settings->loop, service);
    service->running = library_start(service->settings, &service->upcalls, service->folder,
                                     any_job_is_bound(service), error);
    if (!service->running)
        return 0;

    pmix_proc_t rank = {0};
    for (struct nspace *each = service->nspaces; each; each = each->hh.next) {
        if (!each->admitted)
            continue;
        if (!nspace_register(each, error))
            return 0;
        rank = library_process(each->name, each->job->ranks[0]);
    }
    events_deliver_early(service);
    return library_port(service->settings->host, &rank, error);
}

/* ---- Jobs ---- */

static void forget(struct pmix_service *service, struct nspace *nspace)
{
    HASH_DEL(service->nspaces, nspace);

    /* With the last job the library stops, which is quicker. */
    if (nspace->registered && nspaces_any_job(service)) {
        pmix_proc_t whole = library_process(nspace->name, PMIX_RANK_WILDCARD);
        libpmix.server_deregister_nspace(whole.nspace, NULL, NULL);
    }
    nspace_free(nspace);
}

static uint32_t next_node_rank(const struct pmix_service *service)
{
    uint32_t next = 0;
    for (const struct nspace *each = service->nspaces; each; each = each->hh.next)
        if (each->job)
            next = each->first_node_rank + each->job->rank_count;
    return next;
}

void pmix_service_add(struct pmix_service *service, struct pmi_job *job)
{
    /* A rank that had learnt the name may have asked about the job before it got here. */
    struct nspace *nspace = nspaces_find(service, job->name);
    if (nspace)
        forget(service, nspace);

    nspace = nspaces_add(service, job->name);
    nspace->first_node_rank = next_node_rank(service);
    nspace->job = job;
    nspace->plan = job->settings.plan;
    nspace->first_global_rank = job->lineage.first_global_rank;
    channel_handle(job->settings.channel, WIREUP_GET, modex_on_get, nspace);
    channel_handle(job->settings.channel, WIREUP_NOTIFY, events_on_notify, nspace);
}

void pmix_service_admit(struct pmix_service *service, struct pmi_job *job)
{
    struct nspace *nspace = nspaces_find(service, job->name);
    if (nspace->admitted)
        return;

    struct help_report *error = NULL;
    nspace->admitted = true;
    if (service->running && !nspace_register(nspace, &error))
        pmi_job_fail(job, STATUS_LAUNCHER, error);
}

void pmix_service_remove(struct pmix_service *service, struct pmi_job *job)
{
    channel_handle(job->settings.channel, WIREUP_GET, NULL, NULL);
    channel_handle(job->settings.channel, WIREUP_NOTIFY, NULL, NULL);
    modex_forget_job(service, job);
    forget(service, nspaces_find(service, job->name));
}

void pmix_service_rank_exited(struct pmix_service *service, struct pmi_job *job, uint32_t rank)
{
    if (service->running)
        upcalls_run();
    modex_review(service, job, rank);
}

void pmix_service_report_dead(struct pmix_service *service, const struct pmi_job *job,
                              const json_t *jobs, const char *name, const struct rankset *ranks)
{
    if (!service->running || !nspaces_is_first(service, job, jobs))
        return;

    events_report_dead(service, name, ranks);
    modex_note_dead(service, name, ranks);
}
