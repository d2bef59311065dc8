/* A coordinator that hands out tasks, and workers that compute for longer than the time-out.
 *
 * Rank 0 sends all workers the same input, then keeps each busy with one task at a time. Both sides
 * watch each other. liboob's thread answers those heartbeats while a worker computes, so only one
 * that is dead, stopped or cut off is given up. Its task then goes to another.
 *
 *     cc coordinator.c -o coordinator $(pkg-config --cflags --libs oob)
 *     oobrun -n 4 ./coordinator [TASKS [TIMEOUT_MS]]
 *     6 tasks done by 3 workers, total 6442352655 */
#include <inttypes.h>
#include <stdbool.h>
#include <time.h>

#include "example.h"

#define INPUT_WORDS 65536
#define NO_TASK (-1)

enum tag {
    TAG_INPUT,  /* the words that all tasks work on */
    TAG_TASK,   /* an int: the task's number */
    TAG_RESULT, /* a uint64_t */
    TAG_STOP
};

struct worker {
    oob_peer peer; /* OOB_PEER_NONE once it is lost */
    int rank;
    int task;
};

struct coordinator {
    oob_endpoint *endpoint;
    struct worker *workers;
    int worker_count, workers_left;
    int *waiting; /* the tasks that no worker has */
    int waiting_count, done_count;
    uint64_t total;
};

static void *need(void *memory)
{
    check(memory ? OOB_OK : OOB_NO_MEMORY);
    return memory;
}

/* Waits for the next event, which the caller frees. */
static oob_event *await_event(oob_endpoint *endpoint)
{
    oob_event *event;

    while (!(event = next_event(endpoint)))
        oob_wait(endpoint, -1);
    return event;
}

static oob_peer watch_rank(oob_endpoint *endpoint, int rank, int timeout_ms)
{
    oob_error *error;
    oob_peer peer;

    if (oob_connect_rank(endpoint, rank, &peer, &error) != OOB_OK)
        fail(error);
    check(oob_watch(endpoint, peer, timeout_ms));
    return peer;
}

/* ---- A worker ---- */

/* The sleep stands for real work. No call of liboob's is made for all that time. */
static uint64_t compute(const uint32_t *input, int task, int milliseconds)
{
    struct timespec time = {milliseconds / 1000, milliseconds % 1000 * 1000000L};
    uint64_t sum = (uint64_t)task;

    nanosleep(&time, NULL);
    for (int i = task % 2; i < INPUT_WORDS; i += 2)
        sum += input[i];
    return sum;
}

static void work(oob_endpoint *endpoint, int timeout_ms)
{
    oob_peer coordinator = watch_rank(endpoint, 0, timeout_ms);
    oob_event *input = NULL;

    for (bool stops = false; !stops;) {
        oob_event *event = await_event(endpoint);
        bool is_message = oob_event_type(event) == OOB_EVENT_MESSAGE;

        if (oob_event_type(event) == OOB_EVENT_DISCONNECTED)
            fail(oob_event_error(event));
        if (is_message && oob_event_tag(event) == TAG_INPUT) {
            input = event; /* a message can be kept for as long as it is needed */
            continue;
        }
        if (is_message && oob_event_tag(event) == TAG_TASK) {
            int task = *(const int *)oob_event_data(event);
            uint64_t result = compute(oob_event_data(input), task, timeout_ms * 3 / 2);

            /* If this fails, OOB_EVENT_DISCONNECTED is on its way. */
            oob_send(endpoint, coordinator, TAG_RESULT, &result, sizeof result, 0);
        }
        stops = is_message && oob_event_tag(event) == TAG_STOP;
        oob_event_free(event);
    }
    oob_event_free(input);
}

/* ---- The coordinator ---- */

static void send_to_all(const struct coordinator *coordinator, enum tag tag, const void *data,
                        size_t size)
{
    size_t count = 0;
    oob_peer *peers = need(calloc((size_t)coordinator->worker_count, sizeof *peers));

    for (int i = 0; i < coordinator->worker_count; i++)
        if (coordinator->workers[i].peer != OOB_PEER_NONE)
            peers[count++] = coordinator->workers[i].peer;
    check(oob_send_many(coordinator->endpoint, peers, count, tag, data, size, 0));
    free(peers);
}

