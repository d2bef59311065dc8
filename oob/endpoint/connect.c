/* The public calls on one peer. */
#include <errno.h>

#include "oob/endpoint/ending.h"
#include "oob/endpoint/error.h"
#include "oob/endpoint/hello.h"
#include "oob/endpoint/output.h"
#include "oob/endpoint/peers.h"
#include "oob/endpoint/progress.h"
#include "oob/endpoint/routes.h"
#include "oob/endpoint/search.h"

static int connect_listener(oob_endpoint *endpoint, const struct target *target, oob_peer *handle,
                            oob_error **error)
{
    struct peer *peer = peer_new(endpoint, true);
    int failure = peer ? hello_start(peer, target) : ENOMEM;

    if (!failure) {
        *handle = peer->handle;
        return OOB_OK;
    }
    peer_discard(endpoint, peer);
    if (failure == ENOMEM)
        return error_no_memory(error);
    return error_give(
        error, OOB_SYSTEM,
        help_report("host-unknown", HELP_ARGS("name", target->host, "cause", strerror(failure))));
}

static int connect_endpoint(oob_endpoint *endpoint, const struct target *target,
                            const char *address, oob_peer *handle, oob_error **error)
{
    struct peer *peer = peer_by_incarnation(endpoint, target->incarnation);

    if (target->incarnation == endpoint->protocol.incarnation)
        return error_give(error, OOB_INVALID, help_report("address-own", NULL));

    if (!peer) {
        peer = peer_new_identified(endpoint, target->incarnation, true);
        if (!peer || !routes_store(peer, &target->addresses)) {
            peer_discard(endpoint, peer);
            return error_no_memory(error);
        }
        if (!routes_adopt_best(peer)) {
            peer_discard(endpoint, peer);
            return error_give(error, OOB_NO_ROUTE,
                              help_report("no-common-route", HELP_ARGS("theirs", address, "ours",
                                                                       endpoint->address_text)));
        }
    } else if (!peer->connection.remote_serial && !routes_store(peer, &target->addresses)) {
        /* Until it has answered, a peer whose addresses have changed cannot tell us itself. */
        return error_no_memory(error);
    }
    *handle = peer->handle;
    return OOB_OK;
}

int oob_connect(oob_endpoint *endpoint, const char *address, oob_peer *peer, oob_error **error)
{
    struct target target;
    const char *fault = address_parse(address ? address : "", &target);

    if (fault)
        return error_give(
            error, OOB_INVALID,
            help_report("address-invalid", HELP_ARGS("address", address, "cause", fault)));
    if (endpoint->shut_down)
        return error_give(error, OOB_CLOSED, help_report("endpoint-shut-down", NULL));
    return target.incarnation ? connect_endpoint(endpoint, &target, address, peer, error)
                              : connect_listener(endpoint, &target, peer, error);
}

int oob_disconnect(oob_endpoint *endpoint, oob_peer peer)
{
    struct peer *found = peer_find(endpoint, peer);

    if (!found)
        return peer_missing_status(endpoint, peer);
    progress_enter(endpoint);
    ending_close(found, peer);
    output_flush(endpoint);
    progress_leave(endpoint);
    return OOB_OK;
}

int oob_watch(oob_endpoint *endpoint, oob_peer peer, int timeout_ms)
{
    struct peer *found = peer_find(endpoint, peer);

    if (!found)
        return peer_missing_status(endpoint, peer);
    if (timeout_ms < OOB_WATCH_SUSPENDED)
        return OOB_INVALID;

    /* The new limit counts from now. */
    found->connection.watch_ms = timeout_ms;
    found->connection.answered_at = 0;
    peer_touch(found);
    return OOB_OK;
}

int oob_ping(oob_endpoint *endpoint, oob_peer peer, int timeout_ms)
{
    struct peer *found = peer_find(endpoint, peer);

    if (!found)
        return peer_missing_status(endpoint, peer);
    if (timeout_ms <= 0)
        return OOB_INVALID;

    progress_enter(endpoint);
    bool started = search_ping(found, peer, (uint64_t)timeout_ms * MILLISECOND);
    peer_touch(found);
    progress_leave(endpoint);
    return started ? OOB_OK : OOB_NO_MEMORY;
}
