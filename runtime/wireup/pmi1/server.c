#include "runtime/wireup/pmi1/server.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <sodium.h>

#include "runtime/util/memory.h"
#include "runtime/util/status.h"
#include "runtime/wireup/names.h"
#include "runtime/wireup/pmi1/barriers.h"
#include "runtime/wireup/pmi1/mapping.h"
#include "runtime/wireup/pmi1/request.h"
#include "runtime/wireup/pmi1/spawn_reader.h"
#include "runtime/wireup/pmi1/store.h"

#define KVSNAME_MAX 256
#define KEY_MAX 64
#define VALUE_MAX 16384 /* MPICH 5 cuts its addresses into pieces of this size, a get each */
#define REPLY_MAX (VALUE_MAX + 128)
#define EXCERPT_MAX 60

#define MAPPING_KEY "PMI_process_mapping"
#define TOPOLOGY_KEY "PMI_hwloc_xmlfile"
#define RANK_KEY "oob-key"

/* Flux's client insists on subversion 1, MPICH 5 needs 2 for its sessions, and both ask for 1. Flux
 * reads the first field of that name after any blank. MPICH parts fields at spaces only, so it
 * takes the tab and what follows for the value of "also". */
#define SUBVERSIONS "also=\tpmi_subversion=1 pmi_subversion=2"

struct pmi1_client {
    struct pmi1_server *server;
    uint32_t rank;
    pmi1_reply *reply;
    void *context;
    bool busy;
    bool knows_appnum;
    const char *names_reply; /* the command that answers a pending call to the name service */

    struct spawn_reader spawn;
};

struct pmi1_server {
    struct pmi_job *job;
    const struct rankmap *map;
    struct store *store;
    struct pmi1_client *clients; /* by local rank */
    uint32_t client_count;
    struct barriers *barriers;
    char rank_key[2 * WIREUP_KEY_SIZE + 1];
    char mapping[MAPPING_SIZE];
    bool mapping_made;
    pmi1_topology_writer *write_topology; /* or NULL */
    char *topology_file;
};

static struct pmi1_client *client_of(const struct pmi1_server *server, uint32_t rank)
{
    return &server->clients[rankmap_local_rank(server->map, rank)];
}

/* Returns true, for the request that it answers was valid. */
__attribute__((format(printf, 2, 3))) static bool reply(struct pmi1_client *client,
                                                        const char *format, ...)
{
    char line[REPLY_MAX];
    va_list arguments;
    va_start(arguments, format);
    size_t length = (size_t)vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);

    if (length >= sizeof line)
        length = sizeof line - 1;
    line[length] = '\n';
    client->reply(client->context, line, length + 1);
    return true;
}

/* ---- About the job ---- */

static bool serve_init(struct pmi1_client *client, const struct pmi1_request *request)
{
    long version;
    if (!pmi1_request_number(request, "pmi_version", &version))
        return false;

    if (version == 1)
        pmi_job_rank_reached(client->server->job, client->rank, RANK_INITIALIZED);
    return reply(client, "cmd=response_to_init pmi_version=1 " SUBVERSIONS " rc=%d",
                 version == 1 ? 0 : -1);
}

static bool serve_maxes(struct pmi1_client *client, const struct pmi1_request *request)
{
    (void)request;
    return reply(client, "cmd=maxes kvsname_max=%d keylen_max=%d vallen_max=%d rc=0", KVSNAME_MAX,
                 KEY_MAX, VALUE_MAX);
}

static bool serve_appnum(struct pmi1_client *client, const struct pmi1_request *request)
{
    (void)request;
    client->knows_appnum = true;
    return reply(client, "cmd=appnum appnum=%u rc=0",
                 rankmap_app(client->server->map, client->rank));
}

static bool serve_kvsname(struct pmi1_client *client, const struct pmi1_request *request)
{
    (void)request;
    return reply(client, "cmd=my_kvsname kvsname=%s rc=0", client->server->job->name);
}

static bool serve_universe(struct pmi1_client *client, const struct pmi1_request *request)
{
    (void)request;
    return reply(client, "cmd=universe_size size=%u rc=0",
                 client->server->job->settings.plan->universe_size);
}

