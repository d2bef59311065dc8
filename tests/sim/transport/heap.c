#include "tests/sim/transport/heap.h"

#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>

void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *block, size_t size);
void __real_free(void *block);
void *__wrap_malloc(size_t size);
void *__wrap_calloc(size_t count, size_t size);
void *__wrap_realloc(void *block, size_t size);
void __wrap_free(void *block);

#define uthash_malloc(size) heap_own(size)
#define uthash_free(block, size) __real_free(block)
#include <uthash.h>

struct block {
    void *address;
    size_t size;
    UT_hash_handle hh;
};

struct heap heap;
static struct block *blocks;

void *heap_own(size_t size)
{
    void *block = __real_calloc(1, size);

    if (!block)
        abort();
    return block;
}

static bool is_refused(void)
{
    if (++heap.calls != heap.failing)
        return false;
    errno = ENOMEM;
    return true;
}

static void *note(void *address, size_t size)
{
    struct block *block = heap_own(sizeof *block);

    /* glibc adds 8 bytes to a block, and rounds up to 16. */
    block->address = address;
    block->size = (size + 8 + 15) / 16 * 16;
    HASH_ADD_PTR(blocks, address, block);
    heap.bytes += block->size;
    return address;
}

static void forget(void *address)
{
    struct block *block;

    HASH_FIND_PTR(blocks, &address, block);
    if (!block)
        return;
    heap.bytes -= block->size;
    HASH_DEL(blocks, block);
    __real_free(block);
}

void *__wrap_realloc(void *block, size_t size)
{
    if (is_refused())
        return NULL;
    forget(block);
    return note(__real_realloc(block, size), size);
}

void *__wrap_malloc(size_t size)
{
    return __wrap_realloc(NULL, size);
}

void *__wrap_calloc(size_t count, size_t size)
{
    return is_refused() ? NULL : note(__real_calloc(count, size), count * size);
}

void __wrap_free(void *block)
{
    forget(block);
    __real_free(block);
}
