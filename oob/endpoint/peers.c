#include "oob/endpoint/peers.h"

#include <stdlib.h>

#include <utlist.h>

#include "oob/endpoint/deadlines.h"
#include "oob/endpoint/hello.h"
#include "oob/endpoint/progress.h"
#include "oob/endpoint/search.h"

/* A handle is the connection's serial number, which is never reused, above its slot. */
#define SLOT_BITS 24
#define SLOTS_MAX ((uint32_t)1 << SLOT_BITS)
#define SLOTS_FIRST 16

static uint32_t slot_of(oob_peer handle)
{
    return handle & (SLOTS_MAX - 1);
}

static bool grow(oob_endpoint *endpoint)
{
    uint32_t capacity = MAX(2 * endpoint->slot_capacity, SLOTS_FIRST);

    if (capacity > SLOTS_MAX)
        return false;
    union peer_slot *slots = realloc(endpoint->slots, capacity * sizeof *slots);
    if (!slots)
        return false;
    endpoint->slots = slots;

    struct peer **deadlines = realloc(endpoint->deadlines, capacity * sizeof *deadlines);
    if (!deadlines)
        return false;
    endpoint->deadlines = deadlines;
    endpoint->slot_capacity = capacity;
    return true;
}

struct peer *peer_new(oob_endpoint *endpoint, bool initiator)
{
    uint32_t slot = endpoint->first_free ? endpoint->first_free - 1 : endpoint->slot_count;

    if (slot == endpoint->slot_capacity && !grow(endpoint))
        return NULL;
    struct peer *peer = calloc(1, sizeof *peer);
    if (!peer || !connection_init(&peer->connection, &endpoint->protocol, slot, initiator)) {
        free(peer);
        return NULL;
    }

    if (endpoint->first_free)
        endpoint->first_free = (uint32_t)(endpoint->slots[slot].free / 2);
    else
        endpoint->slot_count++;
    endpoint->slots[slot].peer = peer;
    endpoint->counters.peers++;
    peer->handle = peer->connection.serial << SLOT_BITS | slot;
    peer->improve_at = NEVER;
    peer_touch(peer);
    return peer;
}

bool peer_identify(struct peer *peer, uint64_t incarnation)
{
    oob_endpoint *endpoint = endpoint_of(peer);

    connection_identify(&peer->connection, incarnation);
    HASH_ADD(hh, endpoint->by_incarnation, connection.remote, sizeof incarnation, peer);
    if (!peer->hh.tbl)
        peer->connection.remote = 0;
    return peer->connection.remote;
}

struct peer *peer_new_identified(oob_endpoint *endpoint, uint64_t incarnation, bool initiator)
{
    struct peer *peer = peer_new(endpoint, initiator);

    if (!peer || peer_identify(peer, incarnation))
        return peer;
    peer_discard(endpoint, peer);
    return NULL;
}

static void empty(oob_endpoint *endpoint, struct peer *peer)
{
    if (peer->connection.remote)
        HASH_DEL(endpoint->by_incarnation, peer);
    else
        hello_free(peer);
    search_free(peer);
    free(peer->addresses);
    connection_destroy(&peer->connection, endpoint->now);
    deadline_cancel(endpoint, peer);
    endpoint->counters.peers--;
}

bool peer_merge(struct peer *peer, struct peer *principal)
{
    oob_endpoint *endpoint = endpoint_of(peer);

    if (!connection_adopt(&principal->connection, &peer->connection))
        return false;
    if (peer->connection.watch_ms != CONNECTION_UNWATCHED)
        principal->connection.watch_ms = peer->connection.watch_ms;
    principal->wants_room |= peer->wants_room;
    search_hand_over(peer, principal);
    peer_touch(principal);

    empty(endpoint, peer);
    peer->principal = principal;
    peer_enlist(endpoint, peer, PEER_IDLE);
    peer->list = PEER_ALIAS;
    LL_PREPEND(principal->aliases, peer);
    return true;
}

void peer_remove(oob_endpoint *endpoint, struct peer *peer)
{
    uint32_t slot = slot_of(peer->handle);

    if (peer->list != PEER_ALIAS) {
        empty(endpoint, peer);
        peer_enlist(endpoint, peer, PEER_IDLE);
    }
    endpoint->slots[slot].free = (uintptr_t)endpoint->first_free * 2 + 1;
    endpoint->first_free = slot + 1;
}

void peer_discard(oob_endpoint *endpoint, struct peer *peer)
{
    if (peer)
        peer_remove(endpoint, peer);
    free(peer);
}

static struct peer *occupant(const oob_endpoint *endpoint, uint32_t slot)
{
    if (slot >= endpoint->slot_count || endpoint->slots[slot].free % 2)
        return NULL;
    return endpoint->slots[slot].peer;
}

struct peer *peer_find(const oob_endpoint *endpoint, oob_peer handle)
{
    struct peer *peer = occupant(endpoint, slot_of(handle));

    if (!peer || peer->handle != handle)
        return NULL;
    return peer->list == PEER_ALIAS ? peer->principal : peer;
}

int peer_missing_status(const oob_endpoint *endpoint, oob_peer handle)
{
    uint64_t serial = handle >> SLOT_BITS;

    return serial > 0 && serial <= endpoint->protocol.last_serial ? OOB_CLOSED : OOB_INVALID;
}

struct peer *peer_in_slot(const oob_endpoint *endpoint, uint32_t slot)
{
    struct peer *peer = occupant(endpoint, slot);

    return peer && peer->list != PEER_ALIAS ? peer : NULL;
}

struct peer *peer_by_incarnation(const oob_endpoint *endpoint, uint64_t incarnation)
{
    struct peer *peer;

    HASH_FIND(hh, endpoint->by_incarnation, &incarnation, sizeof incarnation, peer);
    return peer;
}

static struct peer **head_of(oob_endpoint *endpoint, enum peer_list list)
{
    return list == PEER_READY ? &endpoint->ready : &endpoint->blocked;
}

void peer_enlist(oob_endpoint *endpoint, struct peer *peer, enum peer_list list)
{
    if (peer->list != PEER_IDLE) {
        struct peer **head = head_of(endpoint, peer->list);

        DL_DELETE(*head, peer);
    }
    peer->list = (uint8_t)list;
    if (list != PEER_IDLE) {
        struct peer **head = head_of(endpoint, list);

        DL_APPEND(*head, peer);
    }
}

void peer_touch(struct peer *peer)
{
    if (peer->list == PEER_READY)
        return;
    peer_enlist(endpoint_of(peer), peer, PEER_READY);
    progress_request(endpoint_of(peer));
}
