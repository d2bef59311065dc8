/* Remembers closed connections, so that a recorded opening packet never opens one again.
 *
 * The table is bounded. Closings are counted, and the count is the *epoch*. An opening packet names
 * the epoch that its sender last learnt from us, so it was sealed after that closing: if nothing
 * closed since has been forgotten, the table can answer for it. Otherwise the sender is challenged
 * to repeat it with the current epoch. */
#ifndef OOB_PROTO_CLOSED_H
#define OOB_PROTO_CLOSED_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define CLOSED_CAPACITY 4096

struct closed_entry;

struct closed {
    struct closed_entry *entries; /* oldest first */
    size_t capacity;
    uint64_t epoch;
    uint64_t forgotten; /* the epoch of the latest closing that is no longer in the table */

    /* When the latest forgotten connection closed whose peer may never have heard us, or 0. Such
     * a peer could take up a challenge and have its first message delivered again. */
    uint64_t doubt_at;
};

/* `confirmed`: the peer is known to have heard us. */
void closed_add(struct closed *closed, uint64_t incarnation, uint64_t serial, bool confirmed,
                uint64_t now);

/* Whether this connection, or a later one of the same peer, is known to be closed. */
bool closed_has(const struct closed *closed, uint64_t incarnation, uint64_t serial);

void closed_free(struct closed *closed);

#endif
