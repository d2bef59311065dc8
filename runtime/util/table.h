/* uthash for the runtime's programs: as with memory.h, running out of memory ends the process.
 * Include this in place of <uthash.h>. */
#ifndef RUNTIME_UTIL_TABLE_H
#define RUNTIME_UTIL_TABLE_H

#include "runtime/util/memory.h"

#define uthash_nonfatal_oom(item) memory_exhausted()
#include <uthash.h>

/* Empties a table whose handles are named hh, and then passes each item to `destroy`. */
#define TABLE_CLEAR(table, destroy)                   \
    do {                                              \
        __typeof__(table) item_ = (table);            \
        HASH_CLEAR(hh, table);                        \
        while (item_) {                               \
            __typeof__(table) next_ = item_->hh.next; \
            destroy(item_);                           \
            item_ = next_;                            \
        }                                             \
    } while (0)

#endif
