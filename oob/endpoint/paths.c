#include "oob/endpoint/paths.h"

#include <errno.h>

#include "oob/endpoint/output.h"

#define LADDER_STEPS 8 /* a round narrows the doubt about a route's MTU this many times */

/* A token is an episode, then either a round and a path's place, or this flag and a route's id. */
#define TOKEN_EPISODE_SHIFT 16
#define TOKEN_ROUND_SHIFT 8
#define TOKEN_UNLISTED (RANKING_ID_MASK + 1)
#define ROUND_MASK 0x7f
#define ROUNDS 64 /* after which their numbers repeat */
#define ROUND_UNTIMED ROUNDS

size_t paths_place_of(const struct paths *paths, const struct link_route *route)
{
    size_t place = 0;

    while (place < paths->count && !route_equal(&paths->items[place].route, route))
        place++;
    return place;
}

void paths_list(struct paths *paths, struct peer *peer, bool remember)
{
    struct link_route routes[ROUTES_MAX];
    struct path items[ROUTES_MAX];
    size_t count = routes_list(peer, routes);

    for (size_t i = 0; i < count; i++) {
        size_t earlier = remember ? paths_place_of(paths, &routes[i]) : paths->count;

        items[i] = earlier < paths->count ? paths->items[earlier] : (struct path){0};
        items[i].route = routes[i];
        items[i].proven = items[i].span = 0;
        if (route_equal(&routes[i], &peer->route))
            peer->route.mtu = MIN(peer->route.mtu, routes[i].mtu);
    }
    memcpy(paths->items, items, count * sizeof *items);
    paths->count = count;
    paths->episode = ++endpoint_of(peer)->paths.last_episode;
    peer->paths_changed = false;
}

void paths_start_round(struct paths *paths, uint64_t now)
{
    paths->round = (paths->round + 1) % ROUNDS;
    paths->round_at[paths->round % PATHS_ROUNDS_TIMED] = now;
}

/* Returns 0 or the link's errno. */
static int send_token(const struct paths *paths, struct peer *peer, const struct link_route *route,
                      unsigned token, size_t size)
{
    const struct link_local *local = routes_local(endpoint_of(peer), route);
    uint8_t packed[ADDRESS_PACKED_MAX];
    struct wire_frame frame = {
        .type = WIRE_PROBE,
        .probe.token = (uint32_t)paths->episode << TOKEN_EPISODE_SHIFT | token,
        .bytes = packed,
        .size = local ? address_pack(&local->address, 1, packed) : 0,
    };

    return output_frame(peer, route, &frame, size);
}

static void send_probe(struct paths *paths, struct peer *peer, unsigned round, size_t place,
                       size_t size)
{
    struct path *path = &paths->items[place];
    int failure =
        send_token(paths, peer, &path->route, round << TOKEN_ROUND_SHIFT | (unsigned)place, size);

    path->tried = true;
    if (failure != EMSGSIZE || size == LINK_MTU_MIN)
        path->refusal = (uint8_t)failure;
}

void paths_knock(struct paths *paths, struct peer *peer, size_t place)
{
    send_probe(paths, peer, paths->round, place, LINK_MTU_MIN);
}

uint64_t paths_sweep(struct paths *paths, struct peer *peer, enum link_index index, uint64_t key)
{
    struct ranked_route batch[RANKING_BATCH];
    size_t count = routes_take_ranked(peer, index, key, batch);

    for (size_t i = 0; i < count; i++) {
        size_t place = paths_place_of(paths, &batch[i].route);

        if (place < paths->count)
            paths_knock(paths, peer, place);
        else
            send_token(paths, peer, &batch[i].route,
                       TOKEN_UNLISTED | (batch[i].key & RANKING_ID_MASK), LINK_MTU_MIN);
    }
    return count == RANKING_BATCH ? batch[count - 1].key + 1 : 0;
}

void paths_measure(struct paths *paths, struct peer *peer, size_t place, size_t known)
{
    struct path *path = &paths->items[place];
    size_t most = path->route.mtu;

    if (known >= most)
        return;
    if (known == 0 && most > LINK_MTU_MIN)
        paths_knock(paths, peer, place);
    send_probe(paths, peer, paths->round, place, most);
    if (known == 0)
        return;

    size_t span = path->span > 1 ? path->span : most - known;
    size_t step = (span + LADDER_STEPS - 1) / LADDER_STEPS;

    for (size_t i = 1; i < LADDER_STEPS && known + i * step < most; i++)
        send_probe(paths, peer, paths->round, place, known + i * step);
    path->span = (uint16_t)step;
}

/* Takes a route that a sweep has found into the list. Returns its place, or at least `count`. */
static size_t add_found(struct paths *paths, const struct peer *peer, unsigned id)
{
    struct link_route route;

    if (peer->paths_changed || !routes_find_ranked(peer, id, &route))
        return paths->count;

    size_t place = paths_place_of(paths, &route);
    if (place == paths->count && place <= ROUTES_MAX)
        paths->items[paths->count++] = (struct path){.route = route, .tried = true};
    return place;
}

const struct path *paths_take_answer(struct paths *paths, struct peer *peer,
                                     const struct wire_frame *answer, bool follow_up)
{
    uint32_t token = answer->probe.token;
    uint32_t size = answer->probe.size;

    if (token >> TOKEN_EPISODE_SHIFT != paths->episode)
        return NULL;

    bool is_listed = !(token & TOKEN_UNLISTED);
    size_t place = is_listed ? (uint8_t)token : add_found(paths, peer, token & RANKING_ID_MASK);
    unsigned round = is_listed ? token >> TOKEN_ROUND_SHIFT & ROUND_MASK : ROUND_UNTIMED;
    if (place >= paths->count || size < LINK_MTU_MIN || size > paths->items[place].route.mtu)
        return NULL;

    struct path *path = &paths->items[place];
    if (follow_up && !path->proven && size == LINK_MTU_MIN && path->route.mtu > size)
        send_probe(paths, peer, ROUND_UNTIMED, place, path->route.mtu);

    path->carried = MAX(path->carried, (uint16_t)size);
    path->proven = MAX(path->proven, (uint16_t)size);

    bool is_timed = round < ROUNDS && (paths->round + ROUNDS - round) % ROUNDS < PATHS_ROUNDS_TIMED;
    if (is_timed && size == path->carried) {
        uint64_t sent_at = paths->round_at[round % PATHS_ROUNDS_TIMED];

        path->rtt_us = (uint32_t)((endpoint_of(peer)->now - sent_at) / MICROSECOND) + 1;
    }
    return path;
}
