#include "runtime/client/stdin_reader.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/messages/stdio.h"
#include "runtime/util/memory.h"
#include "runtime/util/thread.h"

#define READ_BYTES ((size_t)256 << 10)

/* A shell gives no sign when it brings a running job to the foreground. */
#define BACKGROUND_RETRY_MS 200

struct stdin_reader {
    struct ev_loop *loop;
    ev_async filled;
    stdin_handler *handler;
    void *context;
    mode_t type;
    bool started;
    char *buffer; /* the thread and the loop take turns at it */

    pthread_mutex_t lock; /* over all that follows */
    pthread_cond_t asked;
    bool wanted;
    bool peek;
    bool abandoned; /* the thread frees it */
    ssize_t result;
};

static void destroy(struct stdin_reader *reader)
{
    pthread_mutex_destroy(&reader->lock);
    pthread_cond_destroy(&reader->asked);
    free(reader->buffer);
    free(reader);
}

/* ---- The thread ---- */

static ssize_t peek_at_pipe(char *buffer)
{
    int copy[2];
    if (pipe2(copy, O_CLOEXEC) < 0)
        return -1;

    ssize_t size = tee(STDIN_FILENO, copy[1], PEEK_BYTES_MAX, 0);
    if (size > 0)
        size = read(copy[0], buffer, (size_t)size);

    int error = errno;
    close(copy[0]);
    close(copy[1]);
    errno = error;
    return size;
}

static ssize_t peek_at(const struct stdin_reader *reader)
{
    if (S_ISFIFO(reader->type))
        return peek_at_pipe(reader->buffer);
    if (S_ISSOCK(reader->type))
        return recv(STDIN_FILENO, reader->buffer, PEEK_BYTES_MAX, MSG_PEEK);
    return pread(STDIN_FILENO, reader->buffer, PEEK_BYTES_MAX, lseek(STDIN_FILENO, 0, SEEK_CUR));
}

static bool has_hung_up(void)
{
    return tcgetpgrp(STDIN_FILENO) < 0 && errno == EIO;
}

/* With SIGTTIN blocked, a job in the background gets EIO from its terminal, and is not stopped. */
static ssize_t read_some(const struct stdin_reader *reader, bool peek)
{
    for (;;) {
        ssize_t got = peek ? peek_at(reader) : read(STDIN_FILENO, reader->buffer, READ_BYTES);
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

static void *serve_requests(void *context)
{
    struct stdin_reader *reader = context;
    pthread_mutex_lock(&reader->lock);
    while (!reader->abandoned) {
        if (!reader->wanted) {
            pthread_cond_wait(&reader->asked, &reader->lock);
            continue;
        }

        bool peek = reader->peek;
        reader->wanted = false;
        pthread_mutex_unlock(&reader->lock);
        ssize_t result = read_some(reader, peek);
        pthread_mutex_lock(&reader->lock);

        reader->result = result;
        if (!reader->abandoned)
            ev_async_send(reader->loop, &reader->filled);
    }
    pthread_mutex_unlock(&reader->lock);
    destroy(reader);
    return NULL;
}

/* ---- The loop's side ---- */

static void on_filled(struct ev_loop *loop, ev_async *watcher, int events)
{
    (void)loop, (void)events;
    struct stdin_reader *reader = watcher->data;
    pthread_mutex_lock(&reader->lock);
    ssize_t result = reader->result;
    pthread_mutex_unlock(&reader->lock);
    reader->handler(reader->context, reader->buffer, result);
}

struct stdin_reader *stdin_reader_new(struct ev_loop *loop, stdin_handler *handler, void *context)
{
    struct stdin_reader *reader = memory_new(1, sizeof *reader);
    reader->loop = loop;
    reader->handler = handler;
    reader->context = context;
    reader->buffer = memory_check(malloc(READ_BYTES));
    pthread_mutex_init(&reader->lock, NULL);
    pthread_cond_init(&reader->asked, NULL);

    struct stat file;
    if (fstat(STDIN_FILENO, &file) == 0)
        reader->type = file.st_mode;

    ev_async_init(&reader->filled, on_filled);
    reader->filled.data = reader;
    ev_async_start(loop, &reader->filled);
    return reader;
}

bool stdin_reader_can_peek(const struct stdin_reader *reader)
{
    return S_ISFIFO(reader->type) || S_ISSOCK(reader->type) ||
           (S_ISREG(reader->type) && lseek(STDIN_FILENO, 0, SEEK_CUR) >= 0);
}

void stdin_reader_request(struct stdin_reader *reader, bool peek)
{
    pthread_mutex_lock(&reader->lock);
    reader->wanted = true;
    reader->peek = peek;
    pthread_mutex_unlock(&reader->lock);
    pthread_cond_signal(&reader->asked);

    if (!reader->started)
        thread_start(serve_requests, reader);
    reader->started = true;
}

void stdin_reader_skip(struct stdin_reader *reader, size_t size)
{
    if (S_ISREG(reader->type)) {
        (void)lseek(STDIN_FILENO, (off_t)size, SEEK_CUR);
        return;
    }

    /* Another process that shares our input may have been there first. */
    char skipped[PEEK_BYTES_MAX];
    int available = 0;
    for (ssize_t got; size > 0; size -= (size_t)got) {
        if (ioctl(STDIN_FILENO, FIONREAD, &available) < 0 || available == 0)
            return;
        got = read(STDIN_FILENO, skipped, size < sizeof skipped ? size : sizeof skipped);
        if (got <= 0)
            return;
    }
}

void stdin_reader_free(struct stdin_reader *reader)
{
    if (!reader)
        return;

    bool started = reader->started;
    pthread_mutex_lock(&reader->lock);
    ev_async_stop(reader->loop, &reader->filled);
    reader->abandoned = true;
    pthread_cond_signal(&reader->asked);
    pthread_mutex_unlock(&reader->lock);
    if (!started)
        destroy(reader);
}
