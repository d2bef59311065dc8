#include "runtime/client/sink.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <utlist.h>

#include "runtime/util/memory.h"
#include "runtime/util/status.h"
#include "runtime/util/thread.h"

#define FULL_BYTES ((uint64_t)2 << 20)
#define ROOM_BYTES (FULL_BYTES / 2)
#define BATCH_BYTES ((uint64_t)16 << 10) /* smaller pieces share a write */
#define BATCH_OVERHEAD_BYTES 256

/* A pipe that has carried this much is made larger, so that its two ends take turns less often. */
#define BULK_BYTES ((uint64_t)4 << 20)
#define BULK_PIPE_BYTES (256 << 10)

struct batch {
    struct batch *prev, *next;
    char *path;
    struct spool bytes;
};

struct sink {
    struct ev_loop *loop;
    ev_async wake;
    void (*changed)(void *);
    void *context;
    int descriptor;
    bool started;
    bool failure_taken;
    uint64_t queued;
    _Atomic uint64_t progress;

    pthread_mutex_t lock; /* over all that follows */
    pthread_cond_t filled;
    pthread_cond_t drained;
    struct batch *queue;
    uint64_t backlog; /* of the batches queued or being written */
    bool full;
    bool emptiness_awaited;
    bool abandoned; /* the thread frees it */
    int error;
    char *error_path;
};

static void free_batch(struct batch *batch)
{
    spool_clear(&batch->bytes);
    free(batch->path);
    free(batch);
}

static void destroy(struct sink *sink)
{
    struct batch *batch;
    struct batch *next;
    DL_FOREACH_SAFE (sink->queue, batch, next)
        free_batch(batch);
    pthread_mutex_destroy(&sink->lock);
    pthread_cond_destroy(&sink->filled);
    pthread_cond_destroy(&sink->drained);
    free(sink->error_path);
    free(sink);
}

/* ---- The thread ---- */

static int write_whole(struct sink *sink, int descriptor, const struct spool *spool)
{
    char buffer[SPOOL_READ_BYTES];
    struct spool_cursor cursor = {0};
    const char *bytes = NULL;
    for (ssize_t left = 0;;) {
        if (left == 0)
            left = spool_read(spool, &cursor, buffer, &bytes);
        if (left <= 0)
            return left < 0 ? errno : 0;

        ssize_t written = write(descriptor, bytes, (size_t)left);
        if (written >= 0) {
            bytes += written;
            left -= written;
            sink->progress += (uint64_t)written;
        } else if (errno == EAGAIN) {
            thread_await(descriptor, POLLOUT);
        } else if (errno != EINTR) {
            return errno;
        }
    }
}

