#include "runtime/wireup/pmix/facts.h"

#include <stdio.h>
#include <stdlib.h>

#include "runtime/util/memory.h"

struct facts {
    const struct library *library;
    void *list;
};

static struct facts begin(const struct library *library)
{
    return (struct facts){library, memory_check(library->Info_list_start())};
}

/* The value is copied. With the types used here, only memory can run out. */
static void add(struct facts facts, const char *key, const void *value, pmix_data_type_t type)
{
    if (facts.library->Info_list_add(facts.list, key, value, type) != PMIX_SUCCESS)
        memory_exhausted();
}

static void add_count(struct facts facts, const char *key, uint32_t count)
{
    add(facts, key, &count, PMIX_UINT32);
}

static void add_rank(struct facts facts, const char *key, pmix_rank_t rank)
{
    add(facts, key, &rank, PMIX_PROC_RANK);
}

static void take_text(struct facts facts, const char *key, char *text)
{
    add(facts, key, text, PMIX_STRING);
    free(text);
}

static pmix_data_array_t finish(struct facts facts)
{
    pmix_data_array_t array = {0};
    if (facts.library->Info_list_convert(facts.list, &array) != PMIX_SUCCESS)
        memory_exhausted();
    facts.library->Info_list_release(facts.list);
    return array;
}

static void take_facts(struct facts facts, const char *key, struct facts inner)
{
    pmix_data_array_t array = finish(inner);
    add(facts, key, &array, PMIX_DATA_ARRAY);
    facts.library->Data_array_destruct(&array);
}

pmix_data_array_t facts_of_server(const struct library *library, const struct service *service,
                                  const char *folder)
{
    uint32_t host = (uint32_t)channel_self(service->settings.channel);
    struct facts facts = begin(library);
    take_text(facts, PMIX_SERVER_NSPACE, library_server_name(service));
    add_rank(facts, PMIX_SERVER_RANK, host);
    add_count(facts, PMIX_NODEID, host);
    add(facts, PMIX_HOSTNAME, service_host(service), PMIX_STRING);
    add(facts, PMIX_SERVER_TMPDIR, folder, PMIX_STRING);
    add(facts, PMIX_SYSTEM_TMPDIR, folder, PMIX_STRING);
    return finish(facts);
}

/* ---- The maps, as plain lists. PMIx_generate_regex() may put the hosts in another order. ---- */

struct text {
    FILE *stream;
    char *bytes;
    size_t size;
};

static void open_text(struct text *text)
{
    text->stream = memory_check(open_memstream(&text->bytes, &text->size));
}

static char *close_text(struct text *text)
{
    memory_close(text->stream);
    return text->bytes;
}

static char *list_host_names(const struct hostnames *names)
{
    char name[HOST_NAME_SIZE];
    struct text text;
    open_text(&text);
    for (uint32_t host = 0; host < names->count; host++)
        fprintf(text.stream, "%s%s", host > 0 ? "," : "", hostnames_get(names, host, name));
    return close_text(&text);
}

/* "0,1;2,3" for two hosts from `first` on. */
static char *list_ranks(const struct rankmap *map, uint32_t first, uint32_t hosts)
{
    struct text text;
    open_text(&text);
    for (uint32_t host = first; host < first + hosts; host++) {
        uint32_t count;
        uint32_t *ranks = rankmap_ranks(map, host, &count);
        fprintf(text.stream, "%s%u", host > first ? ";" : "", ranks[0]);
        for (uint32_t local = 1; local < count; local++)
            fprintf(text.stream, ",%u", ranks[local]);
        free(ranks);
    }
    return close_text(&text);
}

/* ---- The job ---- */

static struct facts describe_app(const struct library *library, const struct plan *plan,
                                 uint32_t number)
{
    const struct app *app = &plan->apps[number];
    struct facts facts = begin(library);
    add_count(facts, PMIX_APPNUM, number);
    add_count(facts, PMIX_APP_SIZE, app->ranks);
    add_rank(facts, PMIX_APPLDR, app->first_rank);
    add(facts, PMIX_WDIR, app->folder, PMIX_STRING);

    struct text command;
    open_text(&command);
    for (size_t i = 0; i < app->arguments.count; i++)
        fprintf(command.stream, "%s%s", i > 0 ? " " : "", app->arguments.items[i]);
    take_text(facts, PMIX_APP_ARGV, close_text(&command));
    return facts;
}

static struct facts describe_rank(const struct library *library, const struct service *service,
                                  uint32_t local)
{
    const struct plan *plan = service->settings.plan;
    uint32_t rank = service->ranks[local];
    uint32_t app = rankmap_app(&plan->map, rank);
    uint16_t short_local = (uint16_t)local;

    struct facts facts = begin(library);
    add_rank(facts, PMIX_RANK, rank);
    add_rank(facts, PMIX_GLOBAL_RANK, rank);
    add_rank(facts, PMIX_APP_RANK, rank - plan->apps[app].first_rank);
    add_count(facts, PMIX_APPNUM, app);
    add(facts, PMIX_LOCAL_RANK, &short_local, PMIX_UINT16);
    add(facts, PMIX_NODE_RANK, &short_local, PMIX_UINT16);
    add_count(facts, PMIX_NODEID, (uint32_t)channel_self(service->settings.channel));
    add(facts, PMIX_HOSTNAME, service_host(service), PMIX_STRING);
    return facts;
}

pmix_data_array_t facts_of_job(const struct library *library, const struct service *service,
                               const char *folder)
{
    const struct plan *plan = service->settings.plan;
    uint32_t host = (uint32_t)channel_self(service->settings.channel);

    struct facts facts = begin(library);
    add(facts, PMIX_JOBID, service->name, PMIX_STRING);
    add_count(facts, PMIX_JOB_SIZE, plan->map.size);
    add_count(facts, PMIX_UNIV_SIZE, plan->map.size);
    add_count(facts, PMIX_MAX_PROCS, plan->map.size);
    add_count(facts, PMIX_JOB_NUM_APPS, plan->app_count);
    add_count(facts, PMIX_NUM_NODES, plan->names.count);
    take_text(facts, PMIX_NODE_MAP, list_host_names(&plan->names));
    take_text(facts, PMIX_PROC_MAP, list_ranks(&plan->map, 0, plan->names.count));

    add_count(facts, PMIX_LOCAL_SIZE, service->rank_count);
    add_count(facts, PMIX_NODE_SIZE, service->rank_count);
    add_rank(facts, PMIX_LOCALLDR, service->ranks[0]);
    take_text(facts, PMIX_LOCAL_PEERS, list_ranks(&plan->map, host, 1));

    add(facts, PMIX_TMPDIR, folder, PMIX_STRING);
    take_text(facts, PMIX_NSDIR, memory_format("%s/%s", folder, service->name));
    add(facts, PMIX_TDIR_RMCLEAN, &(bool){true}, PMIX_BOOL);

    for (uint32_t app = 0; app < plan->app_count; app++)
        take_facts(facts, PMIX_APP_INFO_ARRAY, describe_app(library, plan, app));
    for (uint32_t local = 0; local < service->rank_count; local++)
        take_facts(facts, PMIX_PROC_DATA, describe_rank(library, service, local));
    return finish(facts);
}
