#include "runtime/wireup/pmix/host.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/util/memory.h"
#include "runtime/util/scratch.h"
#include "runtime/util/status.h"
#include "runtime/wireup/pmix/open_mpi.h"
#include "runtime/wireup/pmix/relay.h"
#include "runtime/wireup/pmix/upcall.h"

/* A client takes the address from the newest of these variables that it knows. */
static const char *const protocol_versions[] = {"41", "4", "3", "21", "2"};

struct pmix_host {
    struct service *service;
    const char *shared_folder;
    struct relay *relay;

    enum {
        UNTRIED,
        STARTED,
        FAILED
    } state;
    struct library library;

    /* A later libpmix has the same file name, and copies a longer table without asking. */
    pmix_server_module_t upcalls;
    pmix_server_module_t later_upcalls;
};

static bool start_library(struct pmix_host *host)
{
    if (host->state != UNTRIED)
        return host->state == STARTED;

    lifecycle_add_upcalls(&host->upcalls);
    collectives_add_upcalls(&host->upcalls);
    log_add_upcalls(&host->upcalls);
    modex_add_upcalls(&host->upcalls);
    publish_add_upcalls(&host->upcalls);
    upcalls_open(host->service, &host->library);

    struct help_report *error;
    bool started = library_start(&host->library, host->service, &host->upcalls, &error);
    host->state = started ? STARTED : FAILED;
    if (!started)
        service_fail(host->service, STATUS_LAUNCHER, error);
    return started;
}

static uint16_t on_connection(void *context)
{
    struct pmix_host *host = context;
    return start_library(host) ? host->library.port : 0;
}

static void on_relay_failed(void *context, int error)
{
    struct pmix_host *host = context;
    service_fail(host->service, STATUS_LAUNCHER,
                 library_failure(host->service, "taking a rank's connection", strerror(error)));
}

/* Another host may ask for a rank's data before any rank here has connected. */
static bool on_modex_call(void *context, const struct message *message)
{
    return !start_library(context) || modex_serve(message);
}

struct pmix_host *pmix_host_new(struct service *service, struct help_report **error)
{
    const char *shared_folder = scratch_folder(SCRATCH_MEMORY, error);
    if (!shared_folder)
        return NULL;

    struct pmix_host *host = memory_new(1, sizeof *host);
    *host = (struct pmix_host){.service = service, .shared_folder = shared_folder};
    host->relay = relay_new(service->settings.loop,
                            &(struct relay_events){host, on_connection, on_relay_failed});
    if (!host->relay) {
        *error = library_failure(service, "listening on 127.0.0.1", strerror(errno));
        free(host);
        return NULL;
    }

    channel_handle(service->settings.channel, MODEX_CALL, on_modex_call, host);
    return host;
}

/* These are what PMIx_server_setup_fork() would give, had the library been started. They are how
 * clients of every version find servers of every other, so they do not change. */
void pmix_host_prepare_rank(const struct pmix_host *host, uint32_t rank,
                            struct wireup_rank *prepared)
{
    const struct service *service = host->service;
    struct strv *variables = &prepared->overrides;
    strv_take(variables, memory_format("PMIX_NAMESPACE=%s", service->name));
    strv_take(variables, memory_format("PMIX_RANK=%u", rank));
    strv_take(variables, memory_format("PMIX_HOSTNAME=%s", service_host(service)));
    strv_take(variables, memory_format("PMIX_VERSION=%ld.%ld.%ld", PMIX_VERSION_MAJOR,
                                       PMIX_VERSION_MINOR, PMIX_VERSION_RELEASE));
    strv_add(variables, "PMIX_SECURITY_MODE=native");
    strv_add(variables, "PMIX_GDS_MODULE=hash");
    strv_add(variables, "PMIX_BFROP_BUFFER_TYPE=PMIX_BFROP_BUFFER_NON_DESC");

    char *server = library_server_name(service);
    for (size_t i = 0; i < sizeof protocol_versions / sizeof *protocol_versions; i++)
        strv_take(variables,
                  memory_format("PMIX_SERVER_URI%s=%s.%d;tcp4://127.0.0.1:%u", protocol_versions[i],
                                server, channel_self(service->settings.channel),
                                relay_port(host->relay)));
    free(server);

    open_mpi_add_defaults(&prepared->defaults, service, host->shared_folder);
}

void pmix_host_catch_up(struct pmix_host *host)
{
    if (host->state == STARTED)
        upcalls_run();
}

void pmix_host_free(struct pmix_host *host)
{
    library_stop(&host->library);
    if (host->state != UNTRIED)
        upcalls_close();
    relay_free(host->relay);
    free(host);
}
