/* Joins a job's servers to its ranks and to the loop. */
#include "runtime/wireup/wireup.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/util/memory.h"
#include "runtime/util/status.h"
#include "runtime/wireup/debuggee.h"
#include "runtime/wireup/pmi1/socket.h"
#include "runtime/wireup/pmi_job.h"
#include "runtime/wireup/pmix/host.h"
#include "runtime/wireup/shared_topology.h"

/* A fence that is passed sooner costs no messages but its own. */
#define ANNOUNCE_DELAY_S 0.25

struct wireup_host {
    struct ev_loop *loop;
    struct pmix_host *pmix; /* from the first job that is served PMIx on */
};

struct wireup {
    struct ev_loop *loop;
    struct pmi_job *job;
    struct pmi1_server *pmi1;     /* or NULL */
    struct pmi1_socket **sockets; /* by local rank */
    struct pmix_host *pmix;       /* or NULL */
    struct debuggee debuggee;
    ev_timer announce;

    /* Ranks that failed, and whose leaving the job has yet to hear of. */
    uint32_t *failed_ranks;
    size_t failed_count;
    ev_timer after_failures;
};

struct wireup_host *wireup_host_new(struct ev_loop *loop)
{
    struct wireup_host *host = memory_new(1, sizeof *host);
    host->loop = loop;
    return host;
}

bool wireup_host_is_spent(const struct wireup_host *host)
{
    return host->pmix && pmix_host_was_used(host->pmix);
}

void wireup_host_free(struct wireup_host *host)
{
    if (host && host->pmix)
        pmix_host_free(host->pmix);
    free(host);
}

/* ---- Events of a job ---- */

static void on_waiting(void *context)
{
    struct wireup *wireup = context;
    if (!ev_is_active(&wireup->announce)) {
        ev_timer_set(&wireup->announce, ANNOUNCE_DELAY_S, 0);
        ev_timer_start(wireup->loop, &wireup->announce);
    }
}

static void on_announce(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    const struct wireup *wireup = timer->data;
    fences_announce(wireup->job->fences);
}

static void on_dead(void *context, const json_t *jobs, const char *job, const struct rankset *ranks)
{
    const struct wireup *wireup = context;
    if (wireup->pmi1 && pmi1_server_has_mpich(wireup->pmi1))
        pmi_job_fail(wireup->job, STATUS_FAILED,
                     help_report("ulfm-unsupported", HELP_ARGS("host", pmi_job_host(wireup->job))));
    if (wireup->pmix)
        pmix_service_report_dead(pmix_host_service(wireup->pmix), wireup->job, jobs, job, ranks);
}

static void note_leaving(const struct wireup *wireup, uint32_t rank)
{
    pmi_job_rank_left(wireup->job, rank);
    if (wireup->pmi1)
        pmi1_server_review(wireup->pmi1);
}

static void on_after_failures(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    struct wireup *wireup = timer->data;
    for (size_t i = 0; i < wireup->failed_count; i++)
        note_leaving(wireup, wireup->failed_ranks[i]);
    wireup->failed_count = 0;
}

/* ---- A job ---- */

static bool serve_pmix(struct wireup *wireup, const struct wireup_settings *settings,
                       struct help_report **error)
{
    struct wireup_host *host = settings->host;
    if (!host->pmix)
        host->pmix = pmix_host_new(host->loop, wireup->job, settings->pmix_library, error);

    wireup->pmix = host->pmix;
    if (wireup->pmix)
        pmix_host_add(wireup->pmix, wireup->job);
    return wireup->pmix != NULL;
}

struct wireup *wireup_new(const struct wireup_settings *settings, struct help_report **error)
{
    struct wireup *wireup = memory_new(1, sizeof *wireup);
    wireup->loop = settings->host->loop;
    wireup->job = pmi_job_new(settings, &(struct pmi_job_events){wireup, on_waiting, on_dead});

    uint32_t rank_count = wireup->job->rank_count;
    wireup->sockets = (struct pmi1_socket **)memory_new(rank_count, sizeof(struct pmi1_socket *));
    wireup->failed_ranks = memory_new(rank_count, sizeof *wireup->failed_ranks);
    ev_init(&wireup->announce, on_announce);
    ev_init(&wireup->after_failures, on_after_failures);
    wireup->announce.data = wireup;
    wireup->after_failures.data = wireup;
    debuggee_init(&wireup->debuggee, wireup->job);

    if (settings->protocols & WIREUP_PMI1)
        wireup->pmi1 = pmi1_server_new(wireup->job, shared_topology_write);
    if ((settings->protocols & WIREUP_PMIX) && !serve_pmix(wireup, settings, error)) {
        wireup_free(wireup);
        return NULL;
    }

