/* The public calls on one peer. */
#include <errno.h>
#include <string.h>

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
        if (!peer || !routes_store_target(peer, target)) {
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
    } else if (!peer->connection.remote_serial && !routes_store_target(peer, target)) {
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
    if (!lock_take(endpoint->lock))
        return error_inherited(error);

    int status;
    if (endpoint->shutdown.has_begun)
        status = error_give(error, OOB_CLOSED, help_report("endpoint-shut-down", NULL));
    else if (target.incarnation)
        status = connect_endpoint(endpoint, &target, address, peer, error);
    else
        status = connect_listener(endpoint, &target, peer, error);
    lock_release(endpoint->lock);
    return status;
}

/* Runs `action` on a live peer, and returns its status. */
static int act_on(oob_endpoint *endpoint, oob_peer handle, int timeout_ms,
                  int (*action)(struct peer *peer, oob_peer handle, int timeout_ms))
{
    if (!lock_take(endpoint->lock))
        return OOB_CLOSED;
    progress_enter(endpoint);

    struct peer *peer = peers_find(&endpoint->peers, handle);
    int status =
        peer ? action(peer, handle, timeout_ms) : peers_missing_status(&endpoint->peers, handle);

    progress_leave(endpoint);
    lock_release(endpoint->lock);
    return status;
}

int oob_disconnect(oob_endpoint *endpoint, oob_peer peer)
{
    if (!lock_take(endpoint->lock))
        return OOB_CLOSED;

    struct peer *found = peers_find(&endpoint->peers, peer);
    int status = found ? OOB_OK : peers_missing_status(&endpoint->peers, peer);
    if (found) {
        progress_enter(endpoint);
        ending_close(found, peer);
        links_flush(&endpoint->links);
        progress_leave(endpoint);
    }

    /* The program may free what it pointed to, though events of an ended peer still wait. */
    struct peer *ended = peers_named(&endpoint->peers, peer);
    if (ended)
        ended->context = NULL;

    /* A shutdown on another thread may have waited for this peer alone. */
    if (endpoint->shutdown.has_begun)
        wakeup_request(&endpoint->wakeup);
    lock_release(endpoint->lock);
    return status;
}

static int watch(struct peer *peer, oob_peer handle, int timeout_ms)
{
    (void)handle;
    if (timeout_ms < OOB_WATCH_SUSPENDED)
        return OOB_INVALID;

    /* The new limit counts from now. */
    peer->connection.watch_ms = timeout_ms;
    peer->connection.answered_at = 0;
    peer_touch(peer);
    return OOB_OK;
}

int oob_watch(oob_endpoint *endpoint, oob_peer peer, int timeout_ms)
{
    return act_on(endpoint, peer, timeout_ms, watch);
}

static int ping(struct peer *peer, oob_peer handle, int timeout_ms)
{
    if (timeout_ms <= 0)
        return OOB_INVALID;
    peer_touch(peer);
    return path_probe_ping(peer, handle, (uint64_t)timeout_ms * MILLISECOND) ? OOB_OK
                                                                             : OOB_NO_MEMORY;
}

int oob_ping(oob_endpoint *endpoint, oob_peer peer, int timeout_ms)
{
    return act_on(endpoint, peer, timeout_ms, ping);
}
