/* oob_shutdown(): waits for what was sent, then says goodbye. */
#include "oob/endpoint/describe.h"
#include "oob/endpoint/ending.h"
#include "oob/endpoint/error.h"
#include "oob/endpoint/progress.h"

/* How long a shutdown waits for its last packets to leave, and for the device to let go. */
#define FAREWELL_WAIT (50 * MILLISECOND)
#define RECALL_WAIT (5 * SECOND)

static void take_turn(oob_endpoint *endpoint, uint64_t until)
{
    progress_wait(endpoint, until);
    endpoint->now = poller_now();
}

/* A peer that is shutting down too would lose its last messages if we left first. */
static bool awaits_final_messages(const oob_endpoint *endpoint)
{
    for (uint32_t slot = 0; slot < endpoint->peers.slot_count; slot++) {
        const struct peer *peer = peers_in_slot(&endpoint->peers, slot);

        if (peer && connection_awaits_final(&peer->connection))
            return true;
    }
    return false;
}

static void await_acknowledgements(oob_endpoint *endpoint, uint64_t until)
{
    endpoint->protocol.is_finishing = true;
    for (uint32_t slot = 0; slot < endpoint->peers.slot_count; slot++) {
        struct peer *peer = peers_in_slot(&endpoint->peers, slot);

        if (peer && connection_has_unacknowledged(&peer->connection))
            peer_touch(peer);
        if (peer)
            connection_finish(&peer->connection);
    }

    /* The peers are told before another thread can get the lock and see that we have begun. */
    progress_turn(endpoint);
    endpoint->now = poller_now();
    while ((endpoint->protocol.queued > 0 || awaits_final_messages(endpoint)) &&
           endpoint->now < until)
        take_turn(endpoint, until);
}

static int judge_shutdown(const oob_endpoint *endpoint, int timeout_ms, oob_error **error)
{
    char name[DESCRIPTION_MAX];
    size_t waiting = 0;

    for (uint32_t slot = 0; slot < endpoint->peers.slot_count; slot++) {
        const struct peer *peer = peers_in_slot(&endpoint->peers, slot);

        if (peer && connection_has_unacknowledged(&peer->connection) && waiting++ == 0)
            describe_peer(peer, name);
    }

    if (waiting > 0)
        return error_give(
            error, OOB_TIMED_OUT,
            help_report("shutdown-timed-out", HELP_ARGS("count", HELP_NUMBER(waiting), "peer", name,
                                                        "milliseconds", HELP_NUMBER(timeout_ms))));
    if (endpoint->shutdown.undelivered > 0)
        return error_give(
            error, OOB_CLOSED,
            help_report("shutdown-peers-gone",
                        HELP_ARGS("count", HELP_NUMBER(endpoint->shutdown.undelivered))));
    return OOB_OK;
}

static int shut_down(oob_endpoint *endpoint, int timeout_ms, oob_error **error)
{
    if (endpoint->shutdown.has_begun)
        return error_give(error, OOB_CLOSED, help_report("endpoint-shut-down", NULL));

    progress_enter(endpoint);
    endpoint->shutdown.has_begun = true;
    await_acknowledgements(endpoint, progress_deadline(endpoint, timeout_ms));

    int status = judge_shutdown(endpoint, timeout_ms, error);
    ending_close_all(endpoint);

    uint64_t ended_at = endpoint->now;
    while (endpoint->replies.first && endpoint->now < ended_at + FAREWELL_WAIT)
        take_turn(endpoint, ended_at + FAREWELL_WAIT);
    while (endpoint->loans.recalled && endpoint->now < ended_at + RECALL_WAIT)
        take_turn(endpoint, ended_at + RECALL_WAIT);
    endpoint->shutdown.has_ended = true;
    progress_leave(endpoint);

    /* The progress thread stood by for the wait, and other threads' waits are over now. */
    if (endpoint->wakeup.standby)
        standby_end_at(endpoint->wakeup.standby, endpoint->now + STANDBY_INTERVAL);
    wakeup_request(&endpoint->wakeup);
    return status;
}

int oob_shutdown(oob_endpoint *endpoint, int timeout_ms, oob_error **error)
{
    if (!lock_take(endpoint->lock))
        return error_inherited(error);
    int status = shut_down(endpoint, timeout_ms, error);
    lock_release(endpoint->lock);
    return status;
}
