/* The upcalls that all of a set of ranks make together: fence, connect and disconnect, and making
 * or ending a group. libpmix has waited for this shell's ranks. Each is a fence of its own name:
 * one of fence.h within a job, and a WIREUP_JOINT_FENCE over several. */
#include <stdlib.h>
#include <string.h>

#include "runtime/wireup/pmix/state.h"

struct collective {
    struct upcall upcall;
    char *name;
    enum joint_purpose purpose;
    pmix_proc_t *processes; /* in the order of the call */
    size_t count;
    size_t resolved; /* how many of them are of known jobs */
    char *data;      /* this shell's, and later every shell's */
    size_t size;

    /* One of these three is set. */
    pmix_op_cbfunc_t done;
    pmix_modex_cbfunc_t fenced;
    pmix_info_cbfunc_t grouped;
    void *token;

    bool wants_group_number;
    pmix_data_array_t members;
    pmix_info_t group_results[3]; /* the data, if any, come first */
};

/* One job's share of a collective. */
struct party {
    const struct nspace *nspace;
    struct rankset ranks;
};

static void free_collective(void *context)
{
    struct collective *collective = context;
    free(collective->name);
    free(collective->processes);
    free(collective->data);
    if (collective->group_results[0].value.type == PMIX_BYTE_OBJECT)
        free(collective->group_results[0].value.data.bo.bytes);
    free(collective);
}

/* ---- Answering ---- */

static void refuse(struct collective *collective, pmix_status_t status)
{
    /* Once the shell's last job has gone, nobody is left to tell. */
    if (nspaces_any_job(collective->upcall.service)) {
        if (collective->done)
            collective->done(status, collective->token);
        else if (collective->fenced)
            collective->fenced(status, NULL, 0, collective->token, NULL, NULL);
        else
            collective->grouped(status, NULL, 0, collective->token, NULL, NULL);
    }
    free_collective(collective);
}

static void finish_group(struct collective *collective, uint32_t serial)
{
    pmix_info_t *results = collective->group_results;
    size_t count = 0;

    /* The result owns the bytes: libpmix may take them out of it, and leave NULL. */
    if (collective->size > 0) {
        results[count++] = (pmix_info_t){
            .key = PMIX_GROUP_ENDPT_DATA,
            .value = {.type = PMIX_BYTE_OBJECT, .data.bo = {collective->data, collective->size}}};
        collective->data = NULL;
    }
    if (collective->wants_group_number)
        results[count++] = (pmix_info_t){.key = PMIX_GROUP_CONTEXT_ID,
                                         .value = {.type = PMIX_SIZE, .data.size = serial}};

    collective->members = (pmix_data_array_t){PMIX_PROC, collective->count, collective->processes};
    results[count++] =
        (pmix_info_t){.key = PMIX_GROUP_MEMBERSHIP,
                      .value = {.type = PMIX_DATA_ARRAY, .data.darray = &collective->members}};
    collective->grouped(PMIX_SUCCESS, results, count, collective->token, free_collective,
                        collective);
}

static void on_released(void *context, const struct fence_result *result)
{
    struct collective *collective = context;
    if (!result || collective->done) {
        if (result)
            collective->done(PMIX_SUCCESS, collective->token);
        free_collective(collective);
        return;
    }

    free(collective->data);
    collective->data = upcall_copy(result->data, result->size);
    collective->size = result->size;

    if (collective->grouped)
        finish_group(collective, result->serial);
    else
        collective->fenced(PMIX_SUCCESS, collective->size > 0 ? collective->data : NULL,
                           collective->size, collective->token, free_collective, collective);
}

static void on_jointly_released(void *context, const struct rpc_response *response)
{
    if (!response || !response->ok) {
        refuse(context, PMIX_ERR_UNREACH);
        return;
    }

    struct field_reader reader = {.next = response->data, .left = response->size};
    uint32_t serial = fields_get_number(&reader);
    on_released(context, &(struct fence_result){reader.next, reader.left, serial});
}

/* ---- Entering ---- */

/* The party's job, if any of its ranks are in this shell. */
static struct pmi_job *local_job_of(const struct party *party)
{
    struct pmi_job *job = party->nspace->job;
    for (uint32_t local = 0; job && local < job->rank_count; local++)
        if (rankset_holds(&party->ranks, job->ranks[local]))
            return job;
    return NULL;
}

static void set_member(json_t *object, const char *key, json_t *value)
{
    if (json_object_set_new(object, key, value) != 0)
        memory_exhausted();
}

static void enter_jointly(struct collective *collective, const struct party *parties, size_t count,
                          const struct pmi_job *sender)
{
    json_t *ranks = json_object();
    json_t *hosts = json_object();
    for (const struct party *party = parties; party < parties + count; party++) {
        set_member(ranks, party->nspace->name, rankset_to_json(&party->ranks));
        struct pmi_job *job = local_job_of(party);
        if (job) {
            set_member(hosts, job->name, json_integer(channel_self(job->settings.channel)));
            job->has_relatives = true;
        }
    }

    /* A group's name need not be UTF-8. */
    char *name = memory_check(help_escape(collective->name, strlen(collective->name)));
    json_t *head =
        memory_check(json_pack("{ss si so so}", "name", name, "purpose", (int)collective->purpose,
                               "ranks", ranks, "hosts", hosts));
    free(name);
    rpc_call(sender->rpc, CHANNEL_ROOT,
             &(struct message){.kind = WIREUP_JOINT_FENCE,
                               .head = head,
                               .data = collective->data,
                               .size = collective->size},
             on_jointly_released, collective);
}

