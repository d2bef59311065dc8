#include "runtime/wireup/pmix/host.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include <utlist.h>

#include "runtime/util/memory.h"
#include "runtime/util/scratch.h"
#include "runtime/util/status.h"
#include "runtime/wireup/pmix/open_mpi.h"
#include "runtime/wireup/pmix/relay.h"

/* Ranks are told their server's version before the library is chosen. Later ones speak this too. */
#define SERVER_VERSION "4.2.2"

/* A client takes the address from the newest of these variables that it knows. */
static const char *const protocol_versions[] = {"41", "4", "3", "21", "2"};

struct served_job {
    struct pmi_job *job;
    struct served_job *next;
};

struct pmix_host {
    struct pmix_service_settings settings;
    struct pmix_service *service;
    struct served_job *jobs;
    const char *shared_folder;
    struct relay *relay;
    bool used;
    uint16_t port; /* of the library, once that has started */
};

static struct help_report *describe_failure(const char *host, const char *step, int error)
{
    return help_report("pmix-start-failed",
                       HELP_ARGS("host", host, "step", step, "cause", strerror(error)));
}

/* The jobs of a shell have one ending, so failing one fails all. */
static void fail(const struct pmix_host *host, struct help_report *report)
{
    if (host->jobs)
        pmi_job_fail(host->jobs->job, STATUS_LAUNCHER, report);
    else
        help_report_free(report);
}

static uint16_t on_connection(void *context)
{
    struct pmix_host *host = context;
    if (host->used)
        return host->port;

    struct help_report *error = NULL;
    host->used = true;
    host->port = pmix_service_start(host->service, &error);
    if (host->port == 0)
        fail(host, error);
    return host->port;
}

static void on_relay_failed(void *context, int error)
{
    const struct pmix_host *host = context;
    fail(host, describe_failure(host->settings.host, "taking a rank's connection", error));
}

struct pmix_host *pmix_host_new(struct ev_loop *loop, const struct pmi_job *first,
                                const char *library, struct help_report **error)
{
    const char *shared_folder = scratch_folder(SCRATCH_MEMORY, error);
    if (!shared_folder)
        return NULL;

    struct pmix_host *host = memory_new(1, sizeof *host);
    host->relay = relay_new(loop, &(struct relay_events){host, on_connection, on_relay_failed});
    if (!host->relay) {
        *error = describe_failure(pmi_job_host(first), "listening on 127.0.0.1", errno);
        free(host);
        return NULL;
    }

    host->shared_folder = shared_folder;
    host->settings =
        (struct pmix_service_settings){.loop = loop,
                                       .name = memory_format("%s-servers", first->name),
                                       .rank = (uint32_t)channel_self(first->settings.channel),
                                       .host = memory_copy(pmi_job_host(first)),
                                       .library = memory_copy(library)};
    host->service = pmix_service_new(&host->settings);
    return host;
}

void pmix_host_free(struct pmix_host *host)
{
    pmix_service_free(host->service);
    relay_free(host->relay);
    free(host->settings.name);
    free(host->settings.host);
    free(host->settings.library);
    free(host);
}

struct pmix_service *pmix_host_service(const struct pmix_host *host)
{
    return host->service;
}

bool pmix_host_was_used(const struct pmix_host *host)
{
    return host->used;
}

void pmix_host_add(struct pmix_host *host, struct pmi_job *job)
{
    struct served_job *served = memory_new(1, sizeof *served);
    served->job = job;
    LL_APPEND(host->jobs, served);
    pmix_service_add(host->service, job);
}

void pmix_host_remove(struct pmix_host *host, struct pmi_job *job)
{
    pmix_service_remove(host->service, job);

    struct served_job **link = &host->jobs;
    while ((*link)->job != job)
        link = &(*link)->next;
    struct served_job *served = *link;
    *link = served->next;
    free(served);
}

/* These are what PMIx_server_setup_fork() would give, had the library been started. They are how
 * clients of every version find servers of every other, so they do not change. */
void pmix_host_prepare_rank(const struct pmix_host *host, struct pmi_job *job, uint32_t rank,
                            struct wireup_rank *prepared)
{
    pmix_service_admit(host->service, job);

    struct strv *variables = &prepared->overrides;
    strv_take(variables, memory_format("PMIX_NAMESPACE=%s", job->name));
    strv_take(variables, memory_format("PMIX_RANK=%u", rank));
    strv_take(variables, memory_format("PMIX_HOSTNAME=%s", host->settings.host));
    strv_add(variables, "PMIX_VERSION=" SERVER_VERSION);
    strv_add(variables, "PMIX_SECURITY_MODE=native");
    strv_add(variables, "PMIX_GDS_MODULE=hash");
    strv_add(variables, "PMIX_BFROP_BUFFER_TYPE=PMIX_BFROP_BUFFER_NON_DESC");
    for (size_t i = 0; i < sizeof protocol_versions / sizeof *protocol_versions; i++)
        strv_take(variables,
                  memory_format("PMIX_SERVER_URI%s=%s.%u;tcp4://127.0.0.1:%u", protocol_versions[i],
                                host->settings.name, host->settings.rank, relay_port(host->relay)));

    open_mpi_add_defaults(&prepared->defaults, job, host->shared_folder);
}
