#include "oob/proto/closed.h"

#include <stdlib.h>
#include <sys/param.h>

#include <uthash.h>

struct closed_entry {
    uint64_t incarnation;
    uint64_t serial;
    uint64_t epoch;
    uint64_t doubt_at;
    UT_hash_handle hh;
};

static struct closed_entry *find(const struct closed *closed, uint64_t incarnation)
{
    struct closed_entry *entry;

    HASH_FIND(hh, closed->entries, &incarnation, sizeof incarnation, entry);
    return entry;
}

static void discard(struct closed *closed, struct closed_entry *entry)
{
    HASH_DEL(closed->entries, entry);
    free(entry);
}

static bool insert(struct closed *closed, const struct closed_entry *closing)
{
    struct closed_entry *entry = malloc(sizeof *entry);

    if (!entry)
        return false;
    *entry = *closing;
    HASH_ADD(hh, closed->entries, incarnation, sizeof entry->incarnation, entry);
    if (entry->hh.tbl)
        return true;
    free(entry);
    return false;
}

static void note_forgotten(struct closed *closed, const struct closed_entry *entry)
{
    closed->forgotten = MAX(closed->forgotten, entry->epoch);
    closed->doubt_at = MAX(closed->doubt_at, entry->doubt_at);
}

void closed_add(struct closed *closed, uint64_t incarnation, uint64_t serial, bool confirmed,
                uint64_t now)
{
    struct closed_entry closing = {.incarnation = incarnation,
                                   .serial = serial,
                                   .epoch = ++closed->epoch,
                                   .doubt_at = confirmed ? 0 : now};
    struct closed_entry *earlier = find(closed, incarnation);

    if (earlier) {
        discard(closed, earlier);
    } else if (closed->entries && HASH_COUNT(closed->entries) >= closed->capacity) {
        note_forgotten(closed, closed->entries);
        discard(closed, closed->entries);
    }
    if (!insert(closed, &closing))
        note_forgotten(closed, &closing);
}

bool closed_has(const struct closed *closed, uint64_t incarnation, uint64_t serial)
{
    const struct closed_entry *entry = find(closed, incarnation);

    return entry && serial <= entry->serial;
}

void closed_free(struct closed *closed)
{
    struct closed_entry *entry = closed->entries;

    HASH_CLEAR(hh, closed->entries);
    while (entry) {
        struct closed_entry *next = entry->hh.next;

        free(entry);
        entry = next;
    }
}
