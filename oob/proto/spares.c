#include "oob/proto/spares.h"

#include <stdbool.h>
#include <stdlib.h>

#define SIZE_LEAST ((size_t)64 << 10)
#define SIZE_MOST ((size_t)4 << 20)

static bool is_worth_keeping(size_t size)
{
    return size >= SIZE_LEAST && size <= SIZE_MOST;
}

void spares_give(struct spares *spares, void *block, size_t size)
{
    if (is_worth_keeping(size) && spares->count < SPARES_MAX)
        spares->blocks[spares->count++] = block;
    else
        free(block);
}

void *spares_take(struct spares *spares, size_t size)
{
    return is_worth_keeping(size) && spares->count > 0 ? spares->blocks[--spares->count] : NULL;
}

void spares_free(struct spares *spares)
{
    while (spares->count > 0)
        free(spares->blocks[--spares->count]);
}