/* A send that must wait for room is tried again after the next event. */
static void hand_out(struct coordinator *coordinator)
{
    for (int i = 0; i < coordinator->worker_count && coordinator->waiting_count > 0; i++) {
        struct worker *worker = &coordinator->workers[i];
        int task = coordinator->waiting[coordinator->waiting_count - 1];

        if (worker->peer != OOB_PEER_NONE && worker->task == NO_TASK &&
            oob_send(coordinator->endpoint, worker->peer, TAG_TASK, &task, sizeof task, 0) ==
                OOB_OK) {
            worker->task = task;
            coordinator->waiting_count--;
        }
    }
}

static void take_event(struct coordinator *coordinator, const oob_event *event)
{
    struct worker *worker = oob_event_peer_context(event);

    if (oob_event_type(event) == OOB_EVENT_MESSAGE) {
        coordinator->total += *(const uint64_t *)oob_event_data(event);
        coordinator->done_count++;
        worker->task = NO_TASK;
    } else if (oob_event_type(event) == OOB_EVENT_DISCONNECTED && worker) {
        warnx("lost rank %d: %s", worker->rank, oob_error_text(oob_event_error(event)));
        if (worker->task != NO_TASK)
            coordinator->waiting[coordinator->waiting_count++] = worker->task;
        worker->peer = OOB_PEER_NONE;
        if (--coordinator->workers_left == 0)
            errx(EXIT_FAILURE, "no worker is left");
    }
}

static void coordinate(oob_endpoint *endpoint, int tasks, int timeout_ms)
{
    static uint32_t input[INPUT_WORDS];
    int count = oob_job_size(endpoint) - 1;
    struct coordinator coordinator = {
        .endpoint = endpoint,
        .workers = need(calloc((size_t)count, sizeof(struct worker))),
        .worker_count = count,
        .workers_left = count,
        .waiting = need(calloc((size_t)tasks, sizeof(int))),
    };

    for (int i = 0; i < count; i++) {
        struct worker *worker = &coordinator.workers[i];

        *worker = (struct worker){watch_rank(endpoint, i + 1, timeout_ms), i + 1, NO_TASK};
        check(oob_set_peer_context(endpoint, worker->peer, worker));
    }
    for (uint32_t i = 0; i < INPUT_WORDS; i++)
        input[i] = i;
    send_to_all(&coordinator, TAG_INPUT, input, sizeof input);

    for (int task = 0; task < tasks; task++)
        coordinator.waiting[coordinator.waiting_count++] = task;
    while (coordinator.done_count < tasks) {
        hand_out(&coordinator);

        oob_event *event = await_event(endpoint);
        take_event(&coordinator, event);
        oob_event_free(event);
    }

    printf("%d tasks done by %d workers, total %" PRIu64 "\n", tasks, coordinator.workers_left,
           coordinator.total);
    send_to_all(&coordinator, TAG_STOP, NULL, 0);
    oob_shutdown(endpoint, timeout_ms, NULL);
    free(coordinator.waiting);
    free(coordinator.workers);
}

int main(int argc, char **argv)
{
    int tasks = argc > 1 ? (int)strtol(argv[1], NULL, 10) : 6;
    int timeout_ms = argc > 2 ? (int)strtol(argv[2], NULL, 10) : 2000;
    oob_endpoint *endpoint;
    oob_error *error;

    if (oob_open_job(NULL, &endpoint, &error) != OOB_OK)
        fail(error);
    if (tasks < 1 || timeout_ms < 1 || oob_job_size(endpoint) < 2)
        errx(EXIT_FAILURE, "usage: oobrun -n 2 [or more] coordinator [TASKS [TIMEOUT_MS]]");

    if (oob_rank(endpoint) == 0)
        coordinate(endpoint, tasks, timeout_ms);
    else
        work(endpoint, timeout_ms);
    oob_close(endpoint);
    return EXIT_SUCCESS;
}
