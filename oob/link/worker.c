#include "oob/link/worker.h"

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/eventfd.h>

#include <utlist.h>

/* As many calls as this may block at once before another has to wait for them. */
#define THREADS_MAX 64
#define THREAD_STACK_BYTES ((size_t)512 * 1024)

enum task_state {
    TASK_QUEUED,
    TASK_RUNNING,
    TASK_FINISHED,
    TASK_ABANDONED /* running, and in no list */
};

/* Freed by the last to leave: its owner, or a thread that outlived worker_free(). */
struct worker {
    pthread_mutex_t lock;
    struct worker_task *queued, *running, *finished;
    unsigned thread_count;
    bool has_owner;
    int wake_fd;
};

struct worker *worker_new(int wake_fd)
{
    struct worker *worker = calloc(1, sizeof(*worker));

    if (!worker)
        return NULL;

    pthread_mutex_init(&worker->lock, NULL);
    worker->has_owner = true;
    worker->wake_fd = wake_fd;
    return worker;
}

static void unlock_and_free_if_unused(struct worker *worker)
{
    bool unused = !worker->has_owner && worker->thread_count == 0;

    pthread_mutex_unlock(&worker->lock);
    if (unused) {
        pthread_mutex_destroy(&worker->lock);
        free(worker);
    }
}

static struct worker_task **list_for(struct worker *worker, enum task_state state)
{
    if (state == TASK_QUEUED)
        return &worker->queued;
    return state == TASK_RUNNING ? &worker->running : &worker->finished;
}

static void list_task(struct worker *worker, struct worker_task *task, enum task_state state)
{
    struct worker_task **list = list_for(worker, state);

    task->state = state;
    DL_APPEND(*list, task);
}

static void unlist_task(struct worker *worker, struct worker_task *task)
{
    struct worker_task **list = list_for(worker, task->state);

    DL_DELETE(*list, task);
}

/* Called, and returns, with the lock held. */
static void run_task(struct worker *worker, struct worker_task *task)
{
    unlist_task(worker, task);
    list_task(worker, task, TASK_RUNNING);

    pthread_mutex_unlock(&worker->lock);
    task->run(task);
    pthread_mutex_lock(&worker->lock);

    if (task->state == TASK_ABANDONED) {
        pthread_mutex_unlock(&worker->lock);
        task->discard(task);
        pthread_mutex_lock(&worker->lock);
        return;
    }

    unlist_task(worker, task);
    list_task(worker, task, TASK_FINISHED);
    eventfd_write(worker->wake_fd, 1);
}

static void *run_thread(void *argument)
{
    struct worker *worker = argument;

    pthread_mutex_lock(&worker->lock);
    while (worker->queued)
        run_task(worker, worker->queued);

    worker->thread_count--;
    unlock_and_free_if_unused(worker);
    return NULL;
}

static int start_thread(struct worker *worker)
{
    pthread_attr_t attributes;
    pthread_t thread;
    sigset_t every_signal;
    sigset_t saved;

    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, THREAD_STACK_BYTES);

    sigfillset(&every_signal);
    pthread_sigmask(SIG_SETMASK, &every_signal, &saved);
    int error = pthread_create(&thread, &attributes, run_thread, worker);
    pthread_sigmask(SIG_SETMASK, &saved, NULL);

    pthread_attr_destroy(&attributes);
    if (!error)
        worker->thread_count++;
    return error;
}

int worker_submit(struct worker *worker, struct worker_task *task)
{
    pthread_mutex_lock(&worker->lock);

    /* No thread is ever idle, and any of those that live may be stuck. */
    int error = worker->thread_count < THREADS_MAX ? start_thread(worker) : 0;
    if (worker->thread_count > 0) {
        list_task(worker, task, TASK_QUEUED);
        error = 0;
    }

    pthread_mutex_unlock(&worker->lock);
    return error;
}

void worker_collect(struct worker *worker)
{
    /* One at a time, since done() may abandon the next. */
    for (;;) {
        pthread_mutex_lock(&worker->lock);
        struct worker_task *task = worker->finished;
        if (task)
            unlist_task(worker, task);
        pthread_mutex_unlock(&worker->lock);

        if (!task)
            return;
        task->done(task);
    }
}

/* Called, and returns, with the lock held. */
static void abandon_task(struct worker *worker, struct worker_task *task)
{
    unlist_task(worker, task);
    if (task->state == TASK_RUNNING) {
        task->state = TASK_ABANDONED;
        return;
    }

    pthread_mutex_unlock(&worker->lock);
    task->discard(task);
    pthread_mutex_lock(&worker->lock);
}

void worker_abandon(struct worker *worker, struct worker_task *task)
{
    pthread_mutex_lock(&worker->lock);
    abandon_task(worker, task);
    pthread_mutex_unlock(&worker->lock);
}

void worker_free(struct worker *worker)
{
    if (!worker)
        return;

    /* Tasks only move forward through the lists, so none is missed while the lock is dropped. */
    pthread_mutex_lock(&worker->lock);
    while (worker->queued)
        abandon_task(worker, worker->queued);
    while (worker->running)
        abandon_task(worker, worker->running);
    while (worker->finished)
        abandon_task(worker, worker->finished);

    worker->has_owner = false;
    unlock_and_free_if_unused(worker);
}
