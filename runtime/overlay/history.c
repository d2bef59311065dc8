#include "runtime/overlay/history.h"

#include <stdlib.h>

#include <utlist.h>

#include "runtime/util/memory.h"

static size_t cost_of(const struct history_entry *entry)
{
    return msgbuf_size(entry->msgbuf) + MSGBUF_OVERHEAD_BYTES;
}

void history_add(struct history *history, struct history_entry entry)
{
    struct history_entry *added = memory_new(1, sizeof *added);

    *added = entry;
    msgbuf_share(added->msgbuf);
    DL_APPEND(history->entries, added);
    history->bytes += cost_of(added);
    history->unmarked_bytes += cost_of(added);
}

void history_remove(struct history *history, struct history_entry *entry)
{
    DL_DELETE(history->entries, entry);
    history->bytes -= cost_of(entry);
    msgbuf_release(entry->msgbuf);
    free(entry->key);
    free(entry);
}

void history_trim(struct history *history, uint64_t sequence)
{
    while (history->entries && history->entries->sequence <= sequence)
        history_remove(history, history->entries);
}

void history_clear(struct history *history)
{
    history_trim(history, UINT64_MAX);
}
