/* The root's side of the fences: it releases each when all hosts have given their part, and finds
 * out who is missing from one that stalls. No I/O and no clock. */
#ifndef RUNTIME_WIREUP_FENCE_ROOT_H
#define RUNTIME_WIREUP_FENCE_ROOT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "runtime/overlay/channel.h"
#include "runtime/plan/rankmap.h"

struct fence_root;

/* Any of these may be NULL. */
struct fence_root_events {
    void *context;

    void (*completed)(void *context, bool roll_call);

    /* A fence cannot complete, because `hosts` of its hosts were lost. */
    void (*broken)(void *context, uint32_t hosts);

    /* A fence cannot complete, because its hosts gave more than MESSAGE_DATA_MAX in all. */
    void (*too_large)(void *context, uint32_t hosts, uint64_t size);

    /* Whether there is now any fence in which ranks have waited for a while. */
    void (*stalled)(void *context, bool stalled);

    /* The answer to fence_root_census(): at least one rank, in no order. */
    void (*missing)(void *context, const uint32_t *ranks, size_t count);
};

/* The map must outlive the root. */
struct fence_root *fence_root_new(struct channel *channel, const struct rankmap *map,
                                  const struct fence_root_events *events);
void fence_root_free(struct fence_root *root);

/* Breaks the fences that need the host, now and later. */
void fence_root_lose_host(struct fence_root *root, uint32_t host);

/* Has them complete without it instead. The hosts must have called fences_keep_parts(). */
void fence_root_excuse_host(struct fence_root *root, uint32_t host);

/* Asks who is missing from the fence that has been stalled longest, if there is one. */
void fence_root_census(struct fence_root *root);

#endif
