/* The public calls on one peer. */
#include <errno.h>

#include "oob/endpoint/ending.h"
#include "oob/endpoint/error.h"
#include "oob/endpoint/hello.h"
#include "oob/endpoint/path_probe.h"
#include "oob/endpoint/progress.h"
#include "oob/endpoint/routes.h"

static int connect_listener(oob_endpoint *endpoint, const struct target *target, oob_peer *handle,
                            oob_error **error)
{
    struct peer *peer = peers_new(&endpoint->peers, true);
    int failure = peer ? hello_start(peer, target) : ENOMEM;

    if (!failure) {
        *handle = peer->handle;
        return OOB_OK;
    }
    peers_discard(&endpoint->peers, peer);
    if (failure == ENOMEM)
        return error_no_memory(error);
    return error_give(
        error, OOB_SYSTEM,
        help_report("host-unknown", HELP_ARGS("name", target->host, "cause", strerror(failure))));
}

static int connect_endpoint(oob_endpoint *endpoint, const struct target *target,
                            const char *address, oob_peer *handle, oob_error **error)
{
    struct peer *peer = peers_by_incarnation(&endpoint->peers, target->incarnation);

    if (target->incarnation == endpoint->protocol.incarnation)
        return error_give(error, OOB_INVALID, help_report("address-own", NULL));

    if (!peer) {
        peer = peers_new_identified(&endpoint->peers, target->incarnation, true);
        if (!peer || !routes_store(peer, &target->addresses)) {
            peers_discard(&endpoint->peers, peer);
            return error_no_memory(error);
        }
        if (!routes_adopt_best(peer)) {
            peers_discard(&endpoint->peers, peer);
            return error_give(
                error, OOB_NO_ROUTE,
                help_report("no-common-route",
                            HELP_ARGS("theirs", address, "ours", endpoint->links.address_text)));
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
    if (endpoint->shutdown.has_begun)
        return error_give(error, OOB_CLOSED, help_report("endpoint-shut-down", NULL));
    return target.incarnation ? connect_endpoint(endpoint, &target, address, peer, error)
                              : connect_listener(endpoint, &target, peer, error);
}

int oob_disconnect(oob_endpoint *endpoint, oob_peer peer)
{
    struct peer *found = peers_find(&endpoint->peers, peer);

    if (!found)
        return peers_missing_status(&endpoint->peers, peer);
    progress_enter(endpoint);
    ending_close(found, peer);
    links_flush(&endpoint->links);
    progress_leave(endpoint);
    return OOB_OK;
}

int oob_watch(oob_endpoint *endpoint, oob_peer peer, int timeout_ms)
{
    struct peer *found = peers_find(&endpoint->peers, peer);

    if (!found)
        return peers_missing_status(&endpoint->peers, peer);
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
    struct peer *found = peers_find(&endpoint->peers, peer);

    if (!found)
        return peers_missing_status(&endpoint->peers, peer);
    if (timeout_ms <= 0)
        return OOB_INVALID;

    progress_enter(endpoint);
    bool started = path_probe_ping(found, peer, (uint64_t)timeout_ms * MILLISECOND);
    peer_touch(found);
    progress_leave(endpoint);
    return started ? OOB_OK : OOB_NO_MEMORY;
}
