#include "runtime/client/sink.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <utlist.h>

#include "runtime/util/memory.h"
#include "runtime/util/thread.h"

#define FULL_BYTES ((size_t)2 << 20)
#define ROOM_BYTES (FULL_BYTES / 2)
#define BLOCK_BYTES_MIN ((size_t)16 << 10) /* so that small pieces share a write */
#define WRITE_BYTES_MAX ((size_t)64 << 10) /* so that a slow reader's progress shows */

struct block {
    struct block *prev, *next;
    char *path;
    size_t size;
    size_t capacity;
    char bytes[];
};

struct sink {
    struct ev_loop *loop;
    ev_async wake;
    void (*changed)(void *);
    void *context;
    int descriptor;
    bool started;
    _Atomic uint64_t progress;

    pthread_mutex_t lock; /* over all that follows */
    pthread_cond_t filled;
    struct block *queue;
    size_t backlog; /* capacity of the blocks queued or being written */
    bool full;
    bool emptiness_awaited;
    int error;
    char *error_path;
};

/* ---- The thread ---- */

static int write_whole(struct sink *sink, int descriptor, const struct block *block)
{
    for (size_t done = 0; done < block->size;) {
        size_t left = block->size - done;
        ssize_t written =
            write(descriptor, block->bytes + done, left < WRITE_BYTES_MAX ? left : WRITE_BYTES_MAX);
        if (written >= 0) {
            done += (size_t)written;
            sink->progress += (uint64_t)written;
        } else if (errno == EAGAIN) {
            thread_await(descriptor, POLLOUT);
        } else if (errno != EINTR) {
            return errno;
        }
    }
    return 0;
}

/* A job may have more ranks than oobrun has descriptors, so no file stays open. */
static int write_block(struct sink *sink, const struct block *block)
{
    if (!block->path)
        return write_whole(sink, sink->descriptor, block);

    int file = open(block->path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
    if (file < 0)
        return errno;

    int error = write_whole(sink, file, block);
    return close(file) < 0 && !error ? errno : error;
}

static struct block *take_block(struct sink *sink)
{
    pthread_mutex_lock(&sink->lock);
    while (!sink->queue)
        pthread_cond_wait(&sink->filled, &sink->lock);
    struct block *block = sink->queue;
    DL_DELETE(sink->queue, block);
    pthread_mutex_unlock(&sink->lock);
    return block;
}

static void finish_block(struct sink *sink, struct block *block, int error)
{
    pthread_mutex_lock(&sink->lock);
    sink->backlog -= block->capacity;
    bool has_room = sink->full && sink->backlog <= ROOM_BYTES;
    bool emptied = sink->emptiness_awaited && sink->backlog == 0;
    if (has_room)
        sink->full = false;
    if (error) {
        sink->error = error;
        sink->error_path = memory_copy(block->path);
    }
    pthread_mutex_unlock(&sink->lock);

    if (has_room || emptied || error)
        ev_async_send(sink->loop, &sink->wake);
    free(block->path);
    free(block);
}

static void *write_blocks(void *context)
{
    struct sink *sink = context;
    for (;;) {
        struct block *block = take_block(sink);
        finish_block(sink, block, sink->error ? 0 : write_block(sink, block));
    }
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

    ev_async_init(&sink->wake, on_wake);
    sink->wake.data = sink;
    ev_async_start(loop, &sink->wake);
    return sink;
}

static bool append_to_last(struct sink *sink, const void *data, size_t size)
{
    pthread_mutex_lock(&sink->lock);
    struct block *last = sink->queue ? sink->queue->prev : NULL;
    bool fits = last && !last->path && size <= last->capacity - last->size;
    if (fits) {
        memcpy(last->bytes + last->size, data, size);
        last->size += size;
    }
    pthread_mutex_unlock(&sink->lock);
    return fits;
}

void sink_write(struct sink *sink, const char *path, const void *data, size_t size)
{
    if (size == 0 || (!path && append_to_last(sink, data, size)))
        return;

    if (!sink->started)
        thread_start(write_blocks, sink);
    sink->started = true;

    size_t capacity = size < BLOCK_BYTES_MIN ? BLOCK_BYTES_MIN : size;
    struct block *block = memory_check(malloc(sizeof *block + capacity));
    *block = (struct block){.path = memory_copy(path), .size = size, .capacity = capacity};
    memcpy(block->bytes, data, size);

    pthread_mutex_lock(&sink->lock);
    DL_APPEND(sink->queue, block);
    sink->backlog += capacity;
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

uint64_t sink_progress(struct sink *sink)
{
    return sink->progress;
}

int sink_error(struct sink *sink, const char **path)
{
    pthread_mutex_lock(&sink->lock);
    int error = sink->error;
    *path = sink->error_path;
    pthread_mutex_unlock(&sink->lock);
    return error;
}
