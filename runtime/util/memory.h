/* Allocation for the runtime's programs, which have no use for going on without memory: these
 * calls report "out-of-memory" and exit with status 125 rather than return NULL. */
#ifndef RUNTIME_UTIL_MEMORY_H
#define RUNTIME_UTIL_MEMORY_H

#include <stddef.h>
#include <stdio.h>

_Noreturn void memory_exhausted(void);

/* Passes on what another allocator gave, unless that is NULL. */
__attribute__((returns_nonnull)) void *memory_check(void *block);

/* `count` zeroed items, for free(). */
__attribute__((returns_nonnull)) void *memory_new(size_t count, size_t size);

/* Makes room for one more item in an array of `count`, which only this call has allocated. */
__attribute__((returns_nonnull)) void *memory_grow(void *array, size_t count, size_t size);

/* A copy for free(); NULL for NULL. */
char *memory_copy(const char *text);

__attribute__((returns_nonnull, format(printf, 1, 2))) char *memory_format(const char *format, ...);

/* Closes a stream from open_memstream(). */
void memory_close(FILE *stream);

#endif
