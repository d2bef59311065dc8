/* Direct modex: fetching one rank's data from its host, when no fence has collected it. */
#include "runtime/wireup/pmix/upcall.h"

#include <stdlib.h>

#include "runtime/util/memory.h"

/* ---- On the host that asks ---- */

struct fetch {
    struct upcall upcall;
    uint32_t rank;
    pmix_modex_cbfunc_t fetched;
    void *token;
};

static void on_answered(void *context, const struct call_answer *answer)
{
    struct fetch *fetch = context;
    if (answer) {
        char *data = upcall_copy(answer->data, answer->size);
        fetch->fetched(answer->granted ? PMIX_SUCCESS : PMIX_ERR_NOT_FOUND, data, answer->size,
                       fetch->token, free, data);
    }
    free(fetch);
}

static void run_fetch(struct upcall *upcall)
{
    struct fetch *fetch = (struct fetch *)upcall;
    struct service *service = upcall_service();
    int host = (int)rankmap_host(&service->settings.plan->map, fetch->rank);
    calls_ask(service->calls, host, MODEX_CALL, (int)fetch->rank, NULL, 0, on_answered, fetch);
}

static pmix_status_t on_direct_modex(const pmix_proc_t *process, const pmix_info_t directives[],
                                     size_t directive_count, pmix_modex_cbfunc_t fetched,
                                     void *token)
{
    (void)directives, (void)directive_count;

    /* Every host was told the same about the job as a whole, so another would know no more. */
    if (!upcall_is_of_job(process) || process->rank >= upcall_service()->settings.plan->map.size)
        return PMIX_ERR_NOT_FOUND;

    struct fetch *fetch = memory_new(1, sizeof *fetch);
    *fetch = (struct fetch){{.run = run_fetch, .discard = free}, process->rank, fetched, token};
    upcall_post(&fetch->upcall);
    return PMIX_SUCCESS;
}

void modex_add_upcalls(pmix_server_module_t *upcalls)
{
    upcalls->direct_modex = on_direct_modex;
}

/* ---- On the rank's host ---- */

struct reply {
    struct upcall upcall;
    struct call call;
    bool found;
    char *data;
    size_t size;
};

static void free_reply(void *context)
{
    struct reply *reply = context;
    free(reply->data);
    free(reply);
}

static void run_reply(struct upcall *upcall)
{
    struct reply *reply = (struct reply *)upcall;
    call_answer(&reply->call, upcall_service()->settings.channel,
                &(struct call_answer){reply->found, reply->data, reply->size});
    free_reply(reply);
}

/* On libpmix's thread, once the rank has committed its data. */
static void on_data(pmix_status_t status, char *data, size_t size, void *context)
{
    struct reply *reply = context;
    reply->found = status == PMIX_SUCCESS;
    reply->data = upcall_copy(data, size);
    reply->size = size;
    upcall_post(&reply->upcall);
}

bool modex_serve(const struct message *message)
{
    struct call call;
    if (!call_read(&call, message))
        return false;

    struct reply *reply = memory_new(1, sizeof *reply);
    *reply = (struct reply){.upcall = {.run = run_reply, .discard = free_reply}, .call = call};

    pmix_proc_t process = library_process(upcall_service(), (pmix_rank_t)call.argument);
    if (upcall_library()->server_dmodex_request(&process, on_data, reply) != PMIX_SUCCESS)
        run_reply(&reply->upcall);
    return true;
}
