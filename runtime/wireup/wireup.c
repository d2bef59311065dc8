/* A daemon's side of wireup.h: it joins the servers to the ranks and to the loop. */
#include "runtime/wireup/wireup.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/util/memory.h"
#include "runtime/wireup/pmi1/socket.h"
#include "runtime/wireup/pmix/host.h"
#include "runtime/wireup/service.h"

/* A fence that is passed sooner costs no messages but its own. */
#define ANNOUNCE_DELAY_S 0.25

struct wireup {
    struct service *service;
    struct pmi1_server *pmi1;     /* or NULL */
    struct pmi1_socket **sockets; /* by local rank */
    struct pmix_host *pmix;       /* or NULL */
    ev_timer announce;

    /* Ranks that failed, and whose leaving the service has yet to hear of. */
    uint32_t *failed_ranks;
    size_t failed_count;
    ev_timer after_failures;
};

static void on_waiting(void *context)
{
    struct wireup *wireup = context;
    if (!ev_is_active(&wireup->announce)) {
        ev_timer_set(&wireup->announce, ANNOUNCE_DELAY_S, 0);
        ev_timer_start(wireup->service->settings.loop, &wireup->announce);
    }
}

static void on_announce(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop;
    (void)events;
    const struct wireup *wireup = timer->data;
    fences_announce(wireup->service->fences);
}

static void on_after_failures(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop;
    (void)events;
    struct wireup *wireup = timer->data;
    for (size_t i = 0; i < wireup->failed_count; i++)
        service_rank_left(wireup->service, wireup->failed_ranks[i]);
    wireup->failed_count = 0;
}

/* "all" means all that this build has. */
static bool wants_pmix(enum wireup_protocols protocols)
{
#ifdef HAVE_PMIX
    return protocols & WIREUP_PMIX;
#else
    return protocols == WIREUP_PMIX;
#endif
}

struct wireup *wireup_new(const struct wireup_settings *settings, struct help_report **error)
{
    struct wireup *wireup = memory_new(1, sizeof *wireup);
    wireup->service = service_new(settings, on_waiting, wireup);

    uint32_t rank_count = wireup->service->rank_count;
    wireup->sockets = (struct pmi1_socket **)memory_new(rank_count, sizeof(struct pmi1_socket *));
    wireup->failed_ranks = memory_new(rank_count, sizeof *wireup->failed_ranks);
    ev_init(&wireup->announce, on_announce);
    ev_init(&wireup->after_failures, on_after_failures);
    wireup->announce.data = wireup;
    wireup->after_failures.data = wireup;

    if (settings->protocols & WIREUP_PMI1)
        wireup->pmi1 = pmi1_server_new(wireup->service);

    if (wants_pmix(settings->protocols)) {
        wireup->pmix = pmix_host_new(wireup->service, error);
        if (!wireup->pmix) {
            wireup_free(wireup);
            return NULL;
        }
    }
    return wireup;
}

static struct pmi1_socket **socket_of(const struct wireup *wireup, uint32_t rank)
{
    return &wireup->sockets[rankmap_local_rank(&wireup->service->settings.plan->map, rank)];
}

static bool prepare_pmi1(struct wireup *wireup, uint32_t rank, int rank_descriptor,
                         struct wireup_rank *prepared)
{
    const struct wireup_settings *settings = &wireup->service->settings;
    struct pmi1_socket **socket = socket_of(wireup, rank);
    *socket = pmi1_socket_open(settings->loop, wireup->pmi1, rank, &prepared->descriptor);
    if (!*socket)
        return false;

    strv_take(&prepared->overrides, memory_format("PMI_FD=%d", rank_descriptor));
    strv_take(&prepared->overrides, memory_format("PMI_RANK=%u", rank));
    strv_take(&prepared->overrides, memory_format("PMI_SIZE=%u", settings->plan->map.size));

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
        *error = help_report("pmi-socket-failed",
                             HELP_ARGS("rank", HELP_NUMBER(rank), "host",
                                       service_host(wireup->service), "cause", cause));
        return false;
    }

    if (wireup->pmix)
        pmix_host_prepare_rank(wireup->pmix, rank, prepared);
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

void wireup_rank_exited(struct wireup *wireup, uint32_t rank, bool succeeded)
{
    struct pmi1_socket *socket = *socket_of(wireup, rank);
    if (socket)
        pmi1_socket_drain(socket);
    if (wireup->pmix)
        pmix_host_catch_up(wireup->pmix);

    if (succeeded) {
        service_rank_left(wireup->service, rank);
    } else {
        wireup->failed_ranks[wireup->failed_count++] = rank;
        ev_timer_start(wireup->service->settings.loop, &wireup->after_failures);
    }
}

void wireup_free(struct wireup *wireup)
{
    if (!wireup)
        return;

    struct ev_loop *loop = wireup->service->settings.loop;
    ev_timer_stop(loop, &wireup->announce);
    ev_timer_stop(loop, &wireup->after_failures);

    if (wireup->pmix)
        pmix_host_free(wireup->pmix);
    for (uint32_t local = 0; local < wireup->service->rank_count; local++)
        pmi1_socket_free(wireup->sockets[local]);
    if (wireup->pmi1)
        pmi1_server_free(wireup->pmi1);

    service_free(wireup->service);
    free((void *)wireup->sockets);
    free(wireup->failed_ranks);
    free(wireup);
}
