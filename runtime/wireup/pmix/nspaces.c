/* The jobs that libpmix is told of. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/util/status.h"
#include "runtime/wireup/pmix/state.h"

struct resolution {
    struct pmix_service *service;
    char name[JOB_NAME_SIZE];
    nspace_resolved *resolved;
    void *context;
};

struct nspace *nspaces_find(const struct pmix_service *service, const char *name)
{
    struct nspace *nspace;
    HASH_FIND_STR(service->nspaces, name, nspace);
    return nspace;
}

struct nspace *nspaces_add(struct pmix_service *service, const char *name)
{
    struct nspace *nspace = memory_new(1, sizeof *nspace);
    nspace->service = service;
    snprintf(nspace->name, sizeof nspace->name, "%s", name);
    HASH_ADD_STR(service->nspaces, name, nspace);
    return nspace;
}

void nspace_free(struct nspace *nspace)
{
    plan_free(nspace->outline);
    free(nspace);
}

bool nspace_register(struct nspace *nspace, struct help_report **error)
{
    const char *host = nspace->service->settings->host;
    uint32_t rank_count = nspace->job ? nspace->job->rank_count : 0;
    pmix_proc_t process = library_process(nspace->name, PMIX_RANK_WILDCARD);

    struct info_list list = job_info_make(nspace);
    pmix_status_t status = libpmix.server_register_nspace(process.nspace, (int)rank_count,
                                                          list.items, list.count, NULL, NULL);
    info_clear(&list);
    nspace->registered = library_succeeded(host, "PMIx_server_register_nspace", status, error);

    for (uint32_t local = 0; nspace->registered && local < rank_count; local++) {
        process.rank = nspace->job->ranks[local];
        status = libpmix.server_register_client(&process, geteuid(), getegid(), NULL, NULL, NULL);
        if (!library_succeeded(host, "PMIx_server_register_client", status, error))
            return false;
    }
    return nspace->registered;
}

/* ---- This shell's jobs ---- */

struct pmi_job *nspaces_job_of(const struct pmix_service *service, const pmix_proc_t *process)
{
    const struct nspace *nspace = nspaces_find(service, process->nspace);
    struct pmi_job *job = nspace ? nspace->job : NULL;
    return job && pmi_job_is_local(job, process->rank) ? job : NULL;
}

static bool has_running_rank(const struct pmi_job *job)
{
    for (uint32_t local = 0; local < job->rank_count; local++)
        if (job->states[local].state == PROCESS_RUNNING)
            return true;
    return false;
}

/* The oldest that still runs here is the likeliest to outlive the request. */
struct pmi_job *nspaces_any_job(const struct pmix_service *service)
{
    struct pmi_job *job = NULL;
    for (const struct nspace *each = service->nspaces; each; each = each->hh.next) {
        if (each->job && !(job && has_running_rank(job)))
            job = each->job;
    }
    return job;
}

bool nspaces_is_first(const struct pmix_service *service, const struct pmi_job *job,
                      const json_t *jobs)
{
    for (size_t i = 0; i < json_array_size(jobs); i++) {
        const char *name = json_string_value(json_array_get(jobs, i));
        const struct nspace *nspace = name ? nspaces_find(service, name) : NULL;
        if (nspace && nspace->job)
            return nspace->job == job;
    }
    return false;
}

/* ---- Other jobs ---- */

static struct nspace *add_described(struct pmix_service *service, const char *name,
                                    const struct rpc_response *response)
{
    struct field_reader reader = {.next = response->data, .left = response->size};
    uint32_t first_global_rank = fields_get_number(&reader);
    struct plan *outline = reader.malformed ? NULL : plan_decode(reader.next, reader.left);
    if (!outline)
        return NULL;

    struct nspace *nspace = nspaces_add(service, name);
    nspace->outline = outline;
    nspace->plan = outline;
    nspace->first_global_rank = first_global_rank;

    struct help_report *error = NULL;
    if (!nspace_register(nspace, &error))
        pmi_job_fail(nspaces_any_job(service), STATUS_LAUNCHER, error);

    /* libpmix has now repeated the gets that wait for this job. A repeat is known for one only
     * while the first is unanswered. */
    upcalls_run();
    return nspace;
}

static void on_described(void *context, const struct rpc_response *response)
{
    struct resolution *resolution = context;
    struct nspace *nspace = nspaces_find(resolution->service, resolution->name);
    if (!nspace && response && response->ok)
        nspace = add_described(resolution->service, resolution->name, response);
    resolution->resolved(resolution->context, nspace);
    free(resolution);
}

void nspaces_resolve(struct pmix_service *service, const char *name, nspace_resolved *resolved,
                     void *context)
{
    struct nspace *nspace = nspaces_find(service, name);
    const struct pmi_job *asker = nspace ? NULL : nspaces_any_job(service);
    if (!asker || !job_name_is_valid(name)) {
        resolved(context, nspace);
        return;
    }

    struct resolution *resolution = memory_new(1, sizeof *resolution);
    *resolution = (struct resolution){.service = service, .resolved = resolved, .context = context};
    memcpy(resolution->name, name, strlen(name) + 1);
    rpc_call(asker->rpc, CHANNEL_ROOT,
             &(struct message){.kind = WIREUP_DESCRIBE,
                               .head = memory_check(json_pack("{ss}", "job", name))},
             on_described, resolution);
}
