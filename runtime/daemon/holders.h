/* Finds, in /proc, the processes at the other end of the ranks' pipes and terminals. */
#ifndef RUNTIME_DAEMON_HOLDERS_H
#define RUNTIME_DAEMON_HOLDERS_H

#include <stdbool.h>
#include <stdint.h>

#include "runtime/util/strv.h"

/* Start with all zeros. */
struct holders {
    struct held_file *files;

    /* Set by holders_find(). */
    struct strv names;  /* "sleep (process 4711, from rank 3)" */
    double processor_s; /* that they and the children they have reaped have used */
    bool detained;      /* one is stopped, or waits for a disk */
};

/* `descriptor` is our end of one of that rank's pipes or terminals. */
void holders_add(struct holders *holders, int descriptor, uint32_t rank);

/* Looks for those that can write to them. */
void holders_find(struct holders *holders);

/* Calls `found` for each process that has one as its standard input and seems to wait for it. */
void holders_find_readers(const struct holders *holders,
                          void (*found)(void *context, uint32_t rank), void *context);

void holders_clear(struct holders *holders);

#endif
