#include "runtime/client/input.h"

#include <errno.h>
#include <poll.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "runtime/messages/job.h"
#include "runtime/util/memory.h"
#include "runtime/util/status.h"
#include "runtime/util/thread.h"

#define READ_BYTES ((size_t)256 << 10)

/* A shell gives no sign when it brings a running job to the foreground. */
#define BACKGROUND_RETRY_MS 200

struct input {
    struct ev_loop *loop;
    struct channel *channel;
    int target;
    input_failed *failed;
    void *context;
    bool awaiting_room;

    /* The thread and the loop take turns at the buffer. */
    sem_t wanted;
    ev_async filled;
    _Atomic ssize_t result; /* a size, or an errno negated */
    char buffer[READ_BYTES];
};

static bool has_hung_up(void)
{
    return tcgetpgrp(STDIN_FILENO) < 0 && errno == EIO;
}

/* With SIGTTIN blocked, a job in the background gets EIO from its terminal, and is not stopped. */
static ssize_t read_some(char *buffer)
{
    for (;;) {
        ssize_t got = read(STDIN_FILENO, buffer, READ_BYTES);
        int error = errno;
        if (got >= 0)
            return got;

        if (error == EAGAIN)
            thread_await(STDIN_FILENO, POLLIN);
        else if (error == EIO && tcgetpgrp(STDIN_FILENO) >= 0)
            (void)poll(NULL, 0, BACKGROUND_RETRY_MS);
        else if (error == EBADF || (error == EIO && has_hung_up()))
            return 0; /* nohup's unreadable input, or a terminal that has hung up */
        else if (error != EINTR)
            return -error;
    }
}

static void *read_input(void *context)
{
    struct input *input = context;
    for (;;) {
        ssize_t result = read_some(input->buffer);
        input->result = result;
        ev_async_send(input->loop, &input->filled);
        if (result <= 0)
            return NULL;

        while (sem_wait(&input->wanted) < 0)
            continue;
    }
}

static void check_room(void *context)
{
    struct input *input = context;
    if (input->awaiting_room && channel_has_room(input->channel, input->target, LANE_INPUT)) {
        input->awaiting_room = false;
        sem_post(&input->wanted);
    }
}

static void on_filled(struct ev_loop *loop, ev_async *watcher, int events)
{
    (void)loop, (void)events;
    struct input *input = watcher->data;
    ssize_t result = input->result;
    if (result < 0) {
        struct help_report *report =
            help_report("input-failed", HELP_ARGS("cause", strerror((int)-result)));
        input->failed(input->context, STATUS_LAUNCHER, report);
        help_report_free(report);
        return;
    }

    channel_send(input->channel, input->target,
                 &(struct message){.kind = MESSAGE_INPUT,
                                   .lane = LANE_INPUT,
                                   .data = input->buffer,
                                   .size = (size_t)result});
    input->awaiting_room = result > 0;
    check_room(input);
}

struct input *input_start(struct ev_loop *loop, struct channel *channel, int target,
                          input_failed *failed, void *context)
{
    struct input *input = memory_new(1, sizeof *input);
    input->loop = loop;
    input->channel = channel;
    input->target = target;
    input->failed = failed;
    input->context = context;

    sem_init(&input->wanted, 0, 0);
    ev_async_init(&input->filled, on_filled);
    input->filled.data = input;
    ev_async_start(loop, &input->filled);
    channel_on_room(channel, LANE_INPUT, check_room, input);
    thread_start(read_input, input);
    return input;
}

void input_stop(struct input *input)
{
    if (!input)
        return;

    input->awaiting_room = false;
    ev_async_stop(input->loop, &input->filled);
}
