#include "oob/endpoint/idle.h"

#include "oob/endpoint/ending.h"

/* A sweep goes in steps, so that the answers to its pings do not come all at once. */
#define SLOTS_A_STEP 64
#define STEP_INTERVAL (20 * MILLISECOND)

/* A peer's `silent_sweeps`. */
enum {
    HEARD,
    MARKED,
    PINGED,
    SWEEPS_TO_END
};

static uint64_t sweep_interval(const oob_endpoint *endpoint)
{
    return (uint64_t)endpoint->settings.peer_timeout_ms * MILLISECOND * IDLE_TIMEOUTS_A_SWEEP;
}

static void visit(oob_endpoint *endpoint, struct peer *peer)
{
    struct connection *connection = &peer->connection;

    /* A connection that is not at rest has timers of its own, or is still repeating the ping. */
    if (connection->watch_ms != CONNECTION_UNWATCHED || connection->traffic)
        return;

    if (peer->silent_sweeps == HEARD) {
        peer->silent_sweeps = MARKED;
    } else if (peer->silent_sweeps == PINGED) {
        ending_idle(peer, 2 * sweep_interval(endpoint));
    } else if (connection_make_due(connection, DUE_PING)) {
        peer->silent_sweeps = PINGED;
        peer_touch(peer);
    }
}

static void step(oob_endpoint *endpoint)
{
    uint32_t *slot = &endpoint->idle.next_slot;
    uint32_t end = MIN(*slot + SLOTS_A_STEP, endpoint->peers.slot_count);

    for (; *slot < end; ++*slot) {
        struct peer *peer = peers_in_slot(&endpoint->peers, *slot);

        if (peer)
            visit(endpoint, peer);
    }

    endpoint->idle.due_at = endpoint->now + STEP_INTERVAL;
    if (*slot < endpoint->peers.slot_count)
        return;
    *slot = 0;
    endpoint->idle.due_at =
        --endpoint->idle.sweeps_left > 0 ? endpoint->now + sweep_interval(endpoint) : 0;
}

void idle_sweep(oob_endpoint *endpoint)
{
    bool has_grown = endpoint->idle.last_serial != endpoint->protocol.last_serial;

    endpoint->idle.last_serial = endpoint->protocol.last_serial;
    if (has_grown && endpoint->peers.count > IDLE_PEERS_SPARED) {
        /* The next sweep may come before the new peer is at rest. */
        endpoint->idle.sweeps_left = SWEEPS_TO_END + 1;
        if (!endpoint->idle.due_at)
            endpoint->idle.due_at = endpoint->now + sweep_interval(endpoint);
    }
    if (endpoint->now >= idle_deadline(endpoint))
        step(endpoint);
}
