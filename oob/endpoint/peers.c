#include "oob/endpoint/peers.h"

#include <stdlib.h>

#include <utlist.h>

/* A handle is the connection's serial number, which is never reused, above its slot. */
#define SLOT_BITS 24
#define SLOTS_MAX ((uint32_t)1 << SLOT_BITS)
#define SLOTS_FIRST 16

static uint32_t slot_of(oob_peer handle)
{
    return handle & (SLOTS_MAX - 1);
}

static bool grow(struct peer_table *table)
{
    uint32_t capacity = MAX(2 * table->slot_capacity, SLOTS_FIRST);

    if (capacity > SLOTS_MAX)
        return false;
    union peer_slot *slots = realloc(table->slots, capacity * sizeof *slots);
    if (!slots)
        return false;
    table->slots = slots;

    struct peer **deadlines = realloc(table->deadlines.heap, capacity * sizeof *deadlines);
    if (!deadlines)
        return false;
    table->deadlines.heap = deadlines;
    table->slot_capacity = capacity;
    return true;
}

struct peer *peers_new(struct peer_table *table, bool initiator)
{
    uint32_t slot = table->first_free ? table->first_free - 1 : table->slot_count;

    if (slot == table->slot_capacity && !grow(table))
        return NULL;
    struct peer *peer = calloc(1, sizeof *peer);
    if (!peer || !connection_init(&peer->connection, table->protocol, slot, initiator)) {
        free(peer);
        return NULL;
    }

    if (table->first_free)
        table->first_free = (uint32_t)(table->slots[slot].free / 2);
    else
        table->slot_count++;
    table->slots[slot].peer = peer;
    table->count++;
    peer->handle = peer->connection.serial << SLOT_BITS | slot;
    peer->improve_at = NEVER;
    peers_make_ready(table, peer);
    return peer;
}

bool peers_identify(struct peer_table *table, struct peer *peer, uint64_t incarnation)
{
    connection_identify(&peer->connection, incarnation);
    HASH_ADD(hh, table->by_incarnation, connection.remote, sizeof incarnation, peer);
    if (!peer->hh.tbl)
        peer->connection.remote = 0;
    return peer->connection.remote;
}

struct peer *peers_new_identified(struct peer_table *table, uint64_t incarnation, bool initiator)
{
    struct peer *peer = peers_new(table, initiator);

    if (!peer || peers_identify(table, peer, incarnation))
        return peer;
    peers_discard(table, peer);
    return NULL;
}

static void empty(struct peer_table *table, struct peer *peer, uint64_t now)
{
    if (peer->connection.remote)
        HASH_DEL(table->by_incarnation, peer);
    free(peer->addresses);
    connection_destroy(&peer->connection, now);
    deadlines_cancel(&table->deadlines, peer);
    peers_enlist(table, peer, PEER_IDLE);
    table->count--;
}

void peers_make_alias(struct peer_table *table, struct peer *peer, struct peer *principal)
{
    empty(table, peer, 0);
    peer->list = PEER_ALIAS;
    peer->principal = principal;
    LL_PREPEND(principal->aliases, peer);
}

void peers_remove(struct peer_table *table, struct peer *peer, uint64_t now)
{
    uint32_t slot = slot_of(peer->handle);

    if (peer->list != PEER_ALIAS)
        empty(table, peer, now);
    table->slots[slot].free = (uintptr_t)table->first_free * 2 + 1;
    table->first_free = slot + 1;
}

void peers_discard(struct peer_table *table, struct peer *peer)
{
    if (peer)
        peers_remove(table, peer, 0);
    free(peer);
}

void peers_free(struct peer_table *table)
{
    free(table->slots);
    free(table->deadlines.heap);
}

static struct peer *occupant(const struct peer_table *table, uint32_t slot)
{
    if (slot >= table->slot_count || table->slots[slot].free % 2)
        return NULL;
    return table->slots[slot].peer;
}

struct peer *peers_find(const struct peer_table *table, oob_peer handle)
{
    struct peer *peer = occupant(table, slot_of(handle));

    if (!peer || peer->handle != handle)
        return NULL;
    return peer->list == PEER_ALIAS ? peer->principal : peer;
}

int peers_missing_status(const struct peer_table *table, oob_peer handle)
{
    uint64_t serial = handle >> SLOT_BITS;

    return serial > 0 && serial <= table->protocol->last_serial ? OOB_CLOSED : OOB_INVALID;
}

struct peer *peers_in_slot(const struct peer_table *table, uint32_t slot)
{
    struct peer *peer = occupant(table, slot);

    return peer && peer->list != PEER_ALIAS ? peer : NULL;
}

struct peer *peers_by_incarnation(const struct peer_table *table, uint64_t incarnation)
{
    struct peer *peer;

    HASH_FIND(hh, table->by_incarnation, &incarnation, sizeof incarnation, peer);
    return peer;
}

static struct peer **head_of(struct peer_table *table, enum peer_list list)
{
    return list == PEER_READY ? &table->ready : &table->blocked;
}

void peers_enlist(struct peer_table *table, struct peer *peer, enum peer_list list)
{
    if (peer->list != PEER_IDLE) {
        struct peer **head = head_of(table, peer->list);

        DL_DELETE(*head, peer);
    }
    peer->list = (uint8_t)list;
    if (list != PEER_IDLE) {
        struct peer **head = head_of(table, list);

        DL_APPEND(*head, peer);
    }
}

void peers_make_ready(struct peer_table *table, struct peer *peer)
{
    peers_enlist(table, peer, PEER_READY);
    wakeup_request(table->wakeup);
}
