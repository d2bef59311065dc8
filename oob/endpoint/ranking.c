#include "oob/endpoint/ranking.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "oob/link/ip.h"

/* The fields of a key, from the least significant: the id, which is the way and the remote address;
 * what matters to this end alone; the link's rank; the distance between the rails. */
#define REMOTE_SHIFT 8
#define OWN_COST_SHIFT 16
#define RANK_SHIFT 24
#define SKEW_SHIFT 56
#define SKEW_ACROSS UINT8_MAX

_Static_assert(LINK_CANDIDATES_MAX <= 1 << REMOTE_SHIFT &&
                   ADDRESSES_MAX << REMOTE_SHIFT <= RANKING_ID_MASK,
               "every route has an id");

/* A remote address's place among the peer's others of its sort. */
struct rail {
    unsigned number, count;
};

static bool are_alike(const struct link_address *first, const struct link_address *second)
{
    return first->kind == second->kind && first->partition == second->partition &&
           ip_is_v4(first->host) == ip_is_v4(second->host) &&
           ip_is_link_local(first->host) == ip_is_link_local(second->host);
}

static struct rail rail_of(const struct address_list *remotes, size_t place)
{
    struct rail rail = {0};

    for (size_t i = 0; i < remotes->count; i++) {
        if (i == place)
            rail.number = rail.count;
        rail.count += are_alike(&remotes->items[i], &remotes->items[place]);
    }
    return rail;
}

/* Where one host has fewer ports, each of them is like several of the other's. */
static uint64_t skew(const struct link_candidate *candidate, struct rail remote)
{
    unsigned rails = MIN(candidate->rail_count, remote.count);

    if (candidate->is_across)
        return SKEW_ACROSS;
    return rails > 1 ? (uint64_t)abs((int)(candidate->rail % rails) - (int)(remote.number % rails))
                     : 0;
}

static size_t insert(struct ranked_route best[RANKING_BATCH], size_t count,
                     const struct link_route *route, uint64_t key)
{
    size_t place = count;

    while (place > 0 && best[place - 1].key > key)
        place--;
    if (place == RANKING_BATCH)
        return count;

    count = MIN(count + 1, RANKING_BATCH);
    memmove(best + place + 1, best + place, (count - 1 - place) * sizeof *best);
    best[place] = (struct ranked_route){*route, key};
    return count;
}

size_t ranking_take(struct link *link, const struct address_list *remotes,
                    const struct link_route *favoured, uint64_t from,
                    struct ranked_route best[RANKING_BATCH])
{
    struct link_candidate ways[LINK_CANDIDATES_MAX];
    size_t count = 0;

    for (size_t i = 0; i < remotes->count; i++) {
        size_t way_count =
            link->operations->candidates(link, &remotes->items[i], ways, LINK_CANDIDATES_MAX);
        struct rail rail = way_count > 1 ? rail_of(remotes, i) : (struct rail){0};

        for (size_t way = 0; way < way_count; way++) {
            const struct link_candidate *candidate = &ways[way];
            bool is_favoured = favoured && route_equal(&candidate->route, favoured);
            uint64_t own_cost = is_favoured ? 0 : 1 + candidate->is_far;
            uint64_t key = skew(candidate, rail) << SKEW_SHIFT |
                           (uint64_t)candidate->rank << RANK_SHIFT | own_cost << OWN_COST_SHIFT |
                           i << REMOTE_SHIFT | way;

            if (key >= from)
                count = insert(best, count, &candidate->route, key);
        }
    }
    return count;
}

bool ranking_find(struct link *link, const struct address_list *remotes, unsigned id,
                  struct link_route *route)
{
    struct link_candidate ways[LINK_CANDIDATES_MAX];
    size_t place = id >> REMOTE_SHIFT;
    size_t way = id % (1 << REMOTE_SHIFT);

    if (place >= remotes->count || way >= link->operations->candidates(link, &remotes->items[place],
                                                                       ways, LINK_CANDIDATES_MAX))
        return false;
    *route = ways[way].route;
    return true;
}

bool ranking_has(struct link *link, const struct address_list *remotes, struct link_route *route)
{
    struct link_candidate ways[LINK_CANDIDATES_MAX];

    for (size_t i = 0; i < remotes->count; i++) {
        size_t count =
            link->operations->candidates(link, &remotes->items[i], ways, LINK_CANDIDATES_MAX);

        for (size_t way = 0; way < count; way++) {
            if (route_equal(&ways[way].route, route)) {
                *route = ways[way].route;
                return true;
            }
        }
    }
    return false;
}

uint32_t ranking_best_rank(struct link *link, const struct link_address *remote)
{
    struct link_candidate ways[LINK_CANDIDATES_MAX];
    size_t count = link->operations->candidates(link, remote, ways, LINK_CANDIDATES_MAX);
    uint32_t best = UINT32_MAX;

    for (size_t way = 0; way < count; way++)
        best = MIN(best, ways[way].rank);
    return best;
}
