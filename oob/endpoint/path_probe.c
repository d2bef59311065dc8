#include "oob/endpoint/path_probe.h"

#include <stdlib.h>
#include <string.h>

#include "oob/endpoint/output.h"

/* A shorter silence is usually a peer that is busy, and probes would only add to its work. */
#define TROUBLE_AFTER (100 * MILLISECOND)

/* A peer that is silent a little longer may still be only busy. Until then, or until a part of its
 * time-out has passed, each round tries just one of each link's few next best routes. */
#define SWEEP_AFTER (2500 * MILLISECOND)
#define SWEEP_AFTER_UNCONFIRMED (300 * MILLISECOND)
#define SWEEP_AFTER_PARTS 8
#define NEXT_BEST_ROUTES 3

/* Rounds start at this pace. It slows with each early round, and with each sweep of all routes. */
#define ROUND_INTERVAL (50 * MILLISECOND)
#define SWEEP_INTERVAL_MAX (250 * MILLISECOND)
#define ROUNDS_A_TIMEOUT 64
#define RECHECK_ROUND 2 /* the early round at which the link looks at the quiet route */

/* How long an answer waits for a better one, and the first pause between attempts to improve. */
#define GRACE_MIN (10 * MILLISECOND)
#define BACKOFF_MAX 8 /* doublings of it */
#define GRACE_MAX (250 * MILLISECOND)

#define STRIKES_TO_NARROW 3
#define PING_ROUNDS 12
#define PING_INTERVAL_MAX (250 * MILLISECOND)

enum purpose {
    PROBE_DONE, /* only the results of a ping are left */
    PROBE_IMPROVE,
    PROBE_TROUBLE,
    PROBE_PING
};

struct path_probe {
    enum purpose purpose;
    bool is_kept; /* the user may yet ask for its results */
    uint64_t next_round_at, decide_at;

    /* While the route in use is quiet */
    uint8_t early_rounds, sweeps;
    uint64_t sweep_keys[LINKS]; /* where each link's sweep goes on; 0 if it is over */

    oob_event *pinged;
    uint64_t ping_until, ping_interval;

    struct paths paths;
};

bool path_probe_is_troubled(const struct peer *peer)
{
    const struct connection *connection = &peer->connection;

    if (!connection->traffic || !connection->remote)
        return false;
    return peer->refusal || (connection->traffic->silences >= (connection->confirmed ? 2U : 1U) &&
                             connection->answered_at &&
                             endpoint_of(peer)->now - connection->answered_at >= TROUBLE_AFTER);
}

static uint64_t grace(const struct peer *peer)
{
    return MIN(MAX(GRACE_MIN, 4 * (uint64_t)peer->connection.rtt.smoothed_ns), GRACE_MAX);
}

const struct path *path_probe_result(const struct peer *peer, const struct link_route *route)
{
    const struct paths *paths = peer->probe ? &peer->probe->paths : NULL;
    size_t place = paths ? paths_place_of(paths, route) : 0;

    return paths && place < paths->count ? &paths->items[place] : NULL;
}

static void relist(struct peer *peer, bool remember)
{
    struct path_probe *probe = peer->probe;

    paths_list(&probe->paths, peer, remember);
    memset(probe->sweep_keys, 0, sizeof probe->sweep_keys);
    probe->early_rounds = probe->sweeps = 0;
    probe->next_round_at = 0;
    probe->decide_at = NEVER;
}

static bool begin(struct peer *peer, enum purpose purpose)
{
    if (!peer->probe)
        peer->probe = calloc(1, sizeof *peer->probe);
    if (!peer->probe)
        return false;
    peer->probe->purpose = purpose;
    relist(peer, purpose == PROBE_IMPROVE);
    return true;
}

static void end_ping(struct peer *peer)
{
    struct path_probe *probe = peer->probe;
    oob_event *pinged = probe ? probe->pinged : NULL;

    if (!pinged)
        return;
    pinged->status = OOB_TIMED_OUT;
    for (size_t i = 0; i < probe->paths.count; i++)
        if (probe->paths.items[i].carried)
            pinged->status = OOB_OK;
    probe->pinged = NULL;
    events_raise(&endpoint_of(peer)->events, pinged);
}

void path_probe_free(struct peer *peer)
{
    end_ping(peer);
    free(peer->probe);
    peer->probe = NULL;
}

static void finish(struct peer *peer)
{
    end_ping(peer);
    peer->probe->purpose = PROBE_DONE;
    if (!peer->probe->is_kept)
        path_probe_free(peer);
}

static void start_round(struct peer *peer, uint64_t next_at)
{
    paths_start_round(&peer->probe->paths, endpoint_of(peer)->now);
    peer->probe->next_round_at = next_at;
}

