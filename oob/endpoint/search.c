#include "oob/endpoint/search.h"

#include <errno.h>
#include <stdlib.h>

#include "oob/endpoint/events.h"
#include "oob/endpoint/links.h"
#include "oob/endpoint/output.h"
#include "oob/endpoint/peers.h"
#include "oob/endpoint/routes.h"

/* A shorter silence is usually a peer that is busy, and probes would only add to its work. */
#define TROUBLE_AFTER (100 * MILLISECOND)
#define RECHECK_AFTER (200 * MILLISECOND)

/* How long an answer waits for a better one, and the first pause between attempts to improve. */
#define GRACE_MIN (10 * MILLISECOND)
#define PATIENCE_MAX 8 /* doublings of it */
#define GRACE_MAX (250 * MILLISECOND)

#define STRIKES_TO_NARROW 3
#define LADDER_STEPS 8 /* a round narrows the doubt about a route's MTU this many times */
#define PING_ROUNDS 12
#define PING_INTERVAL_MAX (250 * MILLISECOND)
#define ROUNDS_TIMED 8

enum purpose {
    SEARCH_DONE, /* only the results of a ping are left */
    SEARCH_IMPROVE,
    SEARCH_TROUBLE,
    SEARCH_PING
};

struct search {
    enum purpose purpose;
    bool is_outdated;
    bool is_kept;     /* the user may yet ask for its results */
    uint16_t episode; /* tells its answers from those to earlier lists of trials */
    uint8_t round;
    uint64_t round_at[ROUNDS_TIMED];
    uint64_t next_round_at, decide_at;
    uint32_t silences; /* the connection's, at the latest round */

    oob_event *pinged;
    uint64_t ping_until, ping_interval;

    size_t count;
    struct trial trials[ROUTES_MAX];
};

bool search_is_troubled(const struct peer *peer)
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

static size_t place_of(const struct search *search, const struct link_route *route)
{
    size_t place = 0;

    while (place < search->count && !route_equal(&search->trials[place].route, route))
        place++;
    return place;
}

const struct trial *search_trial(const struct peer *peer, const struct link_route *route)
{
    const struct search *search = peer->search;
    size_t place = search ? place_of(search, route) : 0;

    return search && place < search->count ? &search->trials[place] : NULL;
}

/* Lists the trials again. With `remember`, each keeps what it has shown so far. */
static void relist(struct peer *peer, bool remember)
{
    struct search *search = peer->search;
    struct link_route routes[ROUTES_MAX];
    struct trial trials[ROUTES_MAX];
    size_t count = routes_list(peer, routes);

    for (size_t i = 0; i < count; i++) {
        const struct trial *earlier = remember ? search_trial(peer, &routes[i]) : NULL;

        trials[i] = earlier ? *earlier : (struct trial){0};
        trials[i].route = routes[i];
        trials[i].proven = trials[i].span = 0;
        if (route_equal(&routes[i], &peer->route))
            peer->route.mtu = MIN(peer->route.mtu, routes[i].mtu);
    }
    memcpy(search->trials, trials, count * sizeof *trials);
    search->count = count;
    search->episode = ++endpoint_of(peer)->last_search;
    search->is_outdated = false;
    search->next_round_at = 0;
    search->decide_at = NEVER;
}

static bool begin(struct peer *peer, enum purpose purpose)
{
    if (!peer->search)
        peer->search = calloc(1, sizeof *peer->search);
    if (!peer->search)
        return false;
    peer->search->purpose = purpose;
    relist(peer, purpose == SEARCH_IMPROVE);
    return true;
}

static void end_ping(struct peer *peer)
{
    struct search *search = peer->search;
    oob_event *pinged = search ? search->pinged : NULL;

    if (!pinged)
        return;
    pinged->status = OOB_TIMED_OUT;
    for (size_t i = 0; i < search->count; i++)
        if (search->trials[i].carried)
            pinged->status = OOB_OK;
    search->pinged = NULL;
    event_raise(endpoint_of(peer), pinged);
}

void search_free(struct peer *peer)
{
    end_ping(peer);
    free(peer->search);
    peer->search = NULL;
}

static void finish(struct peer *peer)
{
    end_ping(peer);
    peer->search->purpose = SEARCH_DONE;
    if (!peer->search->is_kept)
        search_free(peer);
}

void search_outdate(struct peer *peer)
{
    if (peer->search)
        peer->search->is_outdated = true;
}

