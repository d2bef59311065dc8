/* The upcalls of the name service. One request can hold several names; each is a call to oobrun. */
#include "runtime/wireup/pmix/upcall.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/util/memory.h"
#include "runtime/wireup/names.h"

#define DIRECTIVE_PREFIX "pmix."

struct item {
    char *name;
    char *value; /* a packed pmix_pdata_t, when publishing */
    size_t size;
    json_int_t ticket;
};

struct request {
    struct upcall upcall;
    enum names_action action;
    struct item *items;
    size_t count;
    size_t unanswered;
    size_t refused;

    /* One of these two is set. */
    pmix_op_cbfunc_t done;
    pmix_lookup_cbfunc_t looked_up;
    void *token;

    pmix_pdata_t *found;
    size_t found_count;
    ev_timer deadline;
    int timeout_s; /* 0 for none */
};

static void free_request(void *context)
{
    struct request *request = context;
    ev_timer_stop(upcall_service()->settings.loop, &request->deadline);
    for (size_t i = 0; i < request->count; i++) {
        free(request->items[i].name);
        free(request->items[i].value);
    }
    for (size_t i = 0; i < request->found_count; i++)
        upcall_library()->Value_destruct(&request->found[i].value);

    free(request->found);
    free(request->items);
    free(request);
}

/* ---- On the loop ---- */

static void unpack_found(struct request *request, const struct call_answer *answer)
{
    char *bytes = upcall_copy(answer->data, answer->size);
    pmix_data_buffer_t buffer = {.base_ptr = bytes,
                                 .unpack_ptr = bytes,
                                 .pack_ptr = bytes + answer->size,
                                 .bytes_allocated = answer->size,
                                 .bytes_used = answer->size};

    pmix_pdata_t *found = &request->found[request->found_count];
    if (upcall_library()->Data_unpack(NULL, &buffer, found, &(int32_t){1}, PMIX_PDATA) ==
        PMIX_SUCCESS)
        request->found_count++;
    free(bytes);
}

static void finish(struct request *request)
{
    if (request->looked_up) {
        /* Only the deadline makes oobrun refuse a lookup that waits. */
        pmix_status_t none = request->action == NAMES_AWAIT ? PMIX_ERR_TIMEOUT : PMIX_ERR_NOT_FOUND;
        request->looked_up(request->found_count > 0 ? PMIX_SUCCESS : none, request->found,
                           request->found_count, request->token);
    } else {
        pmix_status_t refusal =
            request->action == NAMES_UNPUBLISH ? PMIX_ERR_NOT_FOUND : PMIX_ERR_DUPLICATE_KEY;
        request->done(request->refused > 0 ? refusal : PMIX_SUCCESS, request->token);
    }
}

static void on_answered(void *context, const struct call_answer *answer)
{
    struct request *request = context;
    if (answer && !answer->granted)
        request->refused++;
    else if (answer && request->looked_up)
        unpack_found(request, answer);

    if (--request->unanswered > 0)
        return;
    if (answer)
        finish(request);
    free_request(request);
}

/* The answers are still awaited, as one that is under way may hold a name that was read once. */
static void on_deadline(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    const struct request *request = timer->data;
    for (size_t i = 0; i < request->count; i++)
        names_give_up(upcall_service()->settings.channel, request->items[i].ticket);
}

static void run(struct upcall *upcall)
{
    struct request *request = (struct request *)upcall;
    struct service *service = upcall_service();
    request->found = memory_new(request->count, sizeof *request->found);
    request->unanswered = request->count;

    if (request->timeout_s > 0) {
        ev_timer_init(&request->deadline, on_deadline, request->timeout_s, 0);
        request->deadline.data = request;
        ev_timer_start(service->settings.loop, &request->deadline);
    }

    for (size_t i = 0; i < request->count; i++) {
        struct item *item = &request->items[i];
        item->ticket = names_ask(service->calls, request->action, item->name, item->value,
                                 item->size, on_answered, request);
    }
}

/* ---- On libpmix's thread ---- */

static struct request *new_request(enum names_action action, void *token)
{
    struct request *request = memory_new(1, sizeof *request);
    *request = (struct request){
        .upcall = {.run = run, .discard = free_request}, .action = action, .token = token};
    return request;
}

static void add_item(struct request *request, const char *key, char *value, size_t size)
{
    request->items = memory_grow(request->items, request->count, sizeof *request->items);
    struct item *item = &request->items[request->count++];
    item->name = memory_format("pmix %s", key);
    item->value = value;
    item->size = size;
}

static pmix_status_t post(struct request *request, char **keys)
{
    for (char **key = keys; key && *key; key++)
        add_item(request, *key, NULL, 0);

    if (request->count == 0) {
        free(request);
        return PMIX_ERR_NOT_SUPPORTED;
    }
    upcall_post(&request->upcall);
    return PMIX_SUCCESS;
}

/* What is to be published comes mixed with the directives. */
static pmix_status_t on_publish(const pmix_proc_t *process, const pmix_info_t pairs[], size_t count,
                                pmix_op_cbfunc_t done, void *token)
{
    const pmix_value_t *persistence = upcall_directive(pairs, count, PMIX_PERSISTENCE);
    bool once = persistence && persistence->type == PMIX_PERSIST &&
                persistence->data.persist == PMIX_PERSIST_FIRST_READ;
    struct request *request = new_request(once ? NAMES_PUBLISH_ONCE : NAMES_PUBLISH, token);
    request->done = done;

    for (size_t i = 0; i < count; i++) {
        if (strncmp(pairs[i].key, DIRECTIVE_PREFIX, strlen(DIRECTIVE_PREFIX)) == 0)
            continue;

        pmix_pdata_t pair = {.proc = *process, .value = pairs[i].value};
        memcpy(pair.key, pairs[i].key, sizeof pair.key);
        pmix_data_buffer_t buffer = {0};
        if (upcall_library()->Data_pack(NULL, &buffer, &pair, 1, PMIX_PDATA) != PMIX_SUCCESS)
            request->refused++;
        add_item(request, pair.key, buffer.base_ptr, buffer.bytes_used);
    }
    return post(request, NULL);
}

static pmix_status_t on_lookup(const pmix_proc_t *process, char **keys,
                               const pmix_info_t directives[], size_t count,
                               pmix_lookup_cbfunc_t looked_up, void *token)
{
    (void)process;
    bool wait = upcall_flag(directives, count, PMIX_WAIT);
    struct request *request = new_request(wait ? NAMES_AWAIT : NAMES_LOOKUP, token);
    request->looked_up = looked_up;

    const pmix_value_t *timeout = upcall_directive(directives, count, PMIX_TIMEOUT);
    if (timeout && timeout->type == PMIX_INT)
        request->timeout_s = timeout->data.integer;
    return post(request, keys);
}

static pmix_status_t on_unpublish(const pmix_proc_t *process, char **keys,
                                  const pmix_info_t directives[], size_t count,
                                  pmix_op_cbfunc_t done, void *token)
{
    (void)process, (void)directives, (void)count;
    struct request *request = new_request(NAMES_UNPUBLISH, token);
    request->done = done;
    return post(request, keys);
}

void publish_add_upcalls(pmix_server_module_t *upcalls)
{
    upcalls->publish = on_publish;
    upcalls->lookup = on_lookup;
    upcalls->unpublish = on_unpublish;
}
