#include "oob/endpoint/path_probe.h"

#include <errno.h>
#include <stdlib.h>

#include "oob/endpoint/output.h"
#include "oob/endpoint/routes.h"

/* A shorter silence is usually a peer that is busy, and probes would only add to its work. */
#define TROUBLE_AFTER (100 * MILLISECOND)
#define RECHECK_AFTER (200 * MILLISECOND)

/* How long an answer waits for a better one, and the first pause between attempts to improve. */
#define GRACE_MIN (10 * MILLISECOND)
#define BACKOFF_MAX 8 /* doublings of it */
#define GRACE_MAX (250 * MILLISECOND)

#define STRIKES_TO_NARROW 3
#define LADDER_STEPS 8 /* a round narrows the doubt about a route's MTU this many times */
#define PING_ROUNDS 12
#define PING_INTERVAL_MAX (250 * MILLISECOND)
#define ROUNDS_TIMED 8

enum purpose {
    PROBE_DONE, /* only the results of a ping are left */
    PROBE_IMPROVE,
    PROBE_TROUBLE,
    PROBE_PING
};

struct path_probe {
    enum purpose purpose;
    bool is_kept;     /* the user may yet ask for its results */
    uint16_t episode; /* tells its answers from those to earlier lists of paths */
    uint8_t round;
    uint64_t round_at[ROUNDS_TIMED];
    uint64_t next_round_at, decide_at;
    uint32_t silences; /* the connection's, at the latest round */

    oob_event *pinged;
    uint64_t ping_until, ping_interval;

