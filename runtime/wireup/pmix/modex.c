/* Direct modex: fetching one rank's data from its host, when no fence has collected it. */
#include <stdlib.h>
#include <string.h>

#include <utlist.h>

#include "runtime/wireup/pmix/state.h"

/* ---- On the host that asks ---- */

/* It is in the service's list until libpmix has its answer, and lives until ours has come. */
struct fetch {
    struct upcall upcall;
    pmix_proc_t process;
    pmix_modex_cbfunc_t fetched; /* NULL once it has been called */
    void *token;
    uint32_t timeout_s; /* 0 for none */
    ev_timer deadline;
    struct fetch *prev, *next;
};

static void answer(struct fetch *fetch, pmix_status_t status, const void *data, size_t size)
{
    struct pmix_service *service = fetch->upcall.service;
    if (!fetch->fetched)
        return;

    DL_DELETE(service->fetches, fetch);
    ev_timer_stop(service->settings->loop, &fetch->deadline);
    if (nspaces_any_job(service)) {
        char *copy = size > 0 ? upcall_copy(data, size) : NULL;
        fetch->fetched(status, copy, size, fetch->token, free, copy);
    }
    fetch->fetched = NULL;
}

static void on_response(void *context, const struct rpc_response *response)
{
    if (response && response->ok)
        answer(context, PMIX_SUCCESS, response->data, response->size);
    else
        answer(context, PMIX_ERR_NOT_FOUND, NULL, 0);
    free(context);
}

static void on_deadline(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    answer(timer->data, PMIX_ERR_TIMEOUT, NULL, 0);
}

static void on_resolved(void *context, struct nspace *nspace)
{
    struct fetch *fetch = context;
    pmix_rank_t rank = fetch->process.rank;
    const struct pmi_job *own = nspace ? nspace->job : NULL;
    const struct pmi_job *asker = own ? own : nspaces_any_job(fetch->upcall.service);

    /* Of a job as a whole, libpmix now knows all that any host does. */
    if (!nspace || !asker || rank >= nspace->plan->map.size ||
        (own && rankset_holds(&own->dead, rank))) {
        bool known = nspace && !own && rank == PMIX_RANK_WILDCARD;
        on_response(fetch, &(struct rpc_response){.ok = known});
        return;
    }

    json_t *head = memory_check(json_pack("{ss si}", "job", nspace->name, "rank", (int)rank));
    rpc_call(asker->rpc, own ? (int)rankmap_host(&nspace->plan->map, rank) : CHANNEL_ROOT,
             &(struct message){.kind = WIREUP_GET, .head = head}, on_response, fetch);
}

static void run_fetch(struct upcall *upcall)
{
    struct fetch *fetch = (struct fetch *)upcall;
    struct pmix_service *service = upcall->service;

    const struct fetch *first;
    DL_SEARCH_SCALAR(service->fetches, first, token, fetch->token);
    if (first) {
        free(fetch);
        return;
    }

    DL_APPEND(service->fetches, fetch);
    ev_timer_init(&fetch->deadline, on_deadline, fetch->timeout_s, 0);
    fetch->deadline.data = fetch;
    if (fetch->timeout_s > 0)
        ev_timer_start(service->settings->loop, &fetch->deadline);
    nspaces_resolve(service, fetch->process.nspace, on_resolved, fetch);
}

void modex_note_dead(struct pmix_service *service, const char *name, const struct rankset *ranks)
{
    struct fetch *fetch;
    struct fetch *next;
    DL_FOREACH_SAFE (service->fetches, fetch, next) {
        if (strcmp(fetch->process.nspace, name) == 0 && rankset_holds(ranks, fetch->process.rank))
            answer(fetch, PMIX_ERR_NOT_FOUND, NULL, 0);
    }
}

static pmix_status_t on_direct_modex(const pmix_proc_t *process, const pmix_info_t directives[],
                                     size_t directive_count, pmix_modex_cbfunc_t fetched,
                                     void *token)
{
    struct fetch *fetch = memory_new(1, sizeof *fetch);
    *fetch = (struct fetch){.upcall = {.run = run_fetch, .discard = free},
                            .process = *process,
                            .fetched = fetched,
                            .token = token,
                            .timeout_s = info_number(directives, directive_count, PMIX_TIMEOUT)};
    upcall_post(&fetch->upcall);
    return PMIX_SUCCESS;
}

