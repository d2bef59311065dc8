/* A host's side of the fences: barriers over a set of ranks that also bring every host's data to
 * every other. PMI-1's barrier and all of PMIx's collectives are built on them.
 *
 * No I/O and no clock: this needs only a tree, whose root runs fence_root.h. */
#ifndef RUNTIME_WIREUP_FENCE_H
#define RUNTIME_WIREUP_FENCE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "runtime/overlay/channel.h"
#include "runtime/plan/rankmap.h"
#include "runtime/wireup/rankset.h"

struct fences;
struct fence;

/* Either may be NULL. */
struct fences_events {
    void *context;

    /* A rank has begun to wait. Call fences_announce() a little later. */
    void (*waiting)(void *context);

    /* A fence that others wait in needs this host's `rank`, which has left. */
    void (*abandoned)(void *context, uint32_t rank);
};

/* The map must outlive the fences, and have ranks on every host of the tree. */
struct fences *fences_new(struct channel *channel, const struct rankmap *map,
                          const struct fences_events *events);
void fences_free(struct fences *fences);

/* Has each part kept until its release, to be sent again should the root excuse a lost host. */
void fences_keep_parts(struct fences *fences);

/* Tells the root of the fences that are still waited in, so that the other hosts learn of them. */
void fences_announce(struct fences *fences);

void fences_rank_left(struct fences *fences, uint32_t rank);

/* For a rank that has died in a job that goes on: no fence waits for it any more. */
void fences_excuse(struct fences *fences, uint32_t rank);

/* The roll call is a fence over all ranks that holds nobody. It shows who has yet to start while
 * others wait where no fence can see them, such as in shared memory. A rank may answer it many
 * times. One that never does is missed only after some host has begun to await it. */
void fences_answer_roll_call(struct fences *fences, uint32_t rank);
void fences_await_roll_call(struct fences *fences);

/* The fence of that name over those ranks, or over all for NULL. It can be used again and again,
 * and lives as long as `fences`. */
struct fence *fences_find(struct fences *fences, const char *name, const struct rankset *ranks);

/* Whether this host's `rank` is one of the fence's, and has yet to arrive. */
bool fence_awaits(const struct fence *fence, uint32_t rank);

/* Notes that one of the fence's ranks on this host has arrived. True when all of them have, and it
 * is time for fence_contribute(). */
bool fence_arrive(struct fence *fence, uint32_t rank);

/* The same result, to be asked again after fences_excuse(). */
bool fence_is_full(const struct fence *fence);

/* It lives until the callback returns. */
struct fence_result {
    const void *data; /* every host's, end to end, in the same order everywhere */
    size_t size;
    uint32_t serial; /* the same on every host, and different for each completed fence */
};

/* `result` is NULL if the fences are freed first. */
typedef void fence_released(void *context, const struct fence_result *result);

/* Enters the fence for all its ranks on this host. The data are copied. `released` may be NULL. */
void fence_contribute(struct fence *fence, const void *data, size_t size, fence_released *released,
                      void *context);

#endif
