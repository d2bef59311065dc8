/* Runs calls that block, such as ibv_create_ah() and getaddrinfo(), off the endpoint's thread.
 *
 * Threads start on need, with every signal blocked, and end when they run out of tasks. There may
 * be several, so that one absent neighbour does not hold up the next peer's address handle. */
#ifndef OOB_LINK_WORKER_H
#define OOB_LINK_WORKER_H

/* The first member of the caller's own description of a task. */
struct worker_task {
    void (*run)(struct worker_task *task);     /* on a worker's thread */
    void (*done)(struct worker_task *task);    /* afterwards, from worker_collect() */
    void (*discard)(struct worker_task *task); /* instead of done() once abandoned, on any thread */

    /* The worker's own. */
    struct worker_task *prev, *next;
    int state;
};

struct worker;

/* `wake_fd` is an eventfd to signal when there is something to collect. NULL without memory. */
struct worker *worker_new(int wake_fd);

/* Returns 0, or an errno if no thread could be had; the task is then still the caller's. */
int worker_submit(struct worker *worker, struct worker_task *task);

/* Calls done() for every task that has run. */
void worker_collect(struct worker *worker);

/* Gives up a submitted task without waiting: discard() is called now, or when run() returns. */
void worker_abandon(struct worker *worker, struct worker_task *task);

/* Abandons every task and returns without waiting for those that run. `wake_fd` is not used
 * again. */
void worker_free(struct worker *worker);

#endif
