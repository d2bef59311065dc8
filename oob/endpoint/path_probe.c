#include "oob/endpoint/path_probe.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "oob/endpoint/output.h"
#include "oob/endpoint/routes.h"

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
#define LADDER_STEPS 8 /* a round narrows the doubt about a route's MTU this many times */
#define PING_ROUNDS 12
#define PING_INTERVAL_MAX (250 * MILLISECOND)
#define ROUNDS_TIMED 8

/* A token is an episode, then either a round and a path's place, or this flag and a route's id. */
#define TOKEN_EPISODE_SHIFT 16
#define TOKEN_ROUND_SHIFT 8
#define TOKEN_UNLISTED (RANKING_ID_MASK + 1)
#define ROUND_MASK 0x7f
#define ROUNDS 64 /* after which their numbers repeat */
#define ROUND_UNTIMED ROUNDS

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

    /* While the route in use is quiet */
    uint8_t early_rounds, sweeps;
    uint64_t sweep_keys[LINKS]; /* where each link's sweep goes on; 0 if it is over */

    oob_event *pinged;
    uint64_t ping_until, ping_interval;

    size_t count;
    struct path paths[ROUTES_MAX + 1]; /* the last for one that a sweep finds */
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

/* Returns 0 or the link's errno. */
static int send_token(struct peer *peer, const struct link_route *route, unsigned token,
                      size_t size)
{
    const struct link_local *local = routes_local(endpoint_of(peer), route);
    uint8_t packed[ADDRESS_PACKED_MAX];
    struct wire_frame frame = {.type = WIRE_PROBE,
                               .probe.token =
                                   (uint32_t)peer->probe->episode << TOKEN_EPISODE_SHIFT | token,
                               .bytes = packed,
                               .size = local ? address_pack(&local->address, 1, packed) : 0};

    return output_frame(peer, route, &frame, size);
}

static void send_in_round(struct peer *peer, unsigned round, size_t place, size_t size)
{
    struct path *path = &peer->probe->paths[place];
    int failure =
        send_token(peer, &path->route, round << TOKEN_ROUND_SHIFT | (unsigned)place, size);

    path->tried = true;
    if (failure != EMSGSIZE || size == LINK_MTU_MIN)
        path->refusal = (uint8_t)failure;
}

static void send_probe(struct peer *peer, size_t place, size_t size)
{
    send_in_round(peer, peer->probe->round, place, size);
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

    probe->round = (probe->round + 1) % ROUNDS;
    probe->round_at[probe->round % ROUNDS_TIMED] = endpoint_of(peer)->now;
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

static void recheck(const struct peer *peer)
{
    struct link *link = link_of(endpoint_of(peer), &peer->route);

    if (link && peer->route.remote.kind)
        link->operations->recheck(link, &peer->route);
}

static void try_next_best(struct peer *peer, enum link_index index)
{
    const struct path_probe *probe = peer->probe;
    size_t places[NEXT_BEST_ROUTES];
    size_t count = 0;

    for (size_t i = 0; i < probe->count && count < NEXT_BEST_ROUTES; i++)
        if (link_index_of(&probe->paths[i].route.remote) == index &&
            !route_equal(&probe->paths[i].route, &peer->route))
            places[count++] = i;
    if (count > 0)
        send_probe(peer, places[probe->early_rounds % count], LINK_MTU_MIN);
}

/* Probes a link's next batch of routes. */
static void sweep_on(struct peer *peer, enum link_index index)
{
    struct path_probe *probe = peer->probe;
    struct ranked_route batch[RANKING_BATCH];
    size_t count = routes_take_ranked(peer, index, probe->sweep_keys[index], batch);

    for (size_t i = 0; i < count; i++) {
        size_t place = place_of(probe, &batch[i].route);

        if (place < probe->count)
            send_probe(peer, place, LINK_MTU_MIN);
        else
            send_token(peer, &batch[i].route, TOKEN_UNLISTED | (batch[i].key & RANKING_ID_MASK),
                       LINK_MTU_MIN);
    }
    probe->sweep_keys[index] = count == RANKING_BATCH ? batch[count - 1].key + 1 : 0;
}

static void sweep(struct peer *peer, uint64_t now)
{
    struct path_probe *probe = peer->probe;
    uint64_t pace = MIN(ROUND_INTERVAL * (probe->sweeps + 1U), SWEEP_INTERVAL_MAX);

    start_round(peer, now + MIN(pace, connection_timeout(&peer->connection) / ROUNDS_A_TIMEOUT +
                                          MILLISECOND));
    recheck(peer);
    if (probe->count < 2)
        return;

    /* A link with few routes does not wait for the other to end its sweep. */
    for (enum link_index index = 0; index < LINKS; index++)
        sweep_on(peer, index);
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
    if (probe->count > 1 && place_of(probe, &peer->route) < probe->count)
        send_probe(peer, place_of(probe, &peer->route), LINK_MTU_MIN);
    for (enum link_index index = 0; index < LINKS; index++)
        try_next_best(peer, index);
    probe->early_rounds++;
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
            send_probe(peer, i, LINK_MTU_MIN);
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

/* Takes a route that a sweep has found into the list. Returns its place, or else none that exists.
 */
static size_t add_found(struct peer *peer, unsigned id)
{
    struct path_probe *probe = peer->probe;
    struct link_route route;

    if (peer->paths_changed || !routes_find_ranked(peer, id, &route))
        return SIZE_MAX;

    size_t place = place_of(probe, &route);
    if (place == probe->count && place <= ROUTES_MAX)
        probe->paths[probe->count++] = (struct path){.route = route, .tried = true};
    return place;
}

void path_probe_take_answer(struct peer *peer, const struct wire_frame *answer)
{
    struct path_probe *probe = peer->probe;
    uint64_t now = endpoint_of(peer)->now;
    uint32_t token = answer->probe.token;

    if (!probe || token >> TOKEN_EPISODE_SHIFT != probe->episode)
        return;

    bool is_listed = !(token & TOKEN_UNLISTED);
    size_t place = is_listed ? (uint8_t)token : add_found(peer, token & RANKING_ID_MASK);
    unsigned round = is_listed ? token >> TOKEN_ROUND_SHIFT & ROUND_MASK : ROUND_UNTIMED;
    if (place >= probe->count || answer->probe.size < LINK_MTU_MIN ||
        answer->probe.size > probe->paths[place].route.mtu)
        return;

    /* A route gets a large probe only once it has answered: others may wait for an absent host. */
    struct path *path = &probe->paths[place];
    if (probe->purpose != PROBE_PING && probe->purpose != PROBE_DONE && !path->proven &&
        answer->probe.size == LINK_MTU_MIN && path->route.mtu > LINK_MTU_MIN)
        send_in_round(peer, ROUND_UNTIMED, place, path->route.mtu);

    path->carried = MAX(path->carried, (uint16_t)answer->probe.size);
    path->proven = MAX(path->proven, (uint16_t)answer->probe.size);
    if (round < ROUNDS && (probe->round + ROUNDS - round) % ROUNDS < ROUNDS_TIMED &&
        answer->probe.size == path->carried)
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
