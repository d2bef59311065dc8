/* The upcalls about a rank's own life: init, finalize, abort, and asking for new ranks. */
#include "runtime/wireup/pmix/upcall.h"

#include <stdlib.h>

#include "runtime/util/memory.h"

struct news {
    struct upcall upcall;
    uint32_t rank;
    int code;
    pmix_spawn_cbfunc_t spawned;
    void *token;
};

static void post(void (*run)(struct upcall *upcall), struct news news)
{
    struct news *copy = memory_new(1, sizeof *copy);
    *copy = news;
    copy->upcall = (struct upcall){.run = run, .discard = free};
    upcall_post(&copy->upcall);
}

/* libpmix passes a fence up only when all ranks of this host are in it, so it would hide a rank
 * that never comes. */
static void run_connected(struct upcall *upcall)
{
    service_rank_needs_all(upcall_service(), ((struct news *)upcall)->rank);
    free(upcall);
}

static pmix_status_t on_connected(const pmix_proc_t *process, void *object, pmix_op_cbfunc_t done,
                                  void *token)
{
    (void)object, (void)done, (void)token;
    post(run_connected, (struct news){.rank = process->rank});
    return PMIX_OPERATION_SUCCEEDED;
}

static void run_finalized(struct upcall *upcall)
{
    service_rank_reached(upcall_service(), ((struct news *)upcall)->rank, RANK_FINALIZED);
    free(upcall);
}

static pmix_status_t on_finalized(const pmix_proc_t *process, void *object, pmix_op_cbfunc_t done,
                                  void *token)
{
    (void)object, (void)done, (void)token;
    post(run_finalized, (struct news){.rank = process->rank});
    return PMIX_OPERATION_SUCCEEDED;
}

static void run_abort(struct upcall *upcall)
{
    const struct news *news = (struct news *)upcall;
    service_abort(upcall_service(), news->rank, news->code);
    free(upcall);
}

/* The rank is never answered. While it lives, no other rank fails for want of it, so the abort is
 * the first failure that oobrun hears of. */
static pmix_status_t on_abort(const pmix_proc_t *process, void *object, int code,
                              const char message[], pmix_proc_t victims[], size_t victim_count,
                              pmix_op_cbfunc_t done, void *token)
{
    (void)object, (void)message, (void)victims, (void)victim_count, (void)done, (void)token;
    post(run_abort, (struct news){.rank = process->rank, .code = code});
    return PMIX_SUCCESS;
}

static void run_spawn(struct upcall *upcall)
{
    const struct news *news = (struct news *)upcall;
    pmix_nspace_t none = "";
    service_refuse_spawn(upcall_service(), news->rank);
    news->spawned(PMIX_ERR_NOT_SUPPORTED, none, news->token);
    free(upcall);
}

static pmix_status_t on_spawn(const pmix_proc_t *process, const pmix_info_t directives[],
                              size_t directive_count, const pmix_app_t apps[], size_t app_count,
                              pmix_spawn_cbfunc_t spawned, void *token)
{
    (void)directives, (void)directive_count, (void)apps, (void)app_count;
    post(run_spawn, (struct news){.rank = process->rank, .spawned = spawned, .token = token});
    return PMIX_SUCCESS;
}

void lifecycle_add_upcalls(pmix_server_module_t *upcalls)
{
    upcalls->client_connected = on_connected;
    upcalls->client_finalized = on_finalized;
    upcalls->abort = on_abort;
    upcalls->spawn = on_spawn;
}
