#include "oob/endpoint/deadlines.h"

static struct peer *at(const oob_endpoint *endpoint, uint32_t place)
{
    return endpoint->deadlines[place - 1];
}

static void put(oob_endpoint *endpoint, uint32_t place, struct peer *peer)
{
    endpoint->deadlines[place - 1] = peer;
    peer->deadline_place = place;
}

/* Puts a peer where it belongs, starting from the gap at `place`. */
static void sift(oob_endpoint *endpoint, uint32_t place, struct peer *peer)
{
    for (; place > 1 && at(endpoint, place / 2)->deadline > peer->deadline; place /= 2)
        put(endpoint, place, at(endpoint, place / 2));

    for (uint32_t child = 2 * place; child <= endpoint->deadline_count; child = 2 * place) {
        if (child < endpoint->deadline_count &&
            at(endpoint, child + 1)->deadline < at(endpoint, child)->deadline)
            child++;
        if (at(endpoint, child)->deadline >= peer->deadline)
            break;
        put(endpoint, place, at(endpoint, child));
        place = child;
    }
    put(endpoint, place, peer);
}

void deadline_set(oob_endpoint *endpoint, struct peer *peer, uint64_t deadline)
{
    if (deadline >= (peer->deadline_place ? peer->deadline : NEVER))
        return;
    peer->deadline = deadline;
    sift(endpoint, peer->deadline_place ? peer->deadline_place : ++endpoint->deadline_count, peer);
}

void deadline_cancel(oob_endpoint *endpoint, struct peer *peer)
{
    if (!peer->deadline_place)
        return;

    struct peer *last = at(endpoint, endpoint->deadline_count--);
    if (last != peer)
        sift(endpoint, peer->deadline_place, last);
    peer->deadline_place = 0;
}

uint64_t deadline_first(const oob_endpoint *endpoint)
{
    return endpoint->deadline_count ? at(endpoint, 1)->deadline : NEVER;
}

struct peer *deadline_take(oob_endpoint *endpoint)
{
    if (deadline_first(endpoint) > endpoint->now)
        return NULL;

    struct peer *peer = at(endpoint, 1);
    deadline_cancel(endpoint, peer);
    return peer;
}