static void decide(struct peer *peer)
{
    struct path_probe *probe = peer->probe;
    size_t active = paths_place_of(&probe->paths, &peer->route);
    uint16_t active_proven = active < probe->paths.count ? probe->paths.items[active].proven : 0;
    bool failed = path_probe_is_troubled(peer) && !active_proven;
    size_t best = 0;

    while (best < probe->paths.count && !probe->paths.items[best].proven)
        best++;
    if (best < active || (failed && best < probe->paths.count)) {
        struct link_route route = probe->paths.items[best].route;

        route.mtu = probe->paths.items[best].proven;
        routes_adopt(peer, &route, failed);
        peer->improve_at = 0;
        peer->backoff = 0;
    } else {
        routes_widen(peer, active_proven);
        if (active_proven && path_probe_is_troubled(peer))
            peer->connection.traffic->due |= DUE_PING;
    }

    for (size_t i = 0; i < probe->paths.count; i++)
        probe->paths.items[i].proven = 0;
    probe->decide_at = NEVER;
}

static void serve_ping(struct peer *peer, uint64_t now)
{
    struct path_probe *probe = peer->probe;
    bool is_complete = probe->paths.count > 0;

    for (size_t i = 0; i < probe->paths.count; i++)
        is_complete &= probe->paths.items[i].carried >= probe->paths.items[i].route.mtu;
    if (is_complete || now >= probe->ping_until) {
        decide(peer);
        finish(peer);
        peer_touch(peer);
    } else if (now >= probe->next_round_at) {
        start_round(peer, now + probe->ping_interval);
        for (size_t i = 0; i < probe->paths.count; i++)
            paths_measure(&probe->paths, peer, i, probe->paths.items[i].carried);
    }
}

static void recheck(const struct peer *peer)
{
    struct link *link = link_of(endpoint_of(peer), &peer->route);

    if (link && peer->route.remote.kind)
        link->operations->recheck(link, &peer->route);
}

static void try_next_best(struct peer *peer, enum link_index index)
{
    struct path_probe *probe = peer->probe;
    size_t places[NEXT_BEST_ROUTES];
    size_t count = 0;

    for (size_t i = 0; i < probe->paths.count && count < NEXT_BEST_ROUTES; i++)
        if (link_index_of(&probe->paths.items[i].route.remote) == index &&
            !route_equal(&probe->paths.items[i].route, &peer->route))
            places[count++] = i;
    if (count > 0)
        paths_knock(&probe->paths, peer, places[probe->early_rounds % count]);
}

static void sweep(struct peer *peer, uint64_t now)
{
    struct path_probe *probe = peer->probe;
    uint64_t pace = MIN(ROUND_INTERVAL * (probe->sweeps + 1U), SWEEP_INTERVAL_MAX);
    uint64_t longest = connection_timeout(&peer->connection) / ROUNDS_A_TIMEOUT;

    start_round(peer, now + MAX(MIN(pace, longest), MILLISECOND));
    recheck(peer);
    routes_send_news(peer);
    if (probe->paths.count < 2)
        return;

    /* A link with few routes does not wait for the other to end its sweep. */
    for (enum link_index index = 0; index < LINKS; index++)
        probe->sweep_keys[index] =
            paths_sweep(&probe->paths, peer, index, probe->sweep_keys[index]);
    if (!probe->sweep_keys[ON_UD] && !probe->sweep_keys[ON_UDP] && pace < SWEEP_INTERVAL_MAX)
        probe->sweeps++;
}

static void serve_trouble(struct peer *peer, uint64_t now)
{
    struct path_probe *probe = peer->probe;
    const struct connection *connection = &peer->connection;
    uint64_t sweep_at =
        connection->answered_at + MIN(connection->confirmed ? SWEEP_AFTER : SWEEP_AFTER_UNCONFIRMED,
                                      connection_timeout(connection) / SWEEP_AFTER_PARTS);

    if (now < probe->next_round_at)
        return;
    if (peer->refusal || now >= sweep_at) {
        sweep(peer, now);
        return;
    }

    start_round(peer, MIN(now + (ROUND_INTERVAL << probe->early_rounds), sweep_at));
    if (probe->early_rounds == RECHECK_ROUND)
        recheck(peer);

    size_t active = paths_place_of(&probe->paths, &peer->route);
    if (probe->paths.count > 1 && active < probe->paths.count)
        paths_knock(&probe->paths, peer, active);
    for (enum link_index index = 0; index < LINKS; index++)
        try_next_best(peer, index);
    probe->early_rounds += ROUND_INTERVAL << probe->early_rounds < SWEEP_AFTER;
}

static void serve_improvement(struct peer *peer, uint64_t now)
{
    struct path_probe *probe = peer->probe;
    size_t active = paths_place_of(&probe->paths, &peer->route);
    bool is_first = probe->next_round_at == 0;

    if (now < probe->next_round_at || probe->decide_at != NEVER)
        return;

    bool is_full =
        active == probe->paths.count || peer->route.mtu >= probe->paths.items[active].route.mtu;
    if (is_full && active == 0) {
        peer->improve_at = NEVER;
        finish(peer);
    } else if (is_first || (!is_full && probe->paths.items[active].span > 1)) {
        start_round(peer, now + grace(peer));
        for (size_t i = 0; is_first && i < active; i++)
            paths_knock(&probe->paths, peer, i);
        if (!is_full)
            paths_measure(&probe->paths, peer, active, peer->route.mtu);
    } else {
        peer->improve_at = now + (GRACE_MIN << peer->backoff);
        peer->backoff += peer->backoff < BACKOFF_MAX;
        finish(peer);
    }
}