static void send_probe(struct peer *peer, size_t place, size_t size)
{
    struct search *search = peer->search;
    struct trial *trial = &search->trials[place];
    const struct link_local *local = routes_local(endpoint_of(peer), &trial->route);
    uint8_t packed[ADDRESS_PACKED_MAX];
    struct wire_frame probe = {.type = WIRE_PROBE,
                               .probe.token = (uint32_t)search->episode << 16 |
                                              (uint32_t)search->round << 8 | (uint32_t)place,
                               .bytes = packed,
                               .size = local ? address_pack(&local->address, 1, packed) : 0};
    int failure = output_frame(peer, &trial->route, &probe, size);

    trial->tried = true;
    if (failure != EMSGSIZE || size == LINK_MTU_MIN)
        trial->refusal = (uint8_t)failure;
}

/* Tries sizes above `known`, and returns whether a finer round could find more. */
static bool climb(struct peer *peer, size_t place, size_t known)
{
    struct trial *trial = &peer->search->trials[place];
    size_t span = trial->span > 1 ? trial->span : trial->route.mtu - known;
    size_t step = (span + LADDER_STEPS - 1) / LADDER_STEPS;

    for (size_t i = 1; i < LADDER_STEPS && known + i * step < trial->route.mtu; i++)
        send_probe(peer, place, known + i * step);
    trial->span = (uint16_t)step;
    return step > 1;
}

/* Probes a route that is known to carry `known` bytes, or 0. Returns as climb() does. */
static bool probe_route(struct peer *peer, size_t place, size_t known)
{
    size_t most = peer->search->trials[place].route.mtu;

    if (known >= most)
        return false;
    if (known == 0 && most > LINK_MTU_MIN)
        send_probe(peer, place, LINK_MTU_MIN);
    send_probe(peer, place, most);
    return known > 0 && climb(peer, place, known);
}

static void start_round(struct peer *peer, uint64_t next_at)
{
    struct search *search = peer->search;

    search->round_at[++search->round % ROUNDS_TIMED] = endpoint_of(peer)->now;
    search->next_round_at = next_at;
}

static void decide(struct peer *peer)
{
    struct search *search = peer->search;
    size_t active = place_of(search, &peer->route);
    uint16_t active_proven = active < search->count ? search->trials[active].proven : 0;
    bool failed = search_is_troubled(peer) && !active_proven;
    size_t best = 0;

    while (best < search->count && !search->trials[best].proven)
        best++;
    if (best < active || (failed && best < search->count)) {
        struct link_route route = search->trials[best].route;

        route.mtu = search->trials[best].proven;
        routes_adopt(peer, &route, failed);
        peer->improve_at = 0;
        peer->patience = 0;
    } else {
        routes_widen(peer, active_proven);
        if (active_proven && search_is_troubled(peer))
            peer->connection.traffic->due |= DUE_PING;
    }

    for (size_t i = 0; i < search->count; i++)
        search->trials[i].proven = 0;
    search->decide_at = NEVER;
}

static void serve_ping(struct peer *peer, uint64_t now)
{
    struct search *search = peer->search;
    bool is_complete = search->count > 0;

    for (size_t i = 0; i < search->count; i++)
        is_complete &= search->trials[i].carried >= search->trials[i].route.mtu;
    if (is_complete || now >= search->ping_until) {
        decide(peer);
        finish(peer);
        peer_touch(peer);
    } else if (now >= search->next_round_at) {
        start_round(peer, now + search->ping_interval);
        for (size_t i = 0; i < search->count; i++)
            probe_route(peer, i, search->trials[i].carried);
    }
}

/* Rounds keep the pace of the connection's own probes. */
static void serve_trouble(struct peer *peer, uint64_t now)
{
    struct search *search = peer->search;
    uint32_t silences = peer->connection.traffic->silences;

    if (search->next_round_at != 0 && search->silences == silences)
        return;
    search->silences = silences;
    start_round(peer, NEVER);

    if (peer->refusal || now - peer->connection.answered_at >= RECHECK_AFTER)
        links_recheck(endpoint_of(peer));
    for (size_t i = 0; search->count > 1 && i < search->count; i++)
        probe_route(peer, i, 0);
}

static void serve_improvement(struct peer *peer, uint64_t now)
{
    struct search *search = peer->search;
    size_t active = place_of(search, &peer->route);
    bool is_first = search->next_round_at == 0;

    if (now < search->next_round_at || search->decide_at != NEVER)
        return;

    bool is_full = active == search->count || peer->route.mtu >= search->trials[active].route.mtu;
    if (is_full && active == 0) {
        peer->improve_at = NEVER;
        finish(peer);
    } else if (is_first || (!is_full && search->trials[active].span > 1)) {
        start_round(peer, now + grace(peer));
        for (size_t i = 0; is_first && i < active; i++)
            probe_route(peer, i, 0);
        if (!is_full)
            probe_route(peer, active, peer->route.mtu);
    } else {
        peer->improve_at = now + (GRACE_MIN << peer->patience);
        peer->patience += peer->patience < PATIENCE_MAX;
        finish(peer);
    }
}

