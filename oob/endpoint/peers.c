#include "oob/endpoint/peers.h"

#include <stdlib.h>

/* A handle is the connection's serial number, which is never reused, above its slot. */
#define SLOT_BITS 24
#define SLOTS_MAX ((uint32_t)1 << SLOT_BITS)
#define SLOTS_FIRST 16

static uint32_t slot_of(oob_peer handle)
{
    return handle & (SLOTS_MAX - 1);
}

static struct peer *occupant(const struct peer_table *table, uint32_t slot)
{
    if (slot >= table->slot_count || table->slots[slot].free % 2)
        return NULL;
    return table->slots[slot].peer;
}

/* An incarnation is random, and so its own hash. A chain costs a peer 8 bytes where uthash's handle
 * costs 56, and adding to one cannot fail. */
static struct peer **bucket_of(const struct peer_table *table, uint64_t incarnation)
{
    return &table->buckets[incarnation & (table->slot_capacity - 1)];
}

static void add_to_bucket(struct peer_table *table, struct peer *peer)
{
    struct peer **bucket = bucket_of(table, peer->incarnation);

    LL_PREPEND2(*bucket, peer, same_bucket);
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

    struct peer **buckets = calloc(capacity, sizeof *buckets);
    if (!buckets)
        return false;
    free(table->buckets);
    table->buckets = buckets;
    table->slot_capacity = capacity;
    for (uint32_t slot = 0; slot < table->slot_count; slot++) {
        struct peer *peer = peers_in_slot(table, slot);

        if (peer && peer->incarnation)
            add_to_bucket(table, peer);
    }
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
    peer->rank = -1;
    peers_make_ready(table, peer);
    return peer;
}

void peers_identify(struct peer_table *table, struct peer *peer, uint64_t incarnation)
{
    connection_identify(&peer->connection, incarnation);
    peer->incarnation = incarnation;
    add_to_bucket(table, peer);
}

struct peer *peers_new_identified(struct peer_table *table, uint64_t incarnation, bool initiator)
{
    struct peer *peer = peers_new(table, initiator);

    if (peer)
        peers_identify(table, peer, incarnation);
    return peer;
}

static void empty(struct peer_table *table, struct peer *peer, uint64_t now)
{
    if (peer->incarnation) {
        struct peer **bucket = bucket_of(table, peer->incarnation);

        LL_DELETE2(*bucket, peer, same_bucket);
    }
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
    peer->incarnation = principal->incarnation;
    LL_PREPEND(principal->aliases, peer);
}

void peers_end(struct peer_table *table, struct peer *peer, uint64_t now)
{
    if (peer->list != PEER_ALIAS)
        empty(table, peer, now);
    peer->list = PEER_ENDED;
}

void peers_remove(struct peer_table *table, struct peer *peer)
{
    uint32_t slot = slot_of(peer->handle);

    table->slots[slot].free = (uintptr_t)table->first_free * 2 + 1;
    table->first_free = slot + 1;
}

void peers_discard(struct peer_table *table, struct peer *peer)
{
    if (!peer)
        return;
    peers_end(table, peer, 0);
    peers_remove(table, peer);
    free(peer);
}

void peers_free(struct peer_table *table)
{
    for (uint32_t slot = 0; slot < table->slot_count; slot++)
        free(occupant(table, slot));
    free(table->slots);
    free(table->buckets);
    free(table->deadlines.heap);
}

struct peer *peers_named(const struct peer_table *table, oob_peer handle)
{
    struct peer *peer = occupant(table, slot_of(handle));

    return peer && peer->handle == handle ? peer : NULL;
}

struct peer *peers_find(const struct peer_table *table, oob_peer handle)
{
    struct peer *peer = peers_named(table, handle);

    if (!peer || peer->list < PEER_ALIAS)
        return peer;
    return peer->list == PEER_ALIAS ? peer->principal : NULL;
}

int peers_missing_status(const struct peer_table *table, oob_peer handle)
{
    uint64_t serial = handle >> SLOT_BITS;

    return serial > 0 && serial <= table->protocol->last_serial ? OOB_CLOSED : OOB_INVALID;
}

struct peer *peers_in_slot(const struct peer_table *table, uint32_t slot)
{
    struct peer *peer = occupant(table, slot);

    return peer && peer->list < PEER_ALIAS ? peer : NULL;
}

struct peer *peers_by_incarnation(const struct peer_table *table, uint64_t incarnation)
{
    struct peer *peer = table->buckets ? *bucket_of(table, incarnation) : NULL;

    while (peer && peer->incarnation != incarnation)
        peer = peer->same_bucket;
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
