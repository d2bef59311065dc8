/* Messages that were sent, kept in their order for as long as a repair might need them again. */
#ifndef RUNTIME_OVERLAY_HISTORY_H
#define RUNTIME_OVERLAY_HISTORY_H

#include "runtime/overlay/msgbuf.h"

struct history_entry {
    struct msgbuf *msgbuf;
    enum lane lane;
    uint64_t sequence;
    int target;
    char *key; /* NULL, or for free() */
    struct history_entry *prev, *next;
};

struct history {
    struct history_entry *entries;
    size_t bytes;          /* with the overhead of each entry */
    size_t unmarked_bytes; /* added since the owner last set this to 0 */
};

/* Shares the entry's msgbuf and takes its key. */
void history_add(struct history *history, struct history_entry entry);

void history_remove(struct history *history, struct history_entry *entry);

/* Removes the entries up to and including a sequence number. */
void history_trim(struct history *history, uint64_t sequence);

void history_clear(struct history *history);

#endif
