/* The upcalls that all of a set of ranks make together: fence, connect and disconnect, and making
 * or ending a group. Each is a fence of its own name. libpmix has waited for this host's ranks. */
#include "runtime/wireup/pmix/upcall.h"

#include <stdlib.h>

#include "runtime/util/memory.h"

struct collective {
    struct upcall upcall;
    char *name;
    struct rankset ranks;
    char *data; /* this host's, and later every host's */
    size_t size;

    /* One of these three is set. */
    pmix_op_cbfunc_t done;
    pmix_modex_cbfunc_t fenced;
    pmix_info_cbfunc_t grouped;
    void *token;

    bool wants_group_number;
    pmix_data_array_t members;    /* of a group, in its order */
    pmix_info_t group_results[3]; /* the data, if any, come first */
};

static void free_collective(void *context)
{
    struct collective *collective = context;
    rankset_clear(&collective->ranks);
    free(collective->name);
    free(collective->data);
    free(collective->members.array);
    if (collective->group_results[0].value.type == PMIX_BYTE_OBJECT)
        free(collective->group_results[0].value.data.bo.bytes);
    free(collective);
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

static void run(struct upcall *upcall)
{
    struct collective *collective = (struct collective *)upcall;
    struct fence *fence =
        fences_find(upcall_service()->fences, collective->name, &collective->ranks);
    fence_contribute(fence, collective->data, collective->size, on_released, collective);
}

static bool add_ranks(struct rankset *ranks, const pmix_proc_t *process)
{
    const struct service *service = upcall_service();
    uint32_t size = service->settings.plan->map.size;
    if (!upcall_is_of_job(process))
        return false;

    if (process->rank == PMIX_RANK_WILDCARD)
        rankset_add(ranks, 0, size);
    else if (process->rank < size)
        rankset_add(ranks, process->rank, 1);
    else
        return false;
    return true;
}

static bool holds_local_rank(const struct rankset *ranks)
{
    const struct service *service = upcall_service();
    for (uint32_t local = 0; local < service->rank_count; local++)
        if (rankset_holds(ranks, service->ranks[local]))
            return true;
    return false;
}

/* Takes over the name and the data. */
static pmix_status_t post(struct collective details, const pmix_proc_t *processes, size_t count)
{
    struct collective *collective = memory_new(1, sizeof *collective);
    *collective = details;
    collective->upcall = (struct upcall){.run = run, .discard = free_collective};

    bool sound = true;
    for (size_t i = 0; sound && i < count; i++)
        sound = add_ranks(&collective->ranks, &processes[i]);
    rankset_sort(&collective->ranks);

    if (!sound || !holds_local_rank(&collective->ranks)) {
        free_collective(collective);
        return PMIX_ERR_BAD_PARAM;
    }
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
                                    .data = data,
                                    .size = size,
                                    .fenced = fenced,
                                    .token = token},
                processes, count);
}

/* Any rank's failure ends the job, so there is nothing to record about who is connected. */
static pmix_status_t on_connect(const pmix_proc_t processes[], size_t count,
                                const pmix_info_t directives[], size_t directive_count,
                                pmix_op_cbfunc_t done, void *token)
{
    (void)directives, (void)directive_count;
    return post(
        (struct collective){.name = memory_copy("pmix connect"), .done = done, .token = token},
        processes, count);
}

static pmix_status_t on_group(pmix_group_operation_t operation, char group[],
                              const pmix_proc_t processes[], size_t count,
                              const pmix_info_t directives[], size_t directive_count,
                              pmix_info_cbfunc_t grouped, void *token)
{
    struct collective details = {
        .name = memory_format("pmix group %d %s", (int)operation, group),
        .grouped = grouped,
        .token = token,
        .wants_group_number =
            upcall_flag(directives, directive_count, PMIX_GROUP_ASSIGN_CONTEXT_ID),
        .members = {PMIX_PROC, count, upcall_copy(processes, count * sizeof *processes)},
    };

    const pmix_value_t *data = upcall_directive(directives, directive_count, PMIX_GROUP_ENDPT_DATA);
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
    upcalls->disconnect = on_connect;
    upcalls->group = on_group;
}