void modex_add_upcalls(pmix_server_module_t *upcalls)
{
    upcalls->direct_modex = on_direct_modex;
}

/* ---- On the rank's host ---- */

/* libpmix holds a request for as long as the rank has not committed, perhaps for ever. So it is
 * given only the number. */
struct supply {
    uintptr_t number;
    const struct pmi_job *job;
    uint32_t rank;
    struct rpc_request request;
    bool asked; /* of libpmix */
    struct supply *prev, *next;
};

struct delivery {
    struct upcall upcall;
    uintptr_t number;
    bool found;
    size_t size;
    char data[];
};

static void end_supply(struct pmix_service *service, struct supply *supply,
                       const struct rpc_response *response)
{
    DL_DELETE(service->supplies, supply);
    if (response)
        rpc_respond(supply->job->rpc, &supply->request, response);
    free(supply);
}

static void run_delivery(struct upcall *upcall)
{
    struct delivery *delivery = (struct delivery *)upcall;
    struct supply *supply;
    DL_SEARCH_SCALAR(upcall->service->supplies, supply, number, delivery->number);
    if (supply)
        end_supply(upcall->service, supply,
                   &(struct rpc_response){delivery->found, delivery->data, delivery->size});
    free(delivery);
}

/* On libpmix's thread, once the rank has committed its data. */
static void on_data(pmix_status_t status, char *data, size_t size, void *number)
{
    struct delivery *delivery = memory_new(1, sizeof *delivery + size);
    delivery->upcall = (struct upcall){.run = run_delivery, .discard = free};
    delivery->number = (uintptr_t)number;
    delivery->found = status == PMIX_SUCCESS;
    delivery->size = size;
    if (size > 0)
        memcpy(delivery->data, data, size);
    upcall_post(&delivery->upcall);
}

/* Any call that waits for libpmix's thread does, since that works in order. */
static void take_deliveries(const struct pmix_service *service)
{
    pmix_proc_t self = library_process(service->settings->name, service->settings->rank);
    pmix_key_t key = "oob.flush";
    libpmix.Store_internal(&self, key, &(pmix_value_t){.type = PMIX_BOOL});
    upcalls_run();
}

void modex_review(struct pmix_service *service, const struct pmi_job *job, uint32_t rank)
{
    const struct pmi_rank *state = pmi_job_rank(job, rank);
    bool connected = service->running && state->progress >= RANK_CONNECTED;
    pmix_proc_t process = library_process(job->name, rank);
    bool any = false;

    struct supply *supply;
    DL_FOREACH (service->supplies, supply) {
        if (supply->job != job || supply->rank != rank)
            continue;

        any = true;
        void *number = (void *)supply->number; // NOLINT(performance-no-int-to-ptr)
        if (connected && !supply->asked)
            supply->asked =
                libpmix.server_dmodex_request(&process, on_data, number) == PMIX_SUCCESS;
    }
    if (!any || state->state < PROCESS_SUCCEEDED)
        return;

    /* What a rank that has ended did not commit will never come. */
    if (connected)
        take_deliveries(service);
    struct supply *next;
    DL_FOREACH_SAFE (service->supplies, supply, next) {
        if (supply->job == job && supply->rank == rank)
            end_supply(service, supply, &(struct rpc_response){.ok = false});
    }
}

bool modex_on_get(void *context, const struct message *message)
{
    const struct nspace *nspace = context;
    struct pmix_service *service = nspace->service;
    struct rpc_request request;
    int rank;
    if (!rpc_request_read(&request, message) ||
        json_unpack(message->head, "{si}", "rank", &rank) != 0 ||
        !pmi_job_is_local(nspace->job, (uint32_t)rank))
        return false;

    struct supply *supply = memory_new(1, sizeof *supply);
    *supply = (struct supply){.number = ++service->last_supply,
                              .job = nspace->job,
                              .rank = (uint32_t)rank,
                              .request = request};
    DL_APPEND(service->supplies, supply);
    modex_review(service, nspace->job, (uint32_t)rank);
    return true;
}

void modex_forget_job(struct pmix_service *service, const struct pmi_job *job)
{
    struct supply *supply;
    struct supply *next;
    DL_FOREACH_SAFE (service->supplies, supply, next) {
        if (supply->job == job)
            end_supply(service, supply, NULL);
    }
}
