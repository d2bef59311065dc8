/* Watches and fails the allocations of a program that is linked with HEAP_WRAPS. */
#ifndef TESTS_SIM_TRANSPORT_HEAP_H
#define TESTS_SIM_TRANSPORT_HEAP_H

#include <stddef.h>
#include <stdint.h>

struct heap {
    size_t bytes;     /* in use, with malloc's own overhead */
    uint64_t calls;   /* allocations that were asked for */
    uint64_t failing; /* the call to fail, or 0 */
};

extern struct heap heap;

/* Zeroed memory for the tests themselves, which is neither counted nor refused. For free(). */
void *heap_own(size_t size);

#endif
