/* An endpoint's life: open, shut down, close. */
#include <stdlib.h>

#include <sodium.h>

#include "oob/endpoint/describe.h"
#include "oob/endpoint/ending.h"
#include "oob/endpoint/error.h"
#include "oob/endpoint/links.h"
#include "oob/endpoint/loans.h"
#include "oob/endpoint/output.h"
#include "oob/endpoint/peers.h"
#include "oob/endpoint/poller.h"
#include "oob/endpoint/progress.h"
#include "oob/endpoint/routes.h"
#include "oob/endpoint/search.h"
#include "oob/link/worker.h"

/* How long a shutdown waits for its last packets to leave, and for the device to let go. */
#define FAREWELL_WAIT (50 * MILLISECOND)
#define RECALL_WAIT (5 * SECOND)

static bool take_routing(struct connection *connection, const struct wire_frame *frame,
                         size_t packet_size)
{
    struct peer *peer = peer_of(connection);

    if (frame->type == WIRE_ROUTES)
        return routes_take(peer, frame);
    if (frame->type == WIRE_PROBE)
        search_take_probe(peer, frame, packet_size);
    else
        search_take_answer(peer, frame);
    return true;
}

static void take_woken(struct connection *connection)
{
    peer_touch(peer_of(connection));
}

static const struct protocol_hooks hooks = {
    .returned = loan_end,
    .advanced = loan_advance,
    .routing = take_routing,
    .describe_routes = links_describe,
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
                   .deliver = event_deliver},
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

    int failure = poller_open(&endpoint->poller);
    if (failure)
        return error_give(error, error_status(failure),
                          help_report("endpoint-failed", HELP_ARGS("cause", strerror(failure))));

    endpoint->worker = worker_new(poller_wake_fd(endpoint->poller));
    if (!endpoint->worker || !events_open(endpoint) ||
        !start_protocol(endpoint, config_key(config)))
        return error_no_memory(error);
    return links_open(endpoint, error);
}

int oob_open(const oob_config *config, oob_endpoint **endpoint, oob_error **error)
{
    oob_endpoint *opened = calloc(1, sizeof *opened);

    if (!opened)
        return error_no_memory(error);

    int status = start(opened, config, error);
    if (status == OOB_OK)
        *endpoint = opened;
    else
        oob_close(opened);
    return status;
}

const char *oob_address(const oob_endpoint *endpoint)
{
    return endpoint->address_text;
}

static void end_all(oob_endpoint *endpoint)
{
    for (uint32_t slot = 0; slot < endpoint->slot_count; slot++) {
        struct peer *peer = peer_in_slot(endpoint, slot);

        if (peer)
            ending_close(peer, OOB_PEER_NONE);
    }
    output_flush(endpoint);
}

static void take_turn(oob_endpoint *endpoint, uint64_t until)
{
    progress_turn(endpoint, until);
    endpoint->now = poller_now();
}

static void await_acknowledgements(oob_endpoint *endpoint, uint64_t until)
{
    /* A ping is answered at once, where data alone would wait for a reply to ride on. */
    for (uint32_t slot = 0; slot < endpoint->slot_count; slot++) {
        struct peer *peer = peer_in_slot(endpoint, slot);

        if (peer && connection_has_unacknowledged(&peer->connection)) {
            connection_make_due(&peer->connection, DUE_PING);
            peer_touch(peer);
        }
    }

    take_turn(endpoint, 0);
    while (endpoint->protocol.queued > 0 && endpoint->now < until)
        take_turn(endpoint, until);
}

static int judge_shutdown(const oob_endpoint *endpoint, int timeout_ms, oob_error **error)
{
    char name[DESCRIPTION_MAX];
    size_t waiting = 0;

    for (uint32_t slot = 0; slot < endpoint->slot_count; slot++) {
        const struct peer *peer = peer_in_slot(endpoint, slot);

        if (peer && connection_has_unacknowledged(&peer->connection) && waiting++ == 0)
            describe_peer(peer, name);
    }

    if (waiting > 0)
        return error_give(
            error, OOB_TIMED_OUT,
            help_report("shutdown-timed-out", HELP_ARGS("count", HELP_NUMBER(waiting), "peer", name,
                                                        "milliseconds", HELP_NUMBER(timeout_ms))));
    if (endpoint->undelivered > 0)
        return error_give(error, OOB_CLOSED,
                          help_report("shutdown-peers-gone",
                                      HELP_ARGS("count", HELP_NUMBER(endpoint->undelivered))));
    return OOB_OK;
}

int oob_shutdown(oob_endpoint *endpoint, int timeout_ms, oob_error **error)
{
    if (endpoint->shut_down)
        return error_give(error, OOB_CLOSED, help_report("endpoint-shut-down", NULL));

    progress_enter(endpoint);
    endpoint->shut_down = true;
    endpoint->undelivered = 0;
    await_acknowledgements(endpoint, progress_deadline(endpoint, timeout_ms));

    int status = judge_shutdown(endpoint, timeout_ms, error);
    end_all(endpoint);

    uint64_t ended_at = endpoint->now;
    while (endpoint->replies && endpoint->now < ended_at + FAREWELL_WAIT)
        take_turn(endpoint, ended_at + FAREWELL_WAIT);
    while (endpoint->recalled && endpoint->now < ended_at + RECALL_WAIT)
        take_turn(endpoint, ended_at + RECALL_WAIT);
    progress_leave(endpoint);
    return status;
}

void oob_close(oob_endpoint *endpoint)
{
    if (!endpoint)
        return;

    progress_enter(endpoint);
    end_all(endpoint);
    links_close(endpoint);
    loans_close(endpoint);
    output_close(endpoint);
    events_close(endpoint);
    if (endpoint->worker)
        worker_free(endpoint->worker);
    if (endpoint->poller)
        poller_close(endpoint->poller);

    closed_free(&endpoint->protocol.closed);
    free(endpoint->protocol.scratch);
    free(endpoint->slots);
    free(endpoint->deadlines);
    sodium_memzero(&endpoint->protocol, sizeof endpoint->protocol);
    free(endpoint);
}
