/* What libpmix is told about a job: all that the PMIx standard requires of
 * PMIx_server_register_nspace(), for its session, itself, its programs, its hosts and its ranks. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "runtime/wireup/pmix/open_mpi.h"
#include "runtime/wireup/pmix/state.h"

/* A host has one number in all the jobs that a server knows. The first job's are its own. */
struct node_id {
    uint32_t number;
    UT_hash_handle hh;
    char name[];
};

struct text {
    FILE *stream;
    char *bytes;
    size_t size;
};

static uint32_t node_id_of(struct pmix_service *service, const char *name)
{
    struct node_id *id;
    HASH_FIND_STR(service->node_ids, name, id);
    if (!id) {
        id = memory_new(1, sizeof *id + strlen(name) + 1);
        id->number = HASH_COUNT(service->node_ids);
        memcpy(id->name, name, strlen(name));
        HASH_ADD_KEYPTR(hh, service->node_ids, id->name, strlen(name), id);
    }
    return id->number;
}

void job_info_forget_hosts(struct pmix_service *service)
{
    TABLE_CLEAR(service->node_ids, free);
}

static void open_text(struct text *text)
{
    text->stream = memory_check(open_memstream(&text->bytes, &text->size));
}

static char *close_text(struct text *text)
{
    memory_close(text->stream);
    return text->bytes;
}

/* ---- The maps, as plain lists. PMIx_generate_regex() may put the hosts in another order. ---- */

static char *list_host_names(const struct hostnames *names)
{
    char name[HOST_NAME_SIZE];
    struct text text;
    open_text(&text);
    for (uint32_t host = 0; host < names->count; host++)
        fprintf(text.stream, "%s%s", host > 0 ? "," : "", hostnames_get(names, host, name));
    return close_text(&text);
}

/* "0,1;2,3" for two hosts. */
static char *list_ranks(const struct plan *plan)
{
    struct text text;
    open_text(&text);
    for (uint32_t host = 0; host < plan->names.count; host++) {
        uint32_t count;
        uint32_t *ranks = rankmap_ranks(&plan->map, host, &count);
        fprintf(text.stream, "%s%u", host > 0 ? ";" : "", ranks[0]);
        for (uint32_t local = 1; local < count; local++)
            fprintf(text.stream, ",%u", ranks[local]);
        free(ranks);
    }
    return close_text(&text);
}

/* From the maps, libpmix would take the ranks that another shell has on this host for neighbours,
 * and MPI would look for the data that only their own server has. */
static bool can_have_maps(const struct namespace *namespace)
{
    char name[HOST_NAME_SIZE];
    const struct hostnames *names = &namespace->plan->names;
    for (uint32_t host = 0; !namespace->job && host < names->count; host++)
        if (strcmp(hostnames_get(names, host, name), namespace->service->settings->host) == 0)
            return false;
    return true;
}

/* ---- Programs ---- */

static struct info_list describe_app(const struct plan *plan, uint32_t number)
{
    const struct app *app = &plan->apps[number];
    struct info_list list = {0};
    info_add_number(&list, PMIX_APPNUM, number);
    info_add_number(&list, PMIX_APP_SIZE, app->ranks);
    info_add_number(&list, PMIX_MAX_PROCS, app->ranks);
    info_add_rank(&list, PMIX_APPLDR, app->first_rank);
    info_add_text(&list, PMIX_WDIR, app->folder);

    struct text command;
    open_text(&command);
    for (size_t i = 0; i < app->arguments.count; i++)
        fprintf(command.stream, "%s%s", i > 0 ? " " : "", app->arguments.items[i]);
    info_take_text(&list, PMIX_APP_ARGV, close_text(&command));
    return list;
}

/* ---- Hosts and their ranks ---- */

static pmix_data_array_t list_shell_ranks(const struct pmix_service *service)
{
    pmix_proc_t *processes = NULL;
    size_t count = 0;
    for (const struct namespace *each = service->namespaces; each; each = each->hh.next) {
        for (uint32_t local = 0; each->job && local < each->job->rank_count; local++) {
            processes = memory_grow(processes, count, sizeof *processes);
            processes[count++] = library_process(each->name, each->job->ranks[local]);
        }
    }
    return (pmix_data_array_t){PMIX_PROC, count, processes};
}

/* libpmix adds the peers, their number and their leader from the maps. */
static struct info_list describe_host(const struct namespace *namespace, const char *name,
                                      uint32_t rank_count, bool own)
{
    struct info_list list = {0};
    info_add_number(&list, PMIX_NODEID, node_id_of(namespace->service, name));
    info_add_text(&list, PMIX_HOSTNAME, name);
    info_add_text(&list, PMIX_HOSTNAME_ALIASES, name);
    if (!own) {
        info_add_number(&list, PMIX_NODE_SIZE, rank_count);
        return list;
    }

    pmix_data_array_t processes = list_shell_ranks(namespace->service);
    info_add_number(&list, PMIX_NODE_SIZE, (uint32_t)processes.size);
    info_take_array(&list, PMIX_LOCAL_PROCS, processes);
    if (open_mpi_is_oversubscribed(namespace->job))
        info_add_flag(&list, PMIX_NODE_OVERSUBSCRIBED, true);
    return list;
}

