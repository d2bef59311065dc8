#include "oob/endpoint/lock.h"

#include <stdlib.h>
#include <time.h>

#include "oob/proto/time.h"

unsigned lock_generation;

static bool counts_forks;

static void count_fork(void)
{
    lock_generation++;
}

static void start_counting_forks(void)
{
    counts_forks = pthread_atfork(NULL, NULL, count_fork) == 0;
}

struct lock *lock_new(oob_endpoint *endpoint)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_condattr_t monotonic;

    pthread_once(&once, start_counting_forks);
    struct lock *lock = counts_forks ? malloc(sizeof *lock) : NULL;
    if (!lock)
        return NULL;

    *lock = (struct lock){.mutex = PTHREAD_MUTEX_INITIALIZER,
                          .generation = lock_generation,
                          .handed = PTHREAD_COND_INITIALIZER,
                          .references = 1,
                          .endpoint = endpoint};
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&lock->turned, &monotonic);
    pthread_condattr_destroy(&monotonic);
    return lock;
}

void lock_contend(struct lock *lock)
{
    lock->contenders++;
    pthread_mutex_lock(&lock->mutex);
    lock->contenders--;
    pthread_cond_broadcast(&lock->handed);
}

void lock_drop(struct lock *lock)
{
    bool is_last = --lock->references == 0;

    lock_release(lock);
    if (!is_last)
        return;
    pthread_cond_destroy(&lock->turned);
    pthread_cond_destroy(&lock->handed);
    pthread_mutex_destroy(&lock->mutex);
    free(lock);
}

/* Waking early does no harm, so there is no loop round this wait or the next. The thread that
 * yields is a contender itself, or it might never have the lock back. */
void lock_yield(struct lock *lock)
{
    if (lock->contenders == 0)
        return;
    lock->contenders++;
    pthread_cond_wait(&lock->handed, &lock->mutex);
    lock->contenders--;
    pthread_cond_broadcast(&lock->handed);
}

void lock_wait(struct lock *lock, uint64_t deadline)
{
    struct timespec time = {(time_t)(deadline / SECOND), (long)(deadline % SECOND)};

    if (deadline == NEVER)
        pthread_cond_wait(&lock->turned, &lock->mutex);
    else
        pthread_cond_timedwait(&lock->turned, &lock->mutex, &time);
}

void lock_notify(struct lock *lock)
{
    pthread_cond_broadcast(&lock->turned);
}
