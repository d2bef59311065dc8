/* Turns a rank's request to spawn into a plan for the manager, and its answer into the rank's. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "runtime/hosts/hostfile.h"
#include "runtime/util/number.h"
#include "runtime/wireup/root/state.h"
#include "runtime/wireup/spawn.h"

struct pending_spawn {
    struct wireup_spawn spawn;
    struct requester requester;
    struct family *family;
    uint32_t number;
    uint32_t first_global_rank;
};

static const struct app *caller_of(const struct plan *parent, const struct spawn_request *request)
{
    return &parent->apps[rankmap_app(&parent->map, request->rank)];
}

static char *resolve(const char *path, const struct app *caller)
{
    return path[0] == '/' ? memory_copy(path) : memory_format("%s/%s", caller->folder, path);
}

static void add_all(struct strv *list, const struct strv *more)
{
    for (size_t i = 0; i < more->count; i++)
        strv_add(list, more->items[i]);
}

/* What the request leaves open is as for the program that made it. */
static struct app make_app(const struct spawn_program *program, const struct app *parent)
{
    struct app app = {.folder = program->folder ? resolve(program->folder, parent)
                                                : memory_copy(parent->folder),
                      .path = memory_copy(program->path ? program->path : parent->path),
                      .forward_environment = parent->forward_environment,
                      .ranks = program->count};
    app.folder_given = parent->folder_given || strcmp(app.folder, parent->folder) != 0;
    add_all(&app.arguments, &program->arguments);
    add_all(&app.environment, &parent->environment);
    add_all(&app.environment, &program->environment);
    return app;
}

static struct plan *copy_without_apps(const struct plan *parent)
{
    size_t size;
    void *bytes = plan_encode(parent, &size);
    struct plan *plan = memory_check(plan_decode(bytes, size));
    free(bytes);

    struct plan *unwanted = memory_new(1, sizeof *unwanted);
    *unwanted = (struct plan){
        .names = plan->names, .map = plan->map, .apps = plan->apps, .app_count = plan->app_count};
    plan_free(unwanted);
    plan->names = (struct hostnames){0};
    plan->map = (struct rankmap){0};
    plan->apps = NULL;
    plan->app_count = 0;

    /* These speak of the parent's own ranks and hosts. */
    strv_clear(&plan->rank_cpus);
    strv_clear(&plan->host_bindings);
    plan->binding.gpus_per_rank = 0;
    return plan;
}

static struct plan *make_plan(const struct plan *parent, const struct spawn_request *request)
{
    const struct app *caller = caller_of(parent, request);
    struct plan *plan = copy_without_apps(parent);
    plan->apps = memory_new(request->program_count, sizeof *plan->apps);
    for (; plan->app_count < request->program_count; plan->app_count++)
        plan->apps[plan->app_count] = make_app(&request->programs[plan->app_count], caller);
    return plan;
}

static bool is_word(const char *word, const char *known)
{
    return word && strcasecmp(word, known) == 0;
}

/* False unless the mapping speaks only of hosts and slots. */
static bool read_mapping(struct wireup_spawn *spawn, const char *mapping)
{
    char *copy = memory_copy(mapping);
    char *rest = copy;
    uint32_t turn = 0;
    bool known = true;
    for (const char *word; known && (word = strsep(&rest, ":,"));) {
        if (is_word(word, "ppr")) {
            const char *count = strsep(&rest, ":");
            const char *object = strsep(&rest, ":,");
            known = (is_word(object, "node") || is_word(object, "n")) && number_parse(count, &turn);
        } else if (is_word(word, "node")) {
            turn = 1;
        } else {
            known = !word[0] || is_word(word, "slot") || is_word(word, "oversubscribe");
        }
    }

    free(copy);
    spawn->turn = known ? turn : 0;
    return known;
}

/* False unless it binds to a kind of object, or to none. */
static bool read_binding(struct plan *plan, const char *binding)
{
    struct binding_policy policy = {.report = plan->binding.report};
    const char *list;
    bool known = !policy_read_binding(&policy, binding, &list) && policy.listing == LISTING_NONE;
    if (known)
        plan->binding = policy;
    return known;
}

/* To MPI an info key is a hint, so one that cannot be followed does not fail the spawn. */
static void tell_ignored(const struct wireup_root *root, const char *key, const char *value)
{
    struct help_report *notice =
        help_report("spawn-key-ignored", HELP_ARGS("key", key, "value", value));
    root->settings.notice(root->settings.context, notice);
    help_report_free(notice);
}

/* The ranks in all, or 0 if the request cannot be a job. */
static uint32_t count_ranks(const struct spawn_request *request)
{
    uint64_t ranks = 0;
    for (uint32_t i = 0; i < request->program_count; i++) {
        const struct spawn_program *program = &request->programs[i];
        if (program->count == 0 || program->arguments.count == 0)
            return 0;
        ranks += program->count;
    }
    return ranks <= RANKS_MAX ? (uint32_t)ranks : 0;
}

static bool check_counts(const struct wireup_root *root, const struct spawn_request *request,
                         struct help_report **error)
{
    if (count_ranks(request) > 0)
        return true;

