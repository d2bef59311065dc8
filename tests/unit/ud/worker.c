/* The worker pool. */
#include "oob/link/worker.h"

#include <poll.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "tests/unit/ud/station.h"

#define TASK_COUNT 100 /* more than there can be threads */
#define THREADS_MAX 64

static struct worker_task tasks[TASK_COUNT];
static sem_t gate;
static atomic_int started;
static atomic_int discarded;
static atomic_int open_to_signals;
static int finished;

static void wait_at_gate(struct worker_task *task)
{
    sigset_t blocked;

    (void)task;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    open_to_signals += !sigismember(&blocked, SIGINT);
    started++;
    sem_wait(&gate);
}

static void count_finished(struct worker_task *task)
{
    (void)task;
    finished++;
}

static void count_discarded(struct worker_task *task)
{
    (void)task;
    discarded++;
}

static void submit_all(struct worker *worker)
{
    started = discarded = open_to_signals = finished = 0;
    sem_init(&gate, 0, 0);

    for (size_t i = 0; i < TASK_COUNT; i++) {
        tasks[i] = (struct worker_task){
            .run = wait_at_gate, .done = count_finished, .discard = count_discarded};
        REQUIRE(worker_submit(worker, &tasks[i]) == 0);
    }
    STEP_UNTIL(started == THREADS_MAX);
}

static void open_gate(void)
{
    for (size_t i = 0; i < TASK_COUNT; i++)
        sem_post(&gate);
}

TEST(tasks_run_side_by_side_with_signals_blocked_and_each_ends_once)
{
    stations_clear();
    struct worker *worker = station_open(station_with("roce"))->host.worker;

    submit_all(worker);
    worker_abandon(worker, &tasks[0]);
    worker_abandon(worker, &tasks[TASK_COUNT - 1]);
    CU_ASSERT_EQUAL(discarded, 1);

    open_gate();
    STEP_UNTIL(finished == TASK_COUNT - 2 && discarded == 2);
    CU_ASSERT(started == TASK_COUNT - 1 && open_to_signals == 0);
}

TEST(freeing_a_worker_does_not_wait_and_leaves_its_descriptor_alone)
{
    stations_clear();
    int fd = eventfd(0, EFD_CLOEXEC);
    struct worker *worker = worker_new(fd);

    submit_all(worker);
    worker_free(worker);
    CU_ASSERT_EQUAL(discarded, TASK_COUNT - THREADS_MAX);

    open_gate();
    STEP_UNTIL(discarded == TASK_COUNT);
    CU_ASSERT(finished == 0 && poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 0) == 0);
    close(fd);
}