static bool serve_finalize(struct pmi1_client *client, const struct pmi1_request *request)
{
    (void)request;
    pmi_job_rank_reached(client->server->job, client->rank, RANK_FINALIZED);
    return reply(client, "cmd=finalize_ack rc=0");
}

/* MPI libraries have printed the message themselves. */
static bool serve_abort(struct pmi1_client *client, const struct pmi1_request *request)
{
    long code = STATUS_FAILED;
    pmi1_request_number(request, "exitcode", &code);
    pmi_job_abort(client->server->job, client->rank, code);
    return true;
}

/* ---- Keys and values ---- */

static bool is_our_space(const struct pmi1_client *client, const struct pmi1_request *request)
{
    const char *space = pmi1_request_text(request, "kvsname");
    return !space || strcmp(space, client->server->job->name) == 0;
}

static bool serve_put(struct pmi1_client *client, const struct pmi1_request *request)
{
    const char *key = pmi1_request_text(request, "key");
    const char *value = pmi1_request_text(request, "value");
    if (!key || !value)
        return false;

    const char *fault = NULL;
    if (!is_our_space(client, request))
        fault = "unknown_kvsname";
    else if (strlen(key) > KEY_MAX)
        fault = "key_too_long";
    else if (strlen(value) > VALUE_MAX)
        fault = "value_too_long";
    else if (strcmp(key, MAPPING_KEY) == 0 || strcmp(key, RANK_KEY) == 0 ||
             strcmp(key, TOPOLOGY_KEY) == 0)
        fault = "key_is_reserved";
    else if (!store_put(client->server->store, key, value))
        fault = "too_much_data_before_a_barrier";

    return fault ? reply(client, "cmd=put_result rc=-1 msg=%s", fault)
                 : reply(client, "cmd=put_result rc=0");
}

static const char *look_up(const struct pmi1_client *client, const char *key)
{
    struct pmi1_server *server = client->server;
    if (strcmp(key, RANK_KEY) == 0)
        return server->rank_key;
    if (strcmp(key, TOPOLOGY_KEY) == 0) {
        if (!server->topology_file && server->write_topology)
            server->topology_file = server->write_topology(server->job);
        return server->topology_file;
    }
    if (strcmp(key, MAPPING_KEY) != 0)
        return store_get(server->store, key);

    if (!server->mapping_made && !mapping_describe(server->map, server->mapping))
        server->mapping[0] = '\0';
    server->mapping_made = true;

    /* By RFC 13, a mapping that does not fit is an empty value. MPICH aborts on that, and compares
     * host names if there is no such key. It can be told by asking for its program's number first.
     */
    return server->mapping[0] || !client->knows_appnum ? server->mapping : NULL;
}

static bool serve_get(struct pmi1_client *client, const struct pmi1_request *request)
{
    const char *key = pmi1_request_text(request, "key");
    if (!key)
        return false;
    if (!is_our_space(client, request))
        return reply(client, "cmd=get_result rc=-1 msg=unknown_kvsname");

    /* With the mapping in hand, MPICH 5 waits for its neighbours in shared memory. */
    if (strcmp(key, MAPPING_KEY) == 0)
        pmi_job_rank_needs_all(client->server->job, client->rank);

    const char *value = look_up(client, key);
    return value ? reply(client, "cmd=get_result rc=0 value=%s", value)
                 : reply(client, "cmd=get_result rc=-1 msg=not_found");
}

/* ---- Barriers ---- */

static void on_passed(void *context, uint32_t rank, const long *tag)
{
    struct pmi1_client *client = client_of(context, rank);
    if (tag) {
        reply(client, "cmd=barrier_out tag=%ld rc=0", *tag);
    } else {
        client->busy = false;
        reply(client, "cmd=barrier_out rc=0");
    }
}

static void enter_barrier(struct pmi1_client *client, const struct rankset *ranks, const long *tag)
{
    client->busy = !tag;

    /* A plain barrier holds back the next request, so only a rank that has ended repeats one. */
    if (!barriers_enter(client->server->barriers, client->rank, ranks, tag) && tag)
        reply(client, "cmd=barrier_out tag=%ld rc=-1 msg=tag_is_in_use", *tag);
}

