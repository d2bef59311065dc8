/* The upcalls about a rank's own life: init, finalize and abort. */
#include <stdlib.h>

#include "runtime/wireup/pmix/state.h"

struct news {
    struct upcall upcall;
    pmix_proc_t process;
    void (*act)(const struct news *news, struct pmi_job *job);
    int code;
};

static void run(struct upcall *upcall)
{
    struct news *news = (struct news *)upcall;
    struct pmi_job *job = nspaces_job_of(upcall->service, &news->process);
    if (job)
        news->act(news, job);
    free(news);
}

static void post(const pmix_proc_t *process, void (*act)(const struct news *, struct pmi_job *),
                 int code)
{
    struct news *news = memory_new(1, sizeof *news);
    *news = (struct news){{.run = run, .discard = free}, *process, act, code};
    upcall_post(&news->upcall);
}

/* libpmix passes a fence up only when all ranks of this host are in it, so it would hide a rank
 * that never comes. */
static void note_connected(const struct news *news, struct pmi_job *job)
{
    pmi_job_rank_needs_all(job, news->process.rank);
    modex_review(news->upcall.service, job, news->process.rank);
}

static pmix_status_t on_connected(const pmix_proc_t *process, void *object, pmix_op_cbfunc_t done,
                                  void *token)
{
    (void)object, (void)done, (void)token;
    post(process, note_connected, 0);
    return PMIX_OPERATION_SUCCEEDED;
}

static void note_finalized(const struct news *news, struct pmi_job *job)
{
    pmi_job_rank_reached(job, news->process.rank, RANK_FINALIZED);
}

static pmix_status_t on_finalized(const pmix_proc_t *process, void *object, pmix_op_cbfunc_t done,
                                  void *token)
{
    (void)object, (void)done, (void)token;
    post(process, note_finalized, 0);
    return PMIX_OPERATION_SUCCEEDED;
}

static void note_abort(const struct news *news, struct pmi_job *job)
{
    pmi_job_abort(job, news->process.rank, news->code);
}

/* The rank is never answered. While it lives, no other rank fails for want of it, so the abort is
 * the first failure that the root hears of. */
static pmix_status_t on_abort(const pmix_proc_t *process, void *object, int code,
                              const char message[], pmix_proc_t victims[], size_t victim_count,
                              pmix_op_cbfunc_t done, void *token)
{
    (void)object, (void)message, (void)victims, (void)victim_count, (void)done, (void)token;
    post(process, note_abort, code);
    return PMIX_SUCCESS;
}

void lifecycle_add_upcalls(pmix_server_module_t *upcalls)
{
    upcalls->client_connected = on_connected;
    upcalls->client_finalized = on_finalized;
    upcalls->abort = on_abort;
}