/* A job may have more ranks than the client has descriptors, so no file stays open. */
static int write_batch(struct sink *sink, const struct batch *batch)
{
    if (!batch->path)
        return write_whole(sink, sink->descriptor, &batch->bytes);

    int file = open(batch->path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
    if (file < 0)
        return errno;

    int error = write_whole(sink, file, &batch->bytes);
    return close(file) < 0 && !error ? errno : error;
}

/* NULL once the sink is abandoned. */
static struct batch *take_batch(struct sink *sink)
{
    pthread_mutex_lock(&sink->lock);
    while (!sink->queue && !sink->abandoned)
        pthread_cond_wait(&sink->filled, &sink->lock);
    struct batch *batch = sink->abandoned ? NULL : sink->queue;
    if (batch)
        DL_DELETE(sink->queue, batch);
    pthread_mutex_unlock(&sink->lock);
    return batch;
}

static void finish_batch(struct sink *sink, struct batch *batch, int error)
{
    /* Whoever hears that there is room may count on the batch's space in the spools' file. */
    uint64_t size = batch->bytes.size;
    spool_clear(&batch->bytes);

    pthread_mutex_lock(&sink->lock);
    sink->backlog -= BATCH_OVERHEAD_BYTES + size;
    bool has_room = sink->full && sink->backlog <= ROOM_BYTES;
    bool emptied = sink->emptiness_awaited && sink->backlog == 0;
    if (has_room)
        sink->full = false;
    if (sink->backlog == 0)
        pthread_cond_signal(&sink->drained);
    if (error) {
        sink->error = error;
        sink->error_path = memory_copy(batch->path);
    }
    if ((has_room || emptied || error) && !sink->abandoned)
        ev_async_send(sink->loop, &sink->wake);
    pthread_mutex_unlock(&sink->lock);
    free_batch(batch);
}

static void *write_batches(void *context)
{
    struct sink *sink = context;
    for (struct batch *batch; (batch = take_batch(sink));)
        finish_batch(sink, batch, sink->error ? 0 : write_batch(sink, batch));
    destroy(sink);
    return NULL;
}

/* ---- The loop's side ---- */

static void on_wake(struct ev_loop *loop, ev_async *watcher, int events)
{
    (void)loop, (void)events;
    struct sink *sink = watcher->data;
    sink->changed(sink->context);
}

struct sink *sink_new(struct ev_loop *loop, int descriptor, void (*changed)(void *), void *context)
{
    struct sink *sink = memory_new(1, sizeof *sink);
    sink->loop = loop;
    sink->descriptor = descriptor;
    sink->changed = changed;
    sink->context = context;
    pthread_mutex_init(&sink->lock, NULL);
    pthread_cond_init(&sink->filled, NULL);
    pthread_cond_init(&sink->drained, NULL);

    ev_async_init(&sink->wake, on_wake);
    sink->wake.data = sink;
    ev_async_start(loop, &sink->wake);
    return sink;
}

static void grow_pipe(int descriptor)
{
    int capacity = fcntl(descriptor, F_GETPIPE_SZ);
    if (capacity > 0 && capacity < BULK_PIPE_BYTES)
        (void)fcntl(descriptor, F_SETPIPE_SZ, BULK_PIPE_BYTES);
}

static bool can_join(const struct batch *batch, const char *path)
{
    return batch->bytes.size < BATCH_BYTES &&
           (path && batch->path ? strcmp(path, batch->path) == 0 : path == batch->path);
}

void sink_write(struct sink *sink, const char *path, struct spool *bytes)
{
    if (bytes->size == 0)
        return;

    if (!sink->started)
        thread_start(write_batches, sink);
    sink->started = true;
    if (sink->queued < BULK_BYTES && sink->queued + bytes->size >= BULK_BYTES)
        grow_pipe(sink->descriptor);
    sink->queued += bytes->size;

    pthread_mutex_lock(&sink->lock);
    if (!sink->queue || !can_join(sink->queue->prev, path)) {
        struct batch *batch = memory_new(1, sizeof *batch);
        *batch = (struct batch){.path = memory_copy(path), .bytes.brief = true};
        DL_APPEND(sink->queue, batch);
        sink->backlog += BATCH_OVERHEAD_BYTES;
    }
    sink->backlog += bytes->size;
    spool_move(&sink->queue->prev->bytes, bytes);
    if (sink->backlog >= FULL_BYTES)
        sink->full = true;
    pthread_mutex_unlock(&sink->lock);
    pthread_cond_signal(&sink->filled);
}

bool sink_is_full(struct sink *sink)
{
    pthread_mutex_lock(&sink->lock);
    bool full = sink->full;
    pthread_mutex_unlock(&sink->lock);
    return full;
}

bool sink_is_empty(struct sink *sink)
{
    pthread_mutex_lock(&sink->lock);
    bool empty = sink->backlog == 0;
    sink->emptiness_awaited = !empty;
    pthread_mutex_unlock(&sink->lock);
    return empty;
}

void sink_flush(struct sink *sink)
{
    pthread_mutex_lock(&sink->lock);
    while (sink->backlog > 0)
        pthread_cond_wait(&sink->drained, &sink->lock);
    pthread_mutex_unlock(&sink->lock);
}

uint64_t sink_progress(struct sink *sink)
{
    return sink->progress;
}

uint64_t sink_queued(const struct sink *sink)
{
    return sink->queued;
}

int sink_take_failure(struct sink *sink, struct help_report **report)
{
    pthread_mutex_lock(&sink->lock);
    int error = sink->error;
    pthread_mutex_unlock(&sink->lock);
    if (!error || sink->failure_taken)
        return 0;

    sink->failure_taken = true;
    *report = NULL;
    if (error == EPIPE)
        return STATUS_SIGNAL + SIGPIPE;

    const char *name = sink->descriptor == STDERR_FILENO ? "standard error" : "standard output";
    *report = help_report("output-failed",
                          HELP_ARGS("destination", sink->error_path ? sink->error_path : name,
                                    "cause", strerror(error)));
    return STATUS_LAUNCHER;
}

void sink_free(struct sink *sink)
{
    if (!sink)
        return;

    bool started = sink->started;
    pthread_mutex_lock(&sink->lock);
    ev_async_stop(sink->loop, &sink->wake);
    sink->abandoned = true;
    pthread_cond_signal(&sink->filled);
    pthread_mutex_unlock(&sink->lock);
    if (!started)
        destroy(sink);
}

bool sink_streams_are_one(void)
{
    struct stat output;
    struct stat errors;
    return fstat(STDOUT_FILENO, &output) == 0 && fstat(STDERR_FILENO, &errors) == 0 &&
           output.st_dev == errors.st_dev && output.st_ino == errors.st_ino;
}