/* A group is "WORLD", "NODE" or a list of ranks, then a colon and a tag. */
static bool read_group(const struct pmi1_server *server, const char *group, struct rankset *ranks,
                       long *tag)
{
    const struct pmi_job *job = server->job;
    const char *colon = strchr(group, ':');
    if (!colon || !pmi1_parse_number(colon + 1, tag))
        return false;

    if (strncmp(group, "WORLD:", strlen("WORLD:")) == 0) {
        rankset_add(ranks, 0, server->map->size);
    } else if (strncmp(group, "NODE:", strlen("NODE:")) == 0) {
        for (uint32_t local = 0; local < job->rank_count; local++)
            rankset_add(ranks, job->ranks[local], 1);
    } else {
        return pmi1_parse_ranks(ranks, group, (size_t)(colon - group), server->map->size);
    }
    return true;
}

static bool serve_barrier(struct pmi1_client *client, const struct pmi1_request *request)
{
    const char *group = pmi1_request_text(request, "group");
    struct rankset ranks = {0};
    long tag;

    bool valid = read_group(client->server, group ? group : "WORLD:0", &ranks, &tag) &&
                 rankset_holds(&ranks, client->rank);
    if (valid)
        enter_barrier(client, &ranks, group ? &tag : NULL);
    rankset_clear(&ranks);
    return valid;
}

/* ---- Published names ---- */

static void on_name_answered(void *context, const struct rpc_response *response)
{
    struct pmi1_client *client = context;
    if (!response)
        return;

    size_t size;
    const char *port = fields_get_bytes(
        &(struct field_reader){.next = response->data, .left = response->size}, &size);
    client->busy = false;
    if (!response->ok)
        reply(client, "cmd=%s rc=-1 msg=%s", client->names_reply,
              strcmp(client->names_reply, "publish_result") == 0 ? "name_is_taken" : "not_found");
    else if (port)
        reply(client, "cmd=%s rc=0 info=ok port=%.*s", client->names_reply, (int)size, port);
    else
        reply(client, "cmd=%s rc=0 info=ok", client->names_reply);
}

static bool ask_names(struct pmi1_client *client, const struct pmi1_request *request,
                      enum names_action action, const char *reply_command, const char *port)
{
    const char *service = pmi1_request_text(request, "service");
    if (!service || !port)
        return false;
    if (strlen(port) > VALUE_MAX)
        return reply(client, "cmd=%s rc=-1 msg=port_too_long", reply_command);

    struct names_request names = {.action = action, .rank = client->rank};
    names_add(&names, NAMES_OF_PMI1, service, port, strlen(port));
    client->busy = true;
    client->names_reply = reply_command;
    names_ask(client->server->job->rpc, &names, on_name_answered, client);
    return true;
}

static bool serve_publish(struct pmi1_client *client, const struct pmi1_request *request)
{
    return ask_names(client, request, NAMES_PUBLISH, "publish_result",
                     pmi1_request_text(request, "port"));
}

static bool serve_unpublish(struct pmi1_client *client, const struct pmi1_request *request)
{
    return ask_names(client, request, NAMES_UNPUBLISH, "unpublish_result", "");
}

static bool serve_lookup(struct pmi1_client *client, const struct pmi1_request *request)
{
    return ask_names(client, request, NAMES_LOOKUP, "lookup_result", "");
}

/* ---- Spawning ---- */

static void on_spawned(void *context, const struct rpc_response *response)
{
    struct pmi1_client *client = context;
    if (!response)
        return;

    client->busy = false;
    client->server->job->has_relatives |= response->ok;
    reply(client, "cmd=spawn_result %s", response->ok ? "rc=0" : "rc=-1 msg=cannot_start");
}

static bool serve_spawn_line(struct pmi1_client *client, const char *line, size_t length)
{
    enum spawn_reading reading = spawn_reader_take(&client->spawn, line, length);
    if (reading == SPAWN_MALFORMED)
        pmi1_client_reject(client, line, length);

    if (reading == SPAWN_COMPLETE) {
        client->busy = true;
        client->spawn.request.rank = client->rank;
        spawn_request_send(&client->spawn.request, client->server->job->rpc, on_spawned, client);
        spawn_request_clear(&client->spawn.request);
        client->spawn = (struct spawn_reader){0};
    }
    return reading != SPAWN_MALFORMED;
}

/* ---- Lines ---- */

