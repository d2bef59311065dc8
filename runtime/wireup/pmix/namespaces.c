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
    namespace_resolved *resolved;
    void *context;
};

struct namespace *namespaces_find(const struct pmix_service *service, const char *name)
{
    struct namespace *namespace;
    HASH_FIND_STR(service->namespaces, name, namespace);
    return namespace;
}

struct namespace *namespaces_add(struct pmix_service *service, const char *name)
{
    struct namespace *namespace = memory_new(1, sizeof *namespace);
    namespace->service = service;
    snprintf(namespace->name, sizeof namespace->name, "%s", name);
    HASH_ADD_STR(service->namespaces, name, namespace);
    return namespace;
}

void namespace_free(struct namespace *namespace)
{
    plan_free(namespace->outline);
    free(namespace);
}

bool namespace_register(struct namespace *namespace, struct help_report **error)
{
    const char *host = namespace->service->settings->host;
    uint32_t rank_count = namespace->job ? namespace->job->rank_count : 0;
    pmix_proc_t process = library_process(namespace->name, PMIX_RANK_WILDCARD);

    struct info_list list = job_info_make(namespace);
    pmix_status_t status = libpmix.server_register_nspace(process.nspace, (int)rank_count,
                                                          list.items, list.count, NULL, NULL);
    info_clear(&list);
    namespace->registered = library_succeeded(host, "PMIx_server_register_nspace", status, error);

    for (uint32_t local = 0; namespace->registered && local < rank_count; local++) {
        process.rank = namespace->job->ranks[local];
        status = libpmix.server_register_client(&process, geteuid(), getegid(), NULL, NULL, NULL);
        if (!library_succeeded(host, "PMIx_server_register_client", status, error))
            return false;
    }
    return namespace->registered;
}

/* ---- This shell's jobs ---- */

struct pmi_job *namespaces_job_of(const struct pmix_service *service, const pmix_proc_t *process)
{
    const struct namespace *namespace = namespaces_find(service, process->nspace);
    struct pmi_job *job = namespace ? namespace->job : NULL;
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
struct pmi_job *namespaces_any_job(const struct pmix_service *service)
{
    struct pmi_job *job = NULL;
    for (const struct namespace *each = service->namespaces; each; each = each->hh.next) {
        if (each->job && !(job && has_running_rank(job)))
            job = each->job;
    }
    return job;
}

bool namespaces_is_first(const struct pmix_service *service, const struct pmi_job *job,
                         const json_t *jobs)
{
    for (size_t i = 0; i < json_array_size(jobs); i++) {
        const char *name = json_string_value(json_array_get(jobs, i));
        const struct namespace *namespace = name ? namespaces_find(service, name) : NULL;
        if (namespace && namespace->job)
            return namespace->job == job;
    }
    return false;
}

/* ---- Other jobs ---- */

static struct namespace *add_described(struct pmix_service *service, const char *name,
                                       const struct rpc_response *response)
{
    struct field_reader reader = {.next = response->data, .left = response->size};
    uint32_t first_global_rank = fields_get_number(&reader);
    struct plan *outline = reader.malformed ? NULL : plan_decode(reader.next, reader.left);
    if (!outline)
        return NULL;

    struct namespace *namespace = namespaces_add(service, name);
    namespace->outline = outline;
    namespace->plan = outline;
    namespace->first_global_rank = first_global_rank;

    struct help_report *error = NULL;
    if (!namespace_register(namespace, &error))
        pmi_job_fail(namespaces_any_job(service), STATUS_LAUNCHER, error);

    /* libpmix has now repeated the gets that wait for this job. A repeat is known for one only
     * while the first is unanswered. */
    upcalls_run();
    return namespace;
}

static void on_described(void *context, const struct rpc_response *response)
{
    struct resolution *resolution = context;
    struct namespace *namespace = namespaces_find(resolution->service, resolution->name);
    if (!namespace && response && response->ok)
    namespace = add_described(resolution->service, resolution->name, response);
    resolution->resolved(resolution->context, namespace);
    free(resolution);
}

void namespaces_resolve(struct pmix_service *service, const char *name,
                        namespace_resolved *resolved, void *context)
{
    struct namespace *namespace = namespaces_find(service, name);
    const struct pmi_job *asker = namespace ? NULL : namespaces_any_job(service);
    if (!asker || !job_name_is_valid(name)) {
        resolved(context, namespace);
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
