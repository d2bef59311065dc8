/* An endpoint's life: open and close. */
#include <stdlib.h>

#include <sodium.h>

#include "oob/endpoint/delivery.h"
#include "oob/endpoint/ending.h"
#include "oob/endpoint/error.h"
#include "oob/endpoint/input.h"
#include "oob/endpoint/link_host.h"
#include "oob/endpoint/loans.h"
#include "oob/endpoint/progress.h"
#include "oob/endpoint/routes.h"
#include "oob/link/worker.h"

static void take_woken(struct connection *connection)
{
    peer_touch(peer_of(connection));
}

static const struct protocol_hooks hooks = {
    .returned = loan_end,
    .advanced = loan_advance,
    .routing = input_routing,
    .describe_routes = routes_describe_own,
    .woken = take_woken,
};

const char *oob_version(void)
{
    return PACKAGE_VERSION;
}

/* False without memory. */
static bool start_protocol(oob_endpoint *endpoint, const struct seal_key *key)
{
    const struct settings *settings = &endpoint->settings;
    struct protocol *protocol = &endpoint->protocol;

    *protocol = (struct protocol){
        .job_key = *key,
        .peer_timeout_ms = settings->peer_timeout_ms,
        .hooks = &hooks,
        .reader = {.prefix = sizeof(oob_event),
                   .message_max = settings->max_message,
                   .deliver = delivery_add},
        .budget = {.size = settings->receive_budget},
        .closed = {.capacity = CLOSED_CAPACITY},
        .scratch = malloc(PROTOCOL_BURST_BYTES),
    };
    while (protocol->incarnation == 0)
        randombytes_buf(&protocol->incarnation, sizeof protocol->incarnation);
    return protocol->scratch;
}

static int start(oob_endpoint *endpoint, const oob_config *config, oob_error **error)
{
    int status = config_resolve(config, &endpoint->settings, error);

    if (status != OOB_OK)
        return status;
    if (!config_key(config))
        return error_give(error, OOB_INVALID, help_report("key-missing", NULL));

    int failure = poller_open(&endpoint->wakeup.poller);
    if (failure)
        return error_give(error, error_status(failure),
                          help_report("endpoint-failed", HELP_ARGS("cause", strerror(failure))));

    endpoint->links.worker = worker_new(poller_wake_fd(endpoint->wakeup.poller));
    if (!endpoint->links.worker || !delivery_open(endpoint) ||
        !start_protocol(endpoint, config_key(config)))
        return error_no_memory(error);
    return link_host_open(endpoint, error);
}

int oob_open(const oob_config *config, oob_endpoint **endpoint, oob_error **error)
{
    oob_endpoint *opened = calloc(1, sizeof *opened);

    if (!opened)
        return error_no_memory(error);
    opened->peers = (struct peer_table){.protocol = &opened->protocol, .wakeup = &opened->wakeup};
    opened->events = (struct event_queue){.wakeup = &opened->wakeup};

    int status = start(opened, config, error);
    if (status == OOB_OK)
        *endpoint = opened;
    else
        oob_close(opened);
    return status;
}

const char *oob_address(const oob_endpoint *endpoint)
{
    return endpoint->links.address_text;
}

void oob_close(oob_endpoint *endpoint)
{
    if (!endpoint)
        return;

    progress_enter(endpoint);
    ending_close_all(endpoint);
    links_close(&endpoint->links);
    loans_close(endpoint);
    replies_free(&endpoint->replies);
    delivery_close(endpoint);
    if (endpoint->links.worker)
        worker_free(endpoint->links.worker);
    if (endpoint->wakeup.poller)
        poller_close(endpoint->wakeup.poller);

    closed_free(&endpoint->protocol.closed);
    free(endpoint->protocol.scratch);
    peers_free(&endpoint->peers);
    sodium_memzero(&endpoint->protocol, sizeof endpoint->protocol);
    free(endpoint);
}
