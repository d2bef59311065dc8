/* What a shell can ask about any job of the instance. */
#include <stdlib.h>

#include <utlist.h>

#include "runtime/util/fields.h"
#include "runtime/wireup/root/state.h"

struct process_query {
    json_int_t number;
    struct requester requester;
    struct process_query *prev, *next;
};

static const struct rpc_response refusal = {.ok = false};

static void respond_with(const struct requester *requester, struct fields *fields)
{
    requester_respond(requester, &(struct rpc_response){true, fields->data, fields->size});
    free(fields->data);
}

/* False if the request is malformed. One about a job that is not there is refused, and gives NULL.
 */
static bool read_request(const struct wireup_root *root, const struct message *message,
                         struct requester *requester, struct wireup_root **subject)
{
    const char *name;
    if (!requester_read(requester, root, message) ||
        json_unpack(message->head, "{ss}", "job", &name) != 0)
        return false;

    *subject = instance_find(root->instance, name);
    if (!*subject)
        requester_respond(requester, &refusal);
    return true;
}

bool queries_on_describe(void *context, const struct message *message)
{
    struct requester requester;
    struct wireup_root *subject = NULL;
    bool valid = read_request(context, message, &requester, &subject);
    if (!subject)
        return valid;

    struct plan outline = *subject->settings.plan;
    outline.forwarded = (struct strv){0};
    outline.environment = (struct strv){0};
    size_t size;
    void *plan = plan_encode(&outline, &size);

    struct fields fields = {0};
    fields_put_number(&fields, subject->first_global_rank);
    fields_append(&fields, plan, size);
    free(plan);
    respond_with(&requester, &fields);
    return true;
}

bool queries_on_list_jobs(void *context, const struct message *message)
{
    const struct wireup_root *root = context;
    struct requester requester;
    if (!requester_read(&requester, root, message))
        return false;

    struct fields names = {0};
    for (const struct wireup_root *job = root->instance->jobs; job; job = job->hh.next)
        fields_put_text(&names, job->name);
    respond_with(&requester, &names);
    return true;
}

/* ---- The process table ---- */

bool queries_on_list_processes(void *context, const struct message *message)
{
    struct requester requester;
    struct wireup_root *subject = NULL;
    bool valid = read_request(context, message, &requester, &subject);
    if (!subject)
        return valid;

    struct process_query *query = memory_new(1, sizeof *query);
    *query =
        (struct process_query){.number = ++subject->process_query_count, .requester = requester};
    DL_APPEND(subject->process_queries, query);

    json_t *head = memory_check(json_pack("{sI}", "number", query->number));
    channel_send(
        subject->settings.channel, CHANNEL_ALL,
        &(struct message){.kind = WIREUP_ASK_PROCESSES, .lane = LANE_WIREUP, .head = head});
    return true;
}

static void end_query(struct wireup_root *root, struct process_query *query,
                      const struct rpc_response *response)
{
    DL_DELETE(root->process_queries, query);
    requester_respond(&query->requester, response);
    free(query);
}

bool queries_on_processes(void *context, const struct message *message)
{
    struct wireup_root *root = context;
    json_int_t number = json_integer_value(json_object_get(message->head, "number"));
    struct process_query *query;
    DL_SEARCH_SCALAR(root->process_queries, query, number, number);
    if (query)
        end_query(root, query, &(struct rpc_response){true, message->data, message->size});
    return true;
}

void queries_forget_job(struct wireup_root *root)
{
    struct process_query *query;
    struct process_query *next;
    DL_FOREACH_SAFE (root->process_queries, query, next)
        end_query(root, query, &refusal);
}

/* ---- Passing a get on to the rank's host ---- */

static void on_got(void *context, const struct rpc_response *response)
{
    struct requester *requester = context;
    requester_respond(requester, response ? response : &refusal);
    free(requester);
}

bool queries_on_get(void *context, const struct message *message)
{
    struct requester requester;
    struct wireup_root *subject = NULL;
    bool valid = read_request(context, message, &requester, &subject);
    if (!subject)
        return valid;

    const struct rankmap *map = &subject->settings.plan->map;
    json_int_t rank = json_integer_value(json_object_get(message->head, "rank"));
    if (rank < 0 || rank >= map->size)
        return false;

    struct requester *kept = memory_new(1, sizeof *kept);
    *kept = requester;
    rpc_call(subject->rpc, (int)rankmap_host(map, (uint32_t)rank),
             &(struct message){.kind = WIREUP_GET, .head = memory_check(json_copy(message->head))},
             on_got, kept);
    return true;
}