static struct info_list describe_rank(const struct namespace *namespace, uint32_t rank,
                                      uint32_t local, uint32_t node_rank, uint32_t node_id)
{
    const struct plan *plan = namespace->plan;
    uint32_t app = rankmap_app(&plan->map, rank);

    struct info_list list = {0};
    info_add_rank(&list, PMIX_RANK, rank);
    info_add_rank(&list, PMIX_GLOBAL_RANK, namespace->first_global_rank + rank);
    info_add_rank(&list, PMIX_APP_RANK, rank - plan->apps[app].first_rank);
    info_add_number(&list, PMIX_APPNUM, app);
    info_add_short(&list, PMIX_LOCAL_RANK, local);
    info_add_short(&list, PMIX_NODE_RANK, node_rank);
    info_add_number(&list, PMIX_NODEID, node_id);
    info_add_number(&list, PMIX_REINCARNATION,
                    namespace->job ? namespace->job->settings.restarts : 0);
    info_add_flag(&list, PMIX_SPAWNED, namespace->first_global_rank > 0);
    return list;
}

/* Should a folder not be made, the MPI library reports that when it needs it. */
static char *make_folder(char *path)
{
    (void)mkdir(path, S_IRWXU);
    return path;
}

static void describe_own_ranks(const struct namespace *namespace, struct info_list *ranks)
{
    const struct pmi_job *job = namespace->job;
    const struct lineage *lineage = &job->lineage;
    for (uint32_t local = 0; local < job->rank_count; local++) {
        info_take_text(&ranks[local], PMIX_PROCDIR,
                       make_folder(memory_format("%s/%s/%u", namespace->service->folder, job->name,
                                                 job->ranks[local])));
        if (lineage->parent[0])
            info_add_process(&ranks[local], PMIX_PARENT_ID,
                             library_process(lineage->parent, lineage->parent_rank));
    }
    locality_describe(job, ranks);
}

static void add_host(struct info_list *list, const struct namespace *namespace, uint32_t host,
                     bool with_maps)
{
    char name[HOST_NAME_SIZE];
    hostnames_get(&namespace->plan->names, host, name);
    uint32_t node_id = node_id_of(namespace->service, name);
    bool own = namespace->job && (int)host == channel_self(namespace->job->settings.channel);

    uint32_t count;
    uint32_t *numbers = rankmap_ranks(&namespace->plan->map, host, &count);
    info_take_list(list, PMIX_NODE_INFO_ARRAY, describe_host(namespace, name, count, own));

    struct info_list *ranks = memory_new(count, sizeof *ranks);
    for (uint32_t local = 0; local < count; local++) {
        uint32_t node_rank = local + (own ? namespace->first_node_rank : 0);
        ranks[local] = describe_rank(namespace, numbers[local], local, node_rank, node_id);
        if (!with_maps)
            info_add_text(&ranks[local], PMIX_HOSTNAME, name);
    }
    if (own)
        describe_own_ranks(namespace, ranks);

    for (uint32_t local = 0; local < count; local++)
        info_take_list(list, PMIX_PROC_DATA, ranks[local]);
    free(ranks);
    free(numbers);
}

/* ---- The job ---- */

static void describe_own_job(struct info_list *list, const struct namespace *namespace)
{
    const struct pmix_service *service = namespace->service;
    info_add_number(list, PMIX_SESSION_ID, 0);
    info_add_number(list, PMIX_UNIV_SIZE, namespace->plan->universe_size);
    info_add_text(list, PMIX_SERVER_NSPACE, service->settings->name);
    info_add_rank(list, PMIX_SERVER_RANK, service->settings->rank);
    info_take_text(list, PMIX_CREDENTIAL, open_mpi_fabric_id(namespace->job));

    info_add_text(list, PMIX_TMPDIR, service->folder);
    info_take_text(list, PMIX_NSDIR,
                   make_folder(memory_format("%s/%s", service->folder, namespace->name)));
    info_add_flag(list, PMIX_TDIR_RMCLEAN, true);
}

struct info_list job_info_make(const struct namespace *namespace)
{
    const struct plan *plan = namespace->plan;
    struct info_list list = {0};
    if (namespace->job)
        describe_own_job(&list, namespace);

    info_add_text(&list, PMIX_NSPACE, namespace->name);
    info_add_text(&list, PMIX_JOBID, namespace->name);
    info_add_number(&list, PMIX_JOB_SIZE, plan->map.size);
    info_add_number(&list, PMIX_MAX_PROCS, plan->universe_size);
    info_add_number(&list, PMIX_JOB_NUM_APPS, plan->app_count);
    info_add_number(&list, PMIX_NUM_NODES, plan->names.count);
    info_add_rank(&list, PMIX_NPROC_OFFSET, namespace->first_global_rank);

    bool with_maps = can_have_maps(namespace);
    info_take_text(&list, with_maps ? PMIX_NODE_MAP : PMIX_NODE_LIST,
                   list_host_names(&plan->names));
    if (with_maps)
        info_take_text(&list, PMIX_PROC_MAP, list_ranks(plan));

    for (uint32_t app = 0; app < plan->app_count; app++)
        info_take_list(&list, PMIX_APP_INFO_ARRAY, describe_app(plan, app));
    for (uint32_t host = 0; host < plan->names.count; host++)
        add_host(&list, namespace, host, with_maps);
    return list;
}