    size_t count;
    struct path paths[ROUTES_MAX];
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

static size_t place_of(const struct path_probe *probe, const struct link_route *route)
{
    size_t place = 0;

    while (place < probe->count && !route_equal(&probe->paths[place].route, route))
        place++;
    return place;
}

const struct path *path_probe_result(const struct peer *peer, const struct link_route *route)
{
    const struct path_probe *probe = peer->probe;
    size_t place = probe ? place_of(probe, route) : 0;

    return probe && place < probe->count ? &probe->paths[place] : NULL;
}

/* Lists the paths again. With `remember`, each keeps what it has shown so far. */
static void relist(struct peer *peer, bool remember)
{
    struct path_probe *probe = peer->probe;
    struct link_route routes[ROUTES_MAX];
    struct path paths[ROUTES_MAX];
    size_t count = routes_list(peer, routes);

    for (size_t i = 0; i < count; i++) {
        const struct path *earlier = remember ? path_probe_result(peer, &routes[i]) : NULL;

        paths[i] = earlier ? *earlier : (struct path){0};
        paths[i].route = routes[i];
        paths[i].proven = paths[i].span = 0;
        if (route_equal(&routes[i], &peer->route))
            peer->route.mtu = MIN(peer->route.mtu, routes[i].mtu);
    }
    memcpy(probe->paths, paths, count * sizeof *paths);
    probe->count = count;
    probe->episode = ++endpoint_of(peer)->paths.last_episode;
    peer->paths_changed = false;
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
    for (size_t i = 0; i < probe->count; i++)
        if (probe->paths[i].carried)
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

static void send_probe(struct peer *peer, size_t place, size_t size)
{
    struct path_probe *probe = peer->probe;
    struct path *path = &probe->paths[place];
    const struct link_local *local = routes_local(endpoint_of(peer), &path->route);
    uint8_t packed[ADDRESS_PACKED_MAX];
    struct wire_frame frame = {.type = WIRE_PROBE,
                               .probe.token = (uint32_t)probe->episode << 16 |
                                              (uint32_t)probe->round << 8 | (uint32_t)place,
                               .bytes = packed,
                               .size = local ? address_pack(&local->address, 1, packed) : 0};
    int failure = output_frame(peer, &path->route, &frame, size);

    path->tried = true;
    if (failure != EMSGSIZE || size == LINK_MTU_MIN)
        path->refusal = (uint8_t)failure;
}

/* Tries sizes above `known`, and returns whether a finer round could find more. */
static bool climb(struct peer *peer, size_t place, size_t known)
{
    struct path *path = &peer->probe->paths[place];
    size_t span = path->span > 1 ? path->span : path->route.mtu - known;
    size_t step = (span + LADDER_STEPS - 1) / LADDER_STEPS;

    for (size_t i = 1; i < LADDER_STEPS && known + i * step < path->route.mtu; i++)
        send_probe(peer, place, known + i * step);
    path->span = (uint16_t)step;
    return step > 1;
}

/* Probes a route that is known to carry `known` bytes, or 0. Returns as climb() does. */
static bool probe_route(struct peer *peer, size_t place, size_t known)
{
    size_t most = peer->probe->paths[place].route.mtu;

    if (known >= most)
        return false;
    if (known == 0 && most > LINK_MTU_MIN)
        send_probe(peer, place, LINK_MTU_MIN);
    send_probe(peer, place, most);
    return known > 0 && climb(peer, place, known);
}

static void start_round(struct peer *peer, uint64_t next_at)
{
    struct path_probe *probe = peer->probe;

    probe->round_at[++probe->round % ROUNDS_TIMED] = endpoint_of(peer)->now;
    probe->next_round_at = next_at;
}

static void decide(struct peer *peer)
{
    struct path_probe *probe = peer->probe;
    size_t active = place_of(probe, &peer->route);
    uint16_t active_proven = active < probe->count ? probe->paths[active].proven : 0;
    bool failed = path_probe_is_troubled(peer) && !active_proven;
    size_t best = 0;

    while (best < probe->count && !probe->paths[best].proven)
        best++;
    if (best < active || (failed && best < probe->count)) {
        struct link_route route = probe->paths[best].route;

        route.mtu = probe->paths[best].proven;
        routes_adopt(peer, &route, failed);
        peer->improve_at = 0;
        peer->backoff = 0;
    } else {
        routes_widen(peer, active_proven);
        if (active_proven && path_probe_is_troubled(peer))
            peer->connection.traffic->due |= DUE_PING;
    }

    for (size_t i = 0; i < probe->count; i++)
        probe->paths[i].proven = 0;
    probe->decide_at = NEVER;
}

static void serve_ping(struct peer *peer, uint64_t now)
{
    struct path_probe *probe = peer->probe;
    bool is_complete = probe->count > 0;

    for (size_t i = 0; i < probe->count; i++)
        is_complete &= probe->paths[i].carried >= probe->paths[i].route.mtu;
    if (is_complete || now >= probe->ping_until) {
        decide(peer);
        finish(peer);
        peer_touch(peer);
    } else if (now >= probe->next_round_at) {
        start_round(peer, now + probe->ping_interval);
        for (size_t i = 0; i < probe->count; i++)
            probe_route(peer, i, probe->paths[i].carried);
    }
}

/* Rounds keep the pace of the connection's own probes. */
static void serve_trouble(struct peer *peer, uint64_t now)
{
    struct path_probe *probe = peer->probe;
    uint32_t silences = peer->connection.traffic->silences;

    if (probe->next_round_at != 0 && probe->silences == silences)
        return;
    probe->silences = silences;
    start_round(peer, NEVER);

    if (peer->refusal || now - peer->connection.answered_at >= RECHECK_AFTER)
        links_recheck(&endpoint_of(peer)->links, now);
    for (size_t i = 0; probe->count > 1 && i < probe->count; i++)
        probe_route(peer, i, 0);
}

static void serve_improvement(struct peer *peer, uint64_t now)
{
    struct path_probe *probe = peer->probe;
    size_t active = place_of(probe, &peer->route);
    bool is_first = probe->next_round_at == 0;

    if (now < probe->next_round_at || probe->decide_at != NEVER)
        return;

    bool is_full = active == probe->count || peer->route.mtu >= probe->paths[active].route.mtu;
    if (is_full && active == 0) {
        peer->improve_at = NEVER;
        finish(peer);
    } else if (is_first || (!is_full && probe->paths[active].span > 1)) {
        start_round(peer, now + grace(peer));
        for (size_t i = 0; is_first && i < active; i++)
            probe_route(peer, i, 0);
        if (!is_full)
            probe_route(peer, active, peer->route.mtu);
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

    output_frame(peer, &back, &answer, 0);
}

void path_probe_take_answer(struct peer *peer, const struct wire_frame *answer)
{
    struct path_probe *probe = peer->probe;
    uint64_t now = endpoint_of(peer)->now;
    uint8_t place = (uint8_t)answer->probe.token;
    uint8_t round = (uint8_t)(answer->probe.token >> 8);

    if (!probe || answer->probe.token >> 16 != probe->episode || place >= probe->count)
        return;

    struct path *path = &probe->paths[place];
    if (answer->probe.size < LINK_MTU_MIN || answer->probe.size > path->route.mtu)
        return;
    path->carried = MAX(path->carried, (uint16_t)answer->probe.size);
    path->proven = MAX(path->proven, (uint16_t)answer->probe.size);
    if ((uint8_t)(probe->round - round) < ROUNDS_TIMED && answer->probe.size == path->carried)
        path->rtt_us = (uint32_t)((now - probe->round_at[round % ROUNDS_TIMED]) / MICROSECOND) + 1;

    bool is_unbeatable = place == 0 && path->proven == path->route.mtu;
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