/* False if there is no such rank. */
static bool add_process(struct party **parties, size_t *count, const struct nspace *nspace,
                        pmix_rank_t rank)
{
    if (!nspace || (rank != PMIX_RANK_WILDCARD && rank >= nspace->plan->map.size))
        return false;

    size_t index = 0;
    while (index < *count && (*parties)[index].nspace != nspace)
        index++;
    if (index == *count) {
        *parties = memory_grow(*parties, *count, sizeof **parties);
        (*parties)[(*count)++] = (struct party){.nspace = nspace};
    }

    if (rank == PMIX_RANK_WILDCARD)
        rankset_add(&(*parties)[index].ranks, 0, nspace->plan->map.size);
    else
        rankset_add(&(*parties)[index].ranks, rank, 1);
    return true;
}

static void enter(struct collective *collective)
{
    struct party *parties = NULL;
    size_t count = 0;
    bool valid = true;
    for (size_t i = 0; valid && i < collective->count; i++) {
        const pmix_proc_t *process = &collective->processes[i];
        valid =
            add_process(&parties, &count, nspaces_find(collective->upcall.service, process->nspace),
                        process->rank);
    }

    struct pmi_job *job = NULL;
    for (size_t i = 0; i < count; i++) {
        rankset_sort(&parties[i].ranks);
        job = job ? job : local_job_of(&parties[i]);
    }

    if (!valid || !job)
        refuse(collective, PMIX_ERR_BAD_PARAM);
    else if (count > 1)
        enter_jointly(collective, parties, count, job);
    else
        fence_contribute(fences_find(job->fences, collective->name, &parties->ranks),
                         collective->data, collective->size, on_released, collective);

    for (size_t i = 0; i < count; i++)
        rankset_clear(&parties[i].ranks);
    free(parties);
}

static void run(struct upcall *upcall);

static void on_resolved(void *context, struct nspace *nspace)
{
    if (nspace)
        run(context);
    else
        refuse(context, PMIX_ERR_NOT_FOUND);
}

/* The ranks will ask libpmix about the other jobs next, so it must know of them all by then. */
static void run(struct upcall *upcall)
{
    struct collective *collective = (struct collective *)upcall;
    for (; collective->resolved < collective->count; collective->resolved++) {
        const char *name = collective->processes[collective->resolved].nspace;
        if (!nspaces_find(upcall->service, name)) {
            nspaces_resolve(upcall->service, name, on_resolved, collective);
            return;
        }
    }
    enter(collective);
}

/* ---- On libpmix's thread ---- */

/* Takes over the name and the data. */
static pmix_status_t post(struct collective details, const pmix_proc_t *processes, size_t count)
{
    struct collective *collective = memory_new(1, sizeof *collective);
    *collective = details;
    collective->upcall = (struct upcall){.run = run, .discard = free_collective};
    collective->processes = upcall_copy(processes, count * sizeof *processes);
    collective->count = count;
    upcall_post(&collective->upcall);
    return PMIX_SUCCESS;
}

/* The data, if the fence collects any, become the host's to free. */
static pmix_status_t on_fence(const pmix_proc_t processes[], size_t count,
                              const pmix_info_t directives[], size_t directive_count, char *data,
                              size_t size, pmix_modex_cbfunc_t fenced, void *token)
{
    (void)directives, (void)directive_count;
    return post((struct collective){.name = memory_copy("pmix fence"),
                                    .purpose = JOINT_DISCONNECT,
                                    .data = data,
                                    .size = size,
                                    .fenced = fenced,
                                    .token = token},
                processes, count);
}

static pmix_status_t on_connect(const pmix_proc_t processes[], size_t count,
                                const pmix_info_t directives[], size_t directive_count,
                                pmix_op_cbfunc_t done, void *token)
{
    (void)directives, (void)directive_count;
    return post((struct collective){.name = memory_copy("pmix connect"),
                                    .purpose = JOINT_CONNECT,
                                    .done = done,
                                    .token = token},
                processes, count);
}

static pmix_status_t on_disconnect(const pmix_proc_t processes[], size_t count,
                                   const pmix_info_t directives[], size_t directive_count,
                                   pmix_op_cbfunc_t done, void *token)
{
    (void)directives, (void)directive_count;
    return post((struct collective){.name = memory_copy("pmix disconnect"),
                                    .purpose = JOINT_DISCONNECT,
                                    .done = done,
                                    .token = token},
                processes, count);
}

static pmix_status_t on_group(pmix_group_operation_t operation, char group[],
                              const pmix_proc_t processes[], size_t count,
                              const pmix_info_t directives[], size_t directive_count,
                              pmix_info_cbfunc_t grouped, void *token)
{
    /* libpmix 5 passes the end of a group within one host up twice, unless it is done at once. */
    if (operation == PMIX_GROUP_DESTRUCT &&
        info_flag(directives, directive_count, PMIX_GROUP_LOCAL_ONLY))
        return PMIX_OPERATION_SUCCEEDED;

    struct collective details = {
        .name = memory_format("pmix group %d %s", (int)operation, group),
        .purpose = JOINT_GROUP,
        .grouped = grouped,
        .token = token,
        .wants_group_number = info_flag(directives, directive_count, PMIX_GROUP_ASSIGN_CONTEXT_ID),
    };

    const pmix_value_t *data = info_find(directives, directive_count, PMIX_GROUP_ENDPT_DATA);
    if (data && data->type == PMIX_BYTE_OBJECT) {
        details.data = upcall_copy(data->data.bo.bytes, data->data.bo.size);
        details.size = data->data.bo.size;
    }
    return post(details, processes, count);
}

void collectives_add_upcalls(pmix_server_module_t *upcalls)
{
    upcalls->fence_nb = on_fence;
    upcalls->connect = on_connect;
    upcalls->disconnect = on_disconnect;
    upcalls->group = on_group;
}