    *error = help_report("spawn-invalid", HELP_ARGS("rank", HELP_NUMBER(request->rank), "host",
                                                    ROOT_HOST_OF(root, request->rank), "limit",
                                                    HELP_NUMBER(RANKS_MAX)));
    return false;
}

/* The file's hosts as -H takes them, for free(). NULL with a report. */
static char *read_host_file(const char *file, struct help_report **error)
{
    struct hostlist hosts = {0};
    char *list = NULL;
    if (hostfile_read(&(struct host_reader){.list = &hosts, .error = error, .source = file})) {
        FILE *stream = memory_check(open_memstream(&list, &(size_t){0}));
        for (uint32_t i = 0; i < hosts.count; i++)
            fprintf(stream, "%s%s slots=%u", i > 0 ? "," : "", hosts.hosts[i].name,
                    hosts.hosts[i].slots);
        memory_close(stream);
    }
    hostlist_clear(&hosts);
    return list;
}

static bool list_hosts(const struct wireup_root *root, const struct spawn_request *request,
                       struct strv *lists, struct help_report **error)
{
    for (uint32_t i = 0; i < request->program_count; i++) {
        const struct spawn_program *program = &request->programs[i];
        if (program->hosts || !program->host_file) {
            strv_add(lists, program->hosts ? program->hosts : "");
            continue;
        }

        char *file = resolve(program->host_file, caller_of(root->settings.plan, request));
        char *list = read_host_file(file, error);
        free(file);
        if (!list)
            return false;
        strv_take(lists, list);
    }
    return true;
}

static void write_lineage(struct pending_spawn *pending, const struct spawn_request *request)
{
    struct lineage lineage = {.number = pending->number,
                              .parent_rank = request->rank,
                              .first_global_rank = pending->first_global_rank,
                              .puts = request->puts,
                              .parent_waits = request->parent_waits};
    memcpy(lineage.family, pending->family->name, JOB_NAME_SIZE);
    memcpy(lineage.parent, pending->requester.job, JOB_NAME_SIZE);

    struct fields fields = lineage_encode(&lineage);
    pending->spawn.lineage = fields.data;
    pending->spawn.lineage_size = fields.size;
}

static void ask_manager(struct wireup_root *root, const struct requester *requester,
                        const struct spawn_request *request)
{
    struct pending_spawn *pending = memory_new(1, sizeof *pending);
    *pending = (struct pending_spawn){.spawn.rank = request->rank,
                                      .requester = *requester,
                                      .family = root->family,
                                      .number = ++root->family->spawns,
                                      .first_global_rank = root->family->ranks};
    root->family->references++;

    struct help_report *error = NULL;
    if (!check_counts(root, request, &error) ||
        !list_hosts(root, request, &pending->spawn.hosts, &error)) {
        wireup_spawn_failed(&pending->spawn, error);
        help_report_free(error);
        return;
    }

    root->family->ranks += count_ranks(request);
    write_lineage(pending, request);
    pending->spawn.plan = make_plan(root->settings.plan, request);
    if (request->mapping && !read_mapping(&pending->spawn, request->mapping))
        tell_ignored(root, "map_by", request->mapping);
    if (request->binding && !read_binding(pending->spawn.plan, request->binding))
        tell_ignored(root, "bind_to", request->binding);
    root->settings.spawn(root->settings.context, &pending->spawn);
}

bool children_on_spawn(void *context, const struct message *message)
{
    struct wireup_root *root = context;
    struct requester requester;
    struct spawn_request request;
    bool valid = spawn_request_decode(&request, message->data, message->size) &&
                 request.rank < root->settings.plan->map.size &&
                 requester_read(&requester, root, message);
    if (valid)
        ask_manager(root, &requester, &request);
    spawn_request_clear(&request);
    return valid;
}

void children_adopt(const struct wireup_spawn *spawn, struct wireup_root *child)
{
    const struct pending_spawn *pending = (const struct pending_spawn *)spawn;
    job_name_of_child(child->name, pending->family->name, pending->number);
    child->first_global_rank = pending->first_global_rank;
    child->family = pending->family;
    child->family->references++;
}

static void answer(struct pending_spawn *pending, const struct rpc_response *response)
{
    requester_respond(&pending->requester, response);
    family_release(pending->requester.instance, pending->family);
    plan_free(pending->spawn.plan);
    strv_clear(&pending->spawn.hosts);
    free(pending->spawn.lineage);
    free(pending);
}

void wireup_spawn_started(struct wireup_spawn *spawn, const struct wireup_root *child)
{
    answer((struct pending_spawn *)spawn,
           &(struct rpc_response){true, child->name, strlen(child->name) + 1});
}

void wireup_spawn_failed(struct wireup_spawn *spawn, const struct help_report *report)
{
    struct pending_spawn *pending = (struct pending_spawn *)spawn;
    const struct requester *requester = &pending->requester;
    const struct wireup_root *parent = instance_find(requester->instance, requester->job);
    if (parent && report)
        parent->settings.notice(parent->settings.context, report);
    answer(pending, &(struct rpc_response){.ok = false});
}
