#include "oob/endpoint/lock.h"

#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "oob/endpoint/poller.h"

/* A contender that comes just as the lock is released is not woken, and so looks again itself. */
#define CONTENDER_PAUSE MILLISECOND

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

    pthread_once(&once, start_counting_forks);
    struct lock *lock = counts_forks ? malloc(sizeof *lock) : NULL;
    if (lock)
        *lock = (struct lock){.generation = lock_generation, .references = 1, .endpoint = endpoint};
    return lock;
}

/* Sleeps while `word` holds `value`, until `deadline` at the latest. It may wake for no reason. */
static void sleep_on(atomic_uint *word, unsigned value, uint64_t deadline)
{
    struct timespec time = {(time_t)(deadline / SECOND), (long)(deadline % SECOND)};

    syscall(SYS_futex, word, FUTEX_WAIT_BITSET_PRIVATE, value, deadline == NEVER ? NULL : &time,
            NULL, FUTEX_BITSET_MATCH_ANY);
}

static void wake(atomic_uint *word, int threads)
{
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, threads, NULL, NULL, 0);
}

void lock_contend(struct lock *lock)
{
    lock->contenders++;
    while (atomic_exchange_explicit(&lock->is_held, 1, memory_order_acquire))
        sleep_on(&lock->is_held, 1, poller_now() + CONTENDER_PAUSE);
    lock->contenders--;

    if (lock->has_yielded) {
        lock->has_yielded = false;
        lock->handovers++;
        wake(&lock->handovers, INT_MAX);
    }
}

void lock_wake_contender(struct lock *lock)
{
    wake(&lock->is_held, 1);
}

void lock_drop(struct lock *lock)
{
    if (--lock->references > 0)
        lock_release(lock);
    else
        free(lock);
}

static void sleep_unlocked(struct lock *lock, atomic_uint *count, uint64_t deadline)
{
    unsigned before = *count;

    lock_release(lock);
    sleep_on(count, before, deadline);
    lock_take(lock);
}

void lock_yield(struct lock *lock)
{
    if (lock->contenders == 0)
        return;
    lock->has_yielded = true;
    sleep_unlocked(lock, &lock->handovers, NEVER);
}

void lock_wait(struct lock *lock, uint64_t deadline)
{
    sleep_unlocked(lock, &lock->notices, deadline);
}

void lock_notify(struct lock *lock)
{
    lock->notices++;
    wake(&lock->notices, INT_MAX);
}
