/* The upcall behind PMIx_Query_info(): the instance's jobs, a job's processes, and process sets. */
#include <stdlib.h>
#include <string.h>

#include "runtime/wireup/pmix/state.h"

/* Its keys are answered one after the other. */
struct query {
    struct upcall upcall;
    struct strv keys;
    struct strv jobs; /* that each key asks about, or "" */
    size_t next;
    struct info_list results;
    pmix_info_cbfunc_t answered;
    void *token;
};

static void free_query(void *context)
{
    struct query *query = context;
    strv_clear(&query->keys);
    strv_clear(&query->jobs);
    info_clear(&query->results);
    free(query);
}

static void run(struct upcall *upcall);

static void go_on(struct query *query)
{
    query->next++;
    run(&query->upcall);
}

static void ask_root(struct query *query, const char *kind, json_t *head, rpc_callback *callback)
{
    rpc_call(nspaces_any_job(query->upcall.service)->rpc, CHANNEL_ROOT,
             &(struct message){.kind = kind, .head = head}, callback, query);
}

/* ---- Jobs ---- */

static void on_jobs(void *context, const struct rpc_response *response)
{
    struct query *query = context;
    if (response) {
        struct field_reader reader = {.next = response->data, .left = response->size};
        struct fields list = {0};
        while (reader.left > 0) {
            const char *name = fields_get_text(&reader);
            fields_append(&list, name, strlen(name));
            fields_append(&list, reader.left > 0 ? "," : "", 1);
        }
        info_take_text(&query->results, PMIX_QUERY_NAMESPACES, list.data);
    }
    go_on(query);
}

/* ---- Processes ---- */

static pmix_proc_info_t describe_process(const struct nspace *nspace, uint32_t rank,
                                         struct field_reader *reader)
{
    static const pmix_proc_state_t states[] = {
        [PROCESS_UNSTARTED] = PMIX_PROC_STATE_LAUNCH_UNDERWAY,
        [PROCESS_RUNNING] = PMIX_PROC_STATE_RUNNING,
        [PROCESS_SUCCEEDED] = PMIX_PROC_STATE_TERMINATED,
        [PROCESS_FAILED] = PMIX_PROC_STATE_TERM_NON_ZERO,
    };
    const struct plan *plan = nspace->plan;
    pid_t process = (pid_t)fields_get_number(reader);
    uint32_t state = fields_get_number(reader);
    char host[HOST_NAME_SIZE];
    return (pmix_proc_info_t){
        .proc = library_process(nspace->name, rank),
        .hostname = memory_copy(hostnames_get(&plan->names, rankmap_host(&plan->map, rank), host)),
        .executable_name =
            memory_copy(plan->apps[rankmap_app(&plan->map, rank)].arguments.items[0]),
        .pid = process,
        .state = state <= PROCESS_FAILED ? states[state] : PMIX_PROC_STATE_UNDEF};
}

static int compare_ranks(const void *one, const void *other)
{
    return (int)((const pmix_proc_info_t *)one)->proc.rank -
           (int)((const pmix_proc_info_t *)other)->proc.rank;
}

static void add_table(struct query *query, const struct nspace *nspace, struct field_reader *reader)
{
    const char *key = query->keys.items[query->next];
    bool local_only = strcmp(key, PMIX_QUERY_LOCAL_PROC_TABLE) == 0;
    pmix_proc_info_t *table = NULL;
    size_t count = 0;

    while (reader->left > 0) {
        uint32_t rank = fields_get_number(reader);
        if (rank >= nspace->plan->map.size)
            break;

        pmix_proc_info_t process = describe_process(nspace, rank, reader);
        if (local_only && strcmp(process.hostname, nspace->service->settings->host) != 0) {
            free(process.hostname);
            free(process.executable_name);
        } else {
            table = memory_grow(table, count, sizeof *table);
            table[count++] = process;
        }
    }

    if (table) {
        qsort(table, count, sizeof *table, compare_ranks);
        info_take_array(&query->results, key, (pmix_data_array_t){PMIX_PROC_INFO, count, table});
    }
}

static void on_processes(void *context, const struct rpc_response *response)
{
    struct query *query = context;
    const struct nspace *nspace =
        nspaces_find(query->upcall.service, query->jobs.items[query->next]);
    if (nspace && response && response->ok)
        add_table(query, nspace,
                  &(struct field_reader){.next = response->data, .left = response->size});
    go_on(query);
}

static void on_resolved(void *context, struct nspace *nspace)
{
    struct query *query = context;
    if (nspace && nspaces_any_job(nspace->service))
        ask_root(query, WIREUP_LIST_PROCESSES, memory_check(json_pack("{ss}", "job", nspace->name)),
                 on_processes);
    else
        go_on(query);
}

/* ---- Each key in turn ---- */

static void finish(struct query *query)
{
    size_t count = query->results.count;
    pmix_status_t status = count == 0                  ? PMIX_ERR_NOT_FOUND
                           : count < query->keys.count ? PMIX_QUERY_PARTIAL_SUCCESS
                                                       : PMIX_SUCCESS;
    query->answered(status, query->results.items, count, query->token, free_query, query);
}

static void run(struct upcall *upcall)
{
    struct query *query = (struct query *)upcall;
    if (!nspaces_any_job(upcall->service)) {
        free_query(query);
        return;
    }

    for (; query->next < query->keys.count; query->next++) {
        const char *key = query->keys.items[query->next];
        if (strcmp(key, PMIX_QUERY_NAMESPACES) == 0) {
            ask_root(query, WIREUP_LIST_JOBS, NULL, on_jobs);
            return;
        }
        if (strcmp(key, PMIX_QUERY_PROC_TABLE) == 0 ||
            strcmp(key, PMIX_QUERY_LOCAL_PROC_TABLE) == 0) {
            nspaces_resolve(upcall->service, query->jobs.items[query->next], on_resolved, query);
            return;
        }

        /* There are no process sets but those that MPI itself defines. */
        if (strcmp(key, PMIX_QUERY_NUM_PSETS) == 0)
            info_add(&query->results, key, (pmix_value_t){.type = PMIX_SIZE});
        else if (strcmp(key, PMIX_QUERY_PSET_NAMES) == 0)
            info_add_text(&query->results, key, "");
    }
    finish(query);
}

static pmix_status_t on_query(pmix_proc_t *process, pmix_query_t *queries, size_t count,
                              pmix_info_cbfunc_t answered, void *token)
{
    struct query *query = memory_new(1, sizeof *query);
    *query = (struct query){
        .upcall = {.run = run, .discard = free_query}, .answered = answered, .token = token};

    for (const pmix_query_t *each = queries; each < queries + count; each++) {
        const char *job = info_text(each->qualifiers, each->nqual, PMIX_NSPACE);
        for (char **key = each->keys; key && *key; key++) {
            strv_add(&query->keys, *key);
            strv_add(&query->jobs, job ? job : process->nspace);
        }
    }
    upcall_post(&query->upcall);
    return PMIX_SUCCESS;
}

void query_add_upcalls(pmix_server_module_t *upcalls)
{
    upcalls->query = on_query;
}
