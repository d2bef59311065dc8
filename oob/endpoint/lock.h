/* The one lock of an endpoint, which every public call holds except while it sleeps.
 *
 * It outlives the endpoint for as long as the program keeps messages, since freeing one takes it.
 * It is also what keeps a forked child out: there, it can never be taken. */
#ifndef OOB_ENDPOINT_LOCK_H
#define OOB_ENDPOINT_LOCK_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "oob/oob.h"

struct lock {
    pthread_mutex_t mutex;
    unsigned generation;    /* of the process that made it */
    atomic_uint contenders; /* threads that wait to take it */
    pthread_cond_t handed;  /* one of those has had it */
    pthread_cond_t turned;  /* for lock_wait() */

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

/* False in a forked child, which must then leave the endpoint alone. */
static inline bool lock_take(struct lock *lock)
{
    if (lock_is_inherited(lock))
        return false;
    if (pthread_mutex_trylock(&lock->mutex) != 0)
        lock_contend(lock);
    return true;
}

static inline void lock_release(struct lock *lock)
{
    pthread_mutex_unlock(&lock->mutex);
}

/* As lock_release(), and gives up a reference. The last one frees the lock. */
void lock_drop(struct lock *lock);

/* Lets a thread that waits for the lock have it first. A mutex alone is not fair: a loop that takes
 * turn after turn would win it every time. */
void lock_yield(struct lock *lock);

/* Releases the lock until lock_notify(), or until the poller's clock reads `deadline`. */
void lock_wait(struct lock *lock, uint64_t deadline);
void lock_notify(struct lock *lock);

#endif