    if (wireup->job->lineage.parent_waits)
        fences_await_roll_call(wireup->job->fences);
    return wireup;
}

void wireup_bind(struct wireup *wireup, const struct binding *binding)
{
    wireup->job->binding = binding;
}

void wireup_free(struct wireup *wireup)
{
    if (!wireup)
        return;

    ev_timer_stop(wireup->loop, &wireup->announce);
    ev_timer_stop(wireup->loop, &wireup->after_failures);

    if (wireup->pmix)
        pmix_host_remove(wireup->pmix, wireup->job);
    for (uint32_t local = 0; local < wireup->job->rank_count; local++)
        pmi1_socket_free(wireup->sockets[local]);
    if (wireup->pmi1)
        pmi1_server_free(wireup->pmi1);

    debuggee_clear(&wireup->debuggee);
    pmi_job_free(wireup->job);
    free((void *)wireup->sockets);
    free(wireup->failed_ranks);
    free(wireup);
}

/* ---- Its ranks ---- */

static struct pmi1_socket **socket_of(const struct wireup *wireup, uint32_t rank)
{
    return &wireup->sockets[rankmap_local_rank(&wireup->job->settings.plan->map, rank)];
}

static bool prepare_pmi1(struct wireup *wireup, uint32_t rank, int rank_descriptor,
                         struct wireup_rank *prepared)
{
    const struct pmi_job *job = wireup->job;
    struct pmi1_socket **socket = socket_of(wireup, rank);
    *socket = pmi1_socket_open(wireup->loop, wireup->pmi1, rank, &prepared->descriptor);
    if (!*socket)
        return false;

    strv_take(&prepared->overrides, memory_format("PMI_FD=%d", rank_descriptor));
    strv_take(&prepared->overrides, memory_format("PMI_RANK=%u", rank));
    strv_take(&prepared->overrides, memory_format("PMI_SIZE=%u", job->settings.plan->map.size));
    if (job->lineage.parent[0])
        strv_add(&prepared->overrides, "PMI_SPAWNED=1");

    /* MPICH 5 aborts when it is offered both protocols and not told which to take. */
    if (wireup->pmix)
        strv_add(&prepared->defaults, "MPIR_CVAR_PMI_VERSION=1");
    return true;
}

bool wireup_prepare_rank(struct wireup *wireup, uint32_t rank, int rank_descriptor,
                         struct wireup_rank *prepared, struct help_report **error)
{
    *prepared = (struct wireup_rank){.descriptor = -1};

    if (wireup->pmi1 && !prepare_pmi1(wireup, rank, rank_descriptor, prepared)) {
        const char *cause = strerror(errno);
        *error =
            help_report("pmi-socket-failed", HELP_ARGS("rank", HELP_NUMBER(rank), "host",
                                                       pmi_job_host(wireup->job), "cause", cause));
        return false;
    }

    if (wireup->pmix)
        pmix_host_prepare_rank(wireup->pmix, wireup->job, rank, prepared);
    return true;
}

void wireup_rank_clear(struct wireup_rank *prepared)
{
    if (prepared->descriptor >= 0)
        close(prepared->descriptor);
    prepared->descriptor = -1;
    strv_clear(&prepared->defaults);
    strv_clear(&prepared->overrides);
}

void wireup_rank_started(struct wireup *wireup, uint32_t rank, pid_t process)
{
    struct pmi_rank *state = pmi_job_rank(wireup->job, rank);
    state->process = process;
    state->state = PROCESS_RUNNING;
    debuggee_count_rank(&wireup->debuggee);
}

void wireup_rank_exited(struct wireup *wireup, uint32_t rank, bool succeeded)
{
    struct pmi_rank *state = pmi_job_rank(wireup->job, rank);
    state->state = succeeded ? PROCESS_SUCCEEDED : PROCESS_FAILED;
    if (state->process == 0)
        debuggee_count_rank(&wireup->debuggee);

    struct pmi1_socket *socket = *socket_of(wireup, rank);
    if (socket)
        pmi1_socket_drain(socket);
    if (wireup->pmix)
        pmix_service_rank_exited(pmix_host_service(wireup->pmix), wireup->job, rank);

    pmi_job_rank_ended(wireup->job, rank);
    if (succeeded) {
        note_leaving(wireup, rank);
    } else {
        wireup->failed_ranks[wireup->failed_count++] = rank;
        ev_timer_start(wireup->loop, &wireup->after_failures);
    }
}

bool wireup_rank_aborted(const struct wireup *wireup, uint32_t rank)
{
    return pmi_job_rank(wireup->job, rank)->aborted;
}
