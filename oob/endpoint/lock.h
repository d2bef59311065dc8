/* The one lock of an endpoint, which every public call holds except while it sleeps.
 *
 * It outlives the endpoint for as long as the program keeps messages, since freeing one takes it.
 * It is also what keeps a forked child out: there, it can never be taken.
 *
 * A small message takes it three times. So it is a futex that costs one atomic instruction, where
 * a pthread mutex costs two, and sixty others. */
#ifndef OOB_ENDPOINT_LOCK_H
#define OOB_ENDPOINT_LOCK_H

#include <stdatomic.h>
#include <stdbool.h>

#include "oob/oob.h"

struct lock {
    atomic_uint is_held;
    atomic_uint contenders; /* threads that wait to take it */
    unsigned generation;    /* of the process that made it */

    /* Counts that threads sleep on. */
    atomic_uint handovers; /* a contender has had the lock */
    atomic_uint notices;   /* lock_notify() was called */
    bool has_yielded;      /* a thread sleeps on the first */

    size_t references;      /* the endpoint's, and one for each message */
    oob_endpoint *endpoint; /* NULL once it is closed */
};

/* How many forks lie between the first process that made a lock and this one. */
extern unsigned lock_generation;

/* With one reference. NULL without memory. */
struct lock *lock_new(oob_endpoint *endpoint);

static inline bool lock_is_inherited(const struct lock *lock)
{
    return lock->generation != lock_generation;
}

void lock_contend(struct lock *lock);
void lock_wake_contender(struct lock *lock);

/* False in a forked child, which must then leave the endpoint alone. */
static inline bool lock_take(struct lock *lock)
{
    if (lock_is_inherited(lock))
        return false;
    if (atomic_exchange_explicit(&lock->is_held, 1, memory_order_acquire))
        lock_contend(lock);
    return true;
}

static inline void lock_release(struct lock *lock)
{
    /* Read first, since the next holder may free the lock. */
    bool is_wanted = atomic_load_explicit(&lock->contenders, memory_order_relaxed) > 0;

    atomic_store_explicit(&lock->is_held, 0, memory_order_release);
    if (is_wanted)
        lock_wake_contender(lock);
}

/* As lock_release(), and gives up a reference. The last one frees the lock. */
void lock_drop(struct lock *lock);

/* Lets a thread that waits for the lock have it first. The lock alone is not fair: a loop that
 * takes turn after turn would win it every time. */
void lock_yield(struct lock *lock);

/* Releases the lock until lock_notify(), or until the poller's clock reads `deadline`. */
void lock_wait(struct lock *lock, uint64_t deadline);
void lock_notify(struct lock *lock);

#endif