static const struct {
    const char *name;
    bool (*serve)(struct pmi1_client *client, const struct pmi1_request *request);
} commands[] = {
    {"get", serve_get},
    {"put", serve_put},
    {"barrier_in", serve_barrier},
    {"init", serve_init},
    {"get_maxes", serve_maxes},
    {"get_appnum", serve_appnum},
    {"get_my_kvsname", serve_kvsname},
    {"get_universe_size", serve_universe},
    {"finalize", serve_finalize},
    {"abort", serve_abort},
    {"publish_name", serve_publish},
    {"unpublish_name", serve_unpublish},
    {"lookup_name", serve_lookup},
};

static bool serve_request(struct pmi1_client *client, const struct pmi1_request *request)
{
    const char *command = pmi1_request_text(request, "cmd");
    for (size_t i = 0; command && i < sizeof commands / sizeof *commands; i++)
        if (strcmp(command, commands[i].name) == 0)
            return commands[i].serve(client, request);
    return false;
}

bool pmi1_client_serve(struct pmi1_client *client, char *line, size_t length)
{
    if (spawn_reader_wants(&client->spawn, line))
        return serve_spawn_line(client, line, length);

    /* Parsing cuts the line up. */
    char excerpt[EXCERPT_MAX];
    size_t excerpt_size = length < sizeof excerpt ? length : sizeof excerpt;
    memcpy(excerpt, line, excerpt_size);

    struct pmi1_request request;
    if (pmi1_request_parse(&request, line, length) && serve_request(client, &request))
        return true;

    pmi1_client_reject(client, excerpt, excerpt_size);
    return false;
}

void pmi1_client_reject(struct pmi1_client *client, const char *bytes, size_t size)
{
    struct pmi_job *job = client->server->job;
    char *excerpt = memory_check(help_escape(bytes, size < EXCERPT_MAX ? size : EXCERPT_MAX));
    pmi_job_fail(
        job, STATUS_FAILED,
        help_report("pmi-garbled",
                    HELP_ARGS("rank", HELP_NUMBER(client->rank), "host", pmi_job_host(job),
                              "program", pmi_job_app(job, client->rank)->arguments.items[0],
                              "excerpt", excerpt)));
    free(excerpt);
}

bool pmi1_client_is_busy(const struct pmi1_client *client)
{
    return client->busy;
}

struct pmi1_client *pmi1_client_open(struct pmi1_server *server, uint32_t rank, pmi1_reply *send,
                                     void *context)
{
    struct pmi1_client *client = client_of(server, rank);
    *client =
        (struct pmi1_client){.server = server, .rank = rank, .reply = send, .context = context};
    return client;
}

struct pmi1_server *pmi1_server_new(struct pmi_job *job, pmi1_topology_writer *write_topology)
{
    struct pmi1_server *server = memory_new(1, sizeof *server);
    server->job = job;
    server->write_topology = write_topology;
    server->map = &job->settings.plan->map;
    server->store = store_new();
    server->barriers = barriers_new(job, server->store, on_passed, server);
    server->clients = memory_new(job->rank_count, sizeof *server->clients);
    server->client_count = job->rank_count;

    const struct strv *puts = &job->lineage.puts;
    for (size_t i = 0; i + 1 < puts->count; i += 2)
        store_put(server->store, puts->items[i], puts->items[i + 1]);
    store_forget_news(server->store);

    sodium_bin2hex(server->rank_key, sizeof server->rank_key, job->settings.rank_key,
                   WIREUP_KEY_SIZE);
    return server;
}

bool pmi1_server_has_mpich(const struct pmi1_server *server)
{
    for (uint32_t local = 0; local < server->client_count; local++)
        if (server->clients[local].knows_appnum &&
            server->job->states[local].progress == RANK_CONNECTED)
            return true;
    return false;
}

void pmi1_server_review(struct pmi1_server *server)
{
    barriers_review(server->barriers);
}

void pmi1_server_free(struct pmi1_server *server)
{
    for (uint32_t local = 0; local < server->client_count; local++)
        spawn_request_clear(&server->clients[local].spawn.request);
    barriers_free(server->barriers);
    store_free(server->store);
    free(server->topology_file);
    free(server->clients);
    sodium_memzero(server, sizeof *server);
    free(server);
}