/* Starts the probing that is called for, or ends one that no longer is. */
static void choose_purpose(struct peer *peer, uint64_t now)
{
    enum purpose purpose = peer->probe ? peer->probe->purpose : PROBE_DONE;

    if (purpose == PROBE_PING)
        return;
    if (path_probe_is_troubled(peer)) {
        if (purpose != PROBE_TROUBLE)
            begin(peer, PROBE_TROUBLE);
    } else if (purpose != PROBE_IMPROVE && now >= peer->improve_at && peer->connection.confirmed &&
               connection_has_unacknowledged(&peer->connection)) {
        begin(peer, PROBE_IMPROVE);
    } else if (purpose == PROBE_TROUBLE) {
        finish(peer);
    }
}

void path_probe_steer(struct peer *peer)
{
    const struct traffic *traffic = peer->connection.traffic;
    uint64_t now = endpoint_of(peer)->now;

    if (!peer->route.remote.kind && peer->connection.remote)
        routes_adopt_best(peer);
    if (traffic && traffic->flight.strikes >= STRIKES_TO_NARROW)
        routes_narrow(peer);
    if (peer->probe && peer->probe->purpose != PROBE_DONE && now >= peer->probe->decide_at)
        decide(peer);
}

void path_probe_run(struct peer *peer)
{
    uint64_t now = endpoint_of(peer)->now;

    choose_purpose(peer, now);
    struct path_probe *probe = peer->probe;
    if (!probe || probe->purpose == PROBE_DONE)
        return;
    if (peer->paths_changed)
        relist(peer, true);

    if (probe->purpose == PROBE_PING)
        serve_ping(peer, now);
    else if (probe->purpose == PROBE_TROUBLE)
        serve_trouble(peer, now);
    else
        serve_improvement(peer, now);
}

uint64_t path_probe_deadline(const struct peer *peer)
{
    const struct path_probe *probe = peer->probe;

    if (!probe || probe->purpose == PROBE_DONE)
        return NEVER;
    if (probe->purpose == PROBE_PING)
        return MIN(MIN(probe->decide_at, probe->next_round_at), probe->ping_until);
    return probe->decide_at != NEVER ? probe->decide_at : probe->next_round_at;
}

void path_probe_answer(struct peer *peer, const struct wire_frame *frame, size_t packet_size,
                       const struct link_route *source)
{
    struct link_route back = routes_way_back(endpoint_of(peer), source, frame);
    struct wire_frame answer = {.type = WIRE_PROBE_ANSWER,
                                .probe = {frame->probe.token, (uint32_t)packet_size}};

    /* If the first packet to come is a probe, the peer's first choice has failed, and so might
     * ours. */
    if (!peer->route.remote.kind && back.remote.kind)
        routes_adopt_source(peer, &back);
    output_frame(peer, &back, &answer, 0);
}

void path_probe_take_answer(struct peer *peer, const struct wire_frame *answer)
{
    struct path_probe *probe = peer->probe;
    uint64_t now = endpoint_of(peer)->now;

    if (!probe)
        return;

    /* Unasked, only a route that answers gets a large probe: others may lead to an absent host. */
    bool is_unasked = probe->purpose == PROBE_TROUBLE || probe->purpose == PROBE_IMPROVE;
    const struct path *path = paths_take_answer(&probe->paths, peer, answer, is_unasked);
    if (!path)
        return;

    bool is_unbeatable = path == probe->paths.items && path->proven == path->route.mtu;
    probe->decide_at = MIN(probe->decide_at, is_unbeatable ? now : now + grace(peer));
}

bool path_probe_ping(struct peer *peer, oob_peer handle, uint64_t timeout)
{
    oob_event *pinged = event_new(OOB_EVENT_PINGED, handle);

    if (pinged)
        end_ping(peer);
    if (!pinged || !begin(peer, PROBE_PING)) {
        free(pinged);
        return false;
    }

    struct path_probe *probe = peer->probe;
    probe->is_kept = true;
    probe->pinged = pinged;
    probe->ping_until = endpoint_of(peer)->now + timeout;
    probe->ping_interval = MIN(MAX(timeout / PING_ROUNDS, MILLISECOND), PING_INTERVAL_MAX);
    return true;
}

void path_probe_hand_over(struct peer *peer, struct peer *principal)
{
    if (!peer->probe || !peer->probe->pinged)
        return;
    path_probe_free(principal);
    principal->probe = peer->probe;
    principal->paths_changed = true;
    peer->probe = NULL;
}