/* Starts the search that is called for, or ends one that no longer is. */
static void choose_purpose(struct peer *peer, uint64_t now)
{
    enum purpose purpose = peer->search ? peer->search->purpose : SEARCH_DONE;

    if (purpose == SEARCH_PING)
        return;
    if (search_is_troubled(peer)) {
        if (purpose != SEARCH_TROUBLE)
            begin(peer, SEARCH_TROUBLE);
    } else if (purpose != SEARCH_IMPROVE && now >= peer->improve_at && peer->connection.confirmed &&
               connection_has_unacknowledged(&peer->connection)) {
        begin(peer, SEARCH_IMPROVE);
    } else if (purpose == SEARCH_TROUBLE) {
        finish(peer);
    }
}

void search_steer(struct peer *peer)
{
    const struct traffic *traffic = peer->connection.traffic;
    uint64_t now = endpoint_of(peer)->now;

    if (!peer->route.remote.kind && peer->connection.remote)
        routes_adopt_best(peer);
    if (traffic && traffic->flight.strikes >= STRIKES_TO_NARROW)
        routes_narrow(peer);
    if (peer->search && peer->search->purpose != SEARCH_DONE && now >= peer->search->decide_at)
        decide(peer);
}

void search_probe(struct peer *peer)
{
    uint64_t now = endpoint_of(peer)->now;

    choose_purpose(peer, now);
    struct search *search = peer->search;
    if (!search || search->purpose == SEARCH_DONE)
        return;
    if (search->is_outdated)
        relist(peer, true);

    if (search->purpose == SEARCH_PING)
        serve_ping(peer, now);
    else if (search->purpose == SEARCH_TROUBLE)
        serve_trouble(peer, now);
    else
        serve_improvement(peer, now);
}

uint64_t search_deadline(const struct peer *peer)
{
    const struct search *search = peer->search;

    if (!search || search->purpose == SEARCH_DONE)
        return NEVER;
    if (search->purpose == SEARCH_PING)
        return MIN(MIN(search->decide_at, search->next_round_at), search->ping_until);
    return search->decide_at != NEVER ? search->decide_at : search->next_round_at;
}

void search_take_probe(struct peer *peer, const struct wire_frame *probe, size_t packet_size)
{
    const oob_endpoint *endpoint = endpoint_of(peer);
    struct link_route back = routes_way_back(endpoint, endpoint->source, probe);
    struct wire_frame answer = {.type = WIRE_PROBE_ANSWER,
                                .probe = {probe->probe.token, (uint32_t)packet_size}};

    output_frame(peer, &back, &answer, 0);
}

void search_take_answer(struct peer *peer, const struct wire_frame *answer)
{
    struct search *search = peer->search;
    uint64_t now = endpoint_of(peer)->now;
    uint8_t place = (uint8_t)answer->probe.token;
    uint8_t round = (uint8_t)(answer->probe.token >> 8);

    if (!search || answer->probe.token >> 16 != search->episode || place >= search->count)
        return;

    struct trial *trial = &search->trials[place];
    if (answer->probe.size < LINK_MTU_MIN || answer->probe.size > trial->route.mtu)
        return;
    trial->carried = MAX(trial->carried, (uint16_t)answer->probe.size);
    trial->proven = MAX(trial->proven, (uint16_t)answer->probe.size);
    if ((uint8_t)(search->round - round) < ROUNDS_TIMED && answer->probe.size == trial->carried)
        trial->rtt_us =
            (uint32_t)((now - search->round_at[round % ROUNDS_TIMED]) / MICROSECOND) + 1;

    bool is_unbeatable = place == 0 && trial->proven == trial->route.mtu;
    search->decide_at = MIN(search->decide_at, is_unbeatable ? now : now + grace(peer));
}

bool search_ping(struct peer *peer, oob_peer handle, uint64_t timeout)
{
    oob_event *pinged = event_new(OOB_EVENT_PINGED, handle);

    if (pinged)
        end_ping(peer);
    if (!pinged || !begin(peer, SEARCH_PING)) {
        free(pinged);
        return false;
    }

    struct search *search = peer->search;
    search->is_kept = true;
    search->pinged = pinged;
    search->ping_until = endpoint_of(peer)->now + timeout;
    search->ping_interval = MIN(MAX(timeout / PING_ROUNDS, MILLISECOND), PING_INTERVAL_MAX);
    return true;
}

void search_hand_over(struct peer *peer, struct peer *principal)
{
    if (!peer->search || !peer->search->pinged)
        return;
    search_free(principal);
    principal->search = peer->search;
    principal->search->is_outdated = true;
    peer->search = NULL;
}
