/* What libpmix is told about a job: all that the PMIx standard requires of
 * PMIx_server_register_nspace(), for its session, itself, its programs, its hosts and its ranks. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "runtime/wireup/pmix/open_mpi.h"
#include "runtime/wireup/pmix/state.h"
#include "runtime/wireup/shared_topology.h"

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
static bool can_have_maps(const struct nspace *nspace)
{
    char name[HOST_NAME_SIZE];
    const struct hostnames *names = &nspace->plan->names;
    for (uint32_t host = 0; !nspace->job && host < names->count; host++)
        if (strcmp(hostnames_get(names, host, name), nspace->service->settings->host) == 0)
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
    for (const struct nspace *each = service->nspaces; each; each = each->hh.next) {
        for (uint32_t local = 0; each->job && local < each->job->rank_count; local++) {
            processes = memory_grow(processes, count, sizeof *processes);
            processes[count++] = library_process(each->name, each->job->ranks[local]);
        }
    }
    return (pmix_data_array_t){PMIX_PROC, count, processes};
}

/* libpmix adds the peers, their number and their leader from the maps. */
static struct info_list describe_host(const struct nspace *nspace, const char *name,
                                      uint32_t rank_count, bool own)
{
    struct info_list list = {0};
    info_add_number(&list, PMIX_NODEID, node_id_of(nspace->service, name));
    info_add_text(&list, PMIX_HOSTNAME, name);
    info_add_text(&list, PMIX_HOSTNAME_ALIASES, name);
    if (!own) {
        info_add_number(&list, PMIX_NODE_SIZE, rank_count);
        return list;
    }

    pmix_data_array_t processes = list_shell_ranks(nspace->service);
    info_add_number(&list, PMIX_NODE_SIZE, (uint32_t)processes.size);
    info_take_array(&list, PMIX_LOCAL_PROCS, processes);
    if (open_mpi_is_oversubscribed(nspace->job))
        info_add_flag(&list, PMIX_NODE_OVERSUBSCRIBED, true);
    return list;
}

static struct info_list describe_rank(const struct nspace *nspace, uint32_t rank, uint32_t local,
                                      uint32_t node_rank, uint32_t node_id)
{
    const struct plan *plan = nspace->plan;
    uint32_t app = rankmap_app(&plan->map, rank);

    struct info_list list = {0};
    info_add_rank(&list, PMIX_RANK, rank);
    info_add_rank(&list, PMIX_GLOBAL_RANK, nspace->first_global_rank + rank);
    info_add_rank(&list, PMIX_APP_RANK, rank - plan->apps[app].first_rank);
    info_add_number(&list, PMIX_APPNUM, app);
    info_add_short(&list, PMIX_LOCAL_RANK, local);
    info_add_short(&list, PMIX_NODE_RANK, node_rank);
    info_add_number(&list, PMIX_NODEID, node_id);
    info_add_number(&list, PMIX_REINCARNATION, nspace->job ? nspace->job->settings.restarts : 0);
    info_add_flag(&list, PMIX_SPAWNED, nspace->first_global_rank > 0);
    return list;
}

/* Should a folder not be made, the MPI library reports that when it needs it. */
static char *make_folder(char *path)
{
    (void)mkdir(path, S_IRWXU);
    return path;
}

static void describe_own_ranks(const struct nspace *nspace, struct info_list *ranks)
{
    const struct pmi_job *job = nspace->job;
    const struct lineage *lineage = &job->lineage;
    for (uint32_t local = 0; local < job->rank_count; local++) {
        info_take_text(&ranks[local], PMIX_PROCDIR,
                       make_folder(memory_format("%s/%s/%u", nspace->service->folder, job->name,
                                                 job->ranks[local])));
        if (lineage->parent[0])
            info_add_process(&ranks[local], PMIX_PARENT_ID,
                             library_process(lineage->parent, lineage->parent_rank));
    }
    locality_describe(job, ranks);
}

static void add_host(struct info_list *list, const struct nspace *nspace, uint32_t host,
                     bool with_maps)
{
    char name[HOST_NAME_SIZE];
    hostnames_get(&nspace->plan->names, host, name);
    uint32_t node_id = node_id_of(nspace->service, name);
    bool own = nspace->job && (int)host == channel_self(nspace->job->settings.channel);

    uint32_t count;
    uint32_t *numbers = rankmap_ranks(&nspace->plan->map, host, &count);
    info_take_list(list, PMIX_NODE_INFO_ARRAY, describe_host(nspace, name, count, own));

    struct info_list *ranks = memory_new(count, sizeof *ranks);
    for (uint32_t local = 0; local < count; local++) {
        uint32_t node_rank = local + (own ? nspace->first_node_rank : 0);
        ranks[local] = describe_rank(nspace, numbers[local], local, node_rank, node_id);
        if (!with_maps)
            info_add_text(&ranks[local], PMIX_HOSTNAME, name);
    }
    if (own)
        describe_own_ranks(nspace, ranks);

    for (uint32_t local = 0; local < count; local++)
        info_take_list(list, PMIX_PROC_DATA, ranks[local]);
    free(ranks);
    free(numbers);
}

/* ---- The job ---- */

static void describe_own_job(struct info_list *list, const struct nspace *nspace)
{
    const struct pmix_service *service = nspace->service;
    info_add_number(list, PMIX_SESSION_ID, 0);
    info_add_number(list, PMIX_UNIV_SIZE, nspace->plan->universe_size);
    info_add_text(list, PMIX_SERVER_NSPACE, service->settings->name);
    info_add_rank(list, PMIX_SERVER_RANK, service->settings->rank);
    info_take_text(list, PMIX_CREDENTIAL, open_mpi_fabric_id(nspace->job));

    info_add_text(list, PMIX_TMPDIR, service->folder);
    info_take_text(list, PMIX_NSDIR,
                   make_folder(memory_format("%s/%s", service->folder, nspace->name)));
    info_add_flag(list, PMIX_TDIR_RMCLEAN, true);

    const char *topology = shared_topology_xml(nspace->job);
    if (topology)
        info_add_text(list, PMIX_HWLOC_XML_V2, topology);
}

struct info_list job_info_make(const struct nspace *nspace)
{
    const struct plan *plan = nspace->plan;
    struct info_list list = {0};
    if (nspace->job)
        describe_own_job(&list, nspace);

    info_add_text(&list, PMIX_NSPACE, nspace->name);
    info_add_text(&list, PMIX_JOBID, nspace->name);
    info_add_number(&list, PMIX_JOB_SIZE, plan->map.size);
    info_add_number(&list, PMIX_MAX_PROCS, plan->universe_size);
    info_add_number(&list, PMIX_JOB_NUM_APPS, plan->app_count);
    info_add_number(&list, PMIX_NUM_NODES, plan->names.count);
    info_add_rank(&list, PMIX_NPROC_OFFSET, nspace->first_global_rank);

    bool with_maps = can_have_maps(nspace);
    info_take_text(&list, with_maps ? PMIX_NODE_MAP : PMIX_NODE_LIST,
                   list_host_names(&plan->names));
    if (with_maps)
        info_take_text(&list, PMIX_PROC_MAP, list_ranks(plan));

    for (uint32_t app = 0; app < plan->app_count; app++)
        info_take_list(&list, PMIX_APP_INFO_ARRAY, describe_app(plan, app));
    for (uint32_t host = 0; host < plan->names.count; host++)
        add_host(&list, nspace, host, with_maps);
    return list;
}
