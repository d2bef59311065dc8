#include "oob/endpoint/deadlines.h"

static struct peer *at(const struct deadlines *deadlines, uint32_t place)
{
    return deadlines->heap[place - 1];
}

static void put(struct deadlines *deadlines, uint32_t place, struct peer *peer)
{
    deadlines->heap[place - 1] = peer;
    peer->deadline_place = place;
}

/* Puts a peer where it belongs, starting from the gap at `place`. */
static void sift(struct deadlines *deadlines, uint32_t place, struct peer *peer)
{
    for (; place > 1 && at(deadlines, place / 2)->deadline > peer->deadline; place /= 2)
        put(deadlines, place, at(deadlines, place / 2));

    for (uint32_t child = 2 * place; child <= deadlines->count; child = 2 * place) {
        if (child < deadlines->count &&
            at(deadlines, child + 1)->deadline < at(deadlines, child)->deadline)
            child++;
        if (at(deadlines, child)->deadline >= peer->deadline)
            break;
        put(deadlines, place, at(deadlines, child));
        place = child;
    }
    put(deadlines, place, peer);
}

void deadlines_set(struct deadlines *deadlines, struct peer *peer, uint64_t deadline)
{
    if (deadline >= (peer->deadline_place ? peer->deadline : NEVER))
        return;
    peer->deadline = deadline;
    sift(deadlines, peer->deadline_place ? peer->deadline_place : ++deadlines->count, peer);
}

void deadlines_cancel(struct deadlines *deadlines, struct peer *peer)
{
    if (!peer->deadline_place)
        return;

    struct peer *last = at(deadlines, deadlines->count--);
    if (last != peer)
        sift(deadlines, peer->deadline_place, last);
    peer->deadline_place = 0;
}

struct peer *deadlines_take(struct deadlines *deadlines, uint64_t now)
{
    if (deadlines_first(deadlines) > now)
        return NULL;

    struct peer *peer = at(deadlines, 1);
    deadlines_cancel(deadlines, peer);
    return peer;
}
