/* The upcalls of the name service. */
#include <stdlib.h>
#include <string.h>

#include "runtime/wireup/names.h"
#include "runtime/wireup/pmix/state.h"

#define DIRECTIVE_PREFIX "pmix."

struct request {
    struct upcall upcall;
    pmix_proc_t process;
    struct names_request names;
    size_t count;

    /* One of these two is set. */
    pmix_op_cbfunc_t done;
    pmix_lookup_cbfunc_t looked_up;
    void *token;

    uint32_t timeout_s; /* 0 for none */
    ev_timer deadline;
    bool timed_out;
    struct channel *channel;
    json_int_t call;
};

static void free_request(void *context)
{
    struct request *request = context;
    free(request->names.names.data);
    free(request);
}

/* ---- On the loop ---- */

/* Each value is a pmix_pdata_t, as libpmix packs it. */
static void finish_lookup(const struct request *request, const struct rpc_response *response)
{
    struct field_reader reader = {.next = response->data, .left = response->size};
    pmix_pdata_t *found = memory_new(request->count, sizeof *found);
    size_t count = 0;
    while (reader.left > 0 && count < request->count) {
        size_t size;
        const void *bytes = fields_get_bytes(&reader, &size);
        pmix_data_buffer_t buffer = library_buffer(bytes ? bytes : "", size);
        count += libpmix.Data_unpack(NULL, &buffer, &found[count], &(int32_t){1}, PMIX_PDATA) ==
                 PMIX_SUCCESS;
    }

    pmix_status_t status = count < request->count ? PMIX_ERR_PARTIAL_SUCCESS : PMIX_SUCCESS;
    if (count == 0)
        status = request->timed_out ? PMIX_ERR_TIMEOUT : PMIX_ERR_NOT_FOUND;
    request->looked_up(status, found, count, request->token);

    for (size_t i = 0; i < count; i++)
        libpmix.Value_destruct(&found[i].value);
    free(found);
}

static void on_answered(void *context, const struct rpc_response *response)
{
    struct request *request = context;
    ev_timer_stop(request->upcall.service->settings->loop, &request->deadline);

    pmix_status_t refusal =
        request->names.action == NAMES_UNPUBLISH ? PMIX_ERR_NOT_FOUND : PMIX_ERR_DUPLICATE_KEY;
    if (response && request->looked_up)
        finish_lookup(request, response);
    else if (response)
        request->done(response->ok ? PMIX_SUCCESS : refusal, request->token);
    free_request(request);
}

/* The answer is still awaited, as one that is under way may hold a name that was read once. */
static void on_deadline(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    struct request *request = timer->data;
    request->timed_out = true;
    names_give_up(request->channel, request->call);
}

static void run(struct upcall *upcall)
{
    struct request *request = (struct request *)upcall;
    const struct pmi_job *job = nspaces_job_of(upcall->service, &request->process);
    if (!job) {
        free_request(request);
        return;
    }

    ev_timer_init(&request->deadline, on_deadline, request->timeout_s, 0);
    request->deadline.data = request;
    if (request->timeout_s > 0)
        ev_timer_start(upcall->service->settings->loop, &request->deadline);
    request->channel = job->settings.channel;
    request->call = names_ask(job->rpc, &request->names, on_answered, request);
}

/* ---- On libpmix's thread ---- */

static struct request *new_request(enum names_action action, const pmix_proc_t *process,
                                   char **keys, void *token)
{
    struct request *request = memory_new(1, sizeof *request);
    *request = (struct request){.upcall = {.run = run, .discard = free_request},
                                .process = *process,
                                .names = {.action = action, .rank = process->rank},
                                .token = token};
    for (; keys && keys[request->count]; request->count++)
        names_add(&request->names, NAMES_OF_PMIX, keys[request->count], NULL, 0);
    return request;
}

static pmix_status_t add_pair(struct request *request, const pmix_info_t *pair)
{
    pmix_pdata_t item = {.proc = request->process, .value = pair->value};
    memcpy(item.key, pair->key, sizeof item.key);

    pmix_data_buffer_t buffer = {0};
    pmix_status_t status = libpmix.Data_pack(NULL, &buffer, &item, 1, PMIX_PDATA);
    names_add(&request->names, NAMES_OF_PMIX, item.key, buffer.base_ptr, buffer.bytes_used);
    free(buffer.base_ptr);
    return status;
}

/* What is to be published comes mixed with the directives. */
static pmix_status_t on_publish(const pmix_proc_t *process, const pmix_info_t pairs[], size_t count,
                                pmix_op_cbfunc_t done, void *token)
{
    const pmix_value_t *persistence = info_find(pairs, count, PMIX_PERSISTENCE);
    const pmix_value_t *range = info_find(pairs, count, PMIX_RANGE);
    struct request *request = new_request(NAMES_PUBLISH, process, NULL, token);
    request->done = done;
    request->names.once = persistence && persistence->type == PMIX_PERSIST &&
                          persistence->data.persist == PMIX_PERSIST_FIRST_READ;
    request->names.own_job_only =
        range && range->type == PMIX_DATA_RANGE && range->data.range == PMIX_RANGE_NAMESPACE;

    pmix_status_t status = PMIX_SUCCESS;
    for (size_t i = 0; status == PMIX_SUCCESS && i < count; i++)
        if (strncmp(pairs[i].key, DIRECTIVE_PREFIX, strlen(DIRECTIVE_PREFIX)) != 0)
            status = add_pair(request, &pairs[i]);

    if (status == PMIX_SUCCESS)
        upcall_post(&request->upcall);
    else
        free_request(request);
    return status;
}

static pmix_status_t on_lookup(const pmix_proc_t *process, char **keys,
                               const pmix_info_t directives[], size_t count,
                               pmix_lookup_cbfunc_t looked_up, void *token)
{
    struct request *request = new_request(NAMES_LOOKUP, process, keys, token);
    request->looked_up = looked_up;
    request->timeout_s = info_number(directives, count, PMIX_TIMEOUT);

    /* To wait with no number, or with 0, is to wait for all. */
    if (info_flag(directives, count, PMIX_WAIT)) {
        uint32_t number = info_number(directives, count, PMIX_WAIT);
        request->names.awaited = number > 0 ? number : (uint32_t)request->count;
    }
    upcall_post(&request->upcall);
    return PMIX_SUCCESS;
}

static pmix_status_t on_unpublish(const pmix_proc_t *process, char **keys,
                                  const pmix_info_t directives[], size_t count,
                                  pmix_op_cbfunc_t done, void *token)
{
    (void)directives, (void)count;
    struct request *request = new_request(NAMES_UNPUBLISH, process, keys, token);
    request->done = done;
    upcall_post(&request->upcall);
    return PMIX_SUCCESS;
}

void publish_add_upcalls(pmix_server_module_t *upcalls)
{
    upcalls->publish = on_publish;
    upcalls->lookup = on_lookup;
    upcalls->unpublish = on_unpublish;
}
