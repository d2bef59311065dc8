#include "runtime/ipc/socket.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

#include <utlist.h>

#include "runtime/util/descriptors.h"
#include "runtime/util/memory.h"

#define BLOCK_BYTES_MIN ((size_t)2 << 10)   /* so that small frames share a write */
#define DIRECT_BYTES_MIN ((size_t)16 << 10) /* data this large are written without a copy */
#define READ_BYTES ((size_t)16 << 10)
#define KEPT_BYTES_MAX ((size_t)1 << 20) /* of the buffer, once a large frame has gone */
#define SEND_BUFFER_BYTES (1 << 20)

/* A user's descriptors in flight count against one limit, and no event tells when there is room. */
#define RETRY_S 0.01

struct block {
    struct block *prev, *next;
    size_t size;
    size_t capacity;
    size_t written;
    int descriptors[FRAME_DESCRIPTORS_MAX];
    size_t descriptor_count;
    char bytes[];
};

struct ipc_socket {
    struct ev_loop *loop;
    struct ipc_socket_events events;
    ev_io reader;
    ev_io writer;
    ev_idle flusher; /* never started, only fed */
    ev_timer retry;
    struct block *queue;

    char *buffer;
    size_t filled;
    size_t capacity;

    /* A read ends with the first write that carried descriptors, so two sets wait at most. */
    int descriptors[2 * FRAME_DESCRIPTORS_MAX];
    size_t descriptor_count;

    bool reading;
    bool freed; /* while reading */
};

union control {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(FRAME_DESCRIPTORS_MAX * sizeof(int))];
};

static void close_all(const int *descriptors, size_t *count)
{
    while (*count > 0)
        close(descriptors[--*count]);
}

/* ---- Writing ---- */

static void drop_block(struct ipc_socket *socket)
{
    struct block *block = socket->queue;

    DL_DELETE(socket->queue, block);
    close_all(block->descriptors, &block->descriptor_count);
    free(block);
}

static ssize_t send_block(const struct ipc_socket *socket, struct block *block)
{
    struct iovec rest = {block->bytes + block->written, block->size - block->written};
    struct msghdr message = {.msg_iov = &rest, .msg_iovlen = 1};
    size_t size = block->descriptor_count * sizeof(int);
    union control control = {0};

    if (size > 0) {
        control.header = (struct cmsghdr){
            .cmsg_len = CMSG_LEN(size), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
        memcpy(CMSG_DATA(&control.header), block->descriptors, size);
        message.msg_control = &control;
        message.msg_controllen = CMSG_SPACE(size);
    }
    return sendmsg(socket->writer.fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
}

/* If the other end has gone, the reader finds that out, after all that it had sent. */
bool ipc_socket_flush(struct ipc_socket *socket)
{
    ev_clear_pending(socket->loop, &socket->flusher);
    while (socket->queue) {
        struct block *block = socket->queue;
        ssize_t sent = send_block(socket, block);

        if (sent < 0 && errno == EAGAIN) {
            ev_io_start(socket->loop, &socket->writer);
            return false;
        }
        if (sent < 0 && errno != EPIPE && errno != ECONNRESET) {
            ev_io_stop(socket->loop, &socket->writer);
            ev_timer_again(socket->loop, &socket->retry);
            return false;
        }

        close_all(block->descriptors, &block->descriptor_count);
        if (sent < 0 || (block->written += (size_t)sent) == block->size)
            drop_block(socket);
    }
    ev_io_stop(socket->loop, &socket->writer);
    ev_timer_stop(socket->loop, &socket->retry);
    return true;
}

static void on_writable(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)loop, (void)events;
    ipc_socket_flush(watcher->data);
}

static void on_turn_over(struct ev_loop *loop, ev_idle *watcher, int events)
{
    (void)loop, (void)events;
    ipc_socket_flush(watcher->data);
}

static void on_retry(struct ev_loop *loop, ev_timer *watcher, int events)
{
    (void)loop, (void)events;
    ipc_socket_flush(watcher->data);
}

static struct block *provide_block(struct ipc_socket *socket, size_t size, bool fresh)
{
    struct block *block = socket->queue ? socket->queue->prev : NULL;

    if (socket->queue && !fresh && size <= block->capacity - block->size)
        return block;

    size_t capacity = MAX(size, BLOCK_BYTES_MIN);

    block = memory_check(malloc(sizeof *block + capacity));
    *block = (struct block){.capacity = capacity};
    DL_APPEND(socket->queue, block);
    return block;
}

static size_t send_directly(struct ipc_socket *socket, struct iovec *parts, size_t count)
{
    if (ev_is_active(&socket->writer) || !ipc_socket_flush(socket))
        return 0;

    struct msghdr message = {.msg_iov = parts, .msg_iovlen = count};
    ssize_t sent = sendmsg(socket->writer.fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL);

    return sent < 0 ? 0 : (size_t)sent;
}

static void append_parts(struct block *block, const struct iovec *parts, size_t count, size_t skip)
{
    for (const struct iovec *part = parts; part < parts + count; part++) {
        size_t skipped = MIN(skip, part->iov_len);

        if (skipped < part->iov_len)
            memcpy(block->bytes + block->size, (const char *)part->iov_base + skipped,
                   part->iov_len - skipped);
        block->size += part->iov_len - skipped;
        skip -= skipped;
    }
}

void ipc_socket_write(struct ipc_socket *socket, struct frame_header header,
                      const struct message *message, const int *descriptors)
{
    char *head = json_object_size(message->head) > 0
                     ? memory_check(json_dumps(message->head, JSON_COMPACT))
                     : NULL;

    header.lane = (uint8_t)message->lane;
    header.kind_size = (uint32_t)strlen(message->kind) + 1;
    header.head_size = head ? (uint32_t)strlen(head) : 0;
    header.data_size = message->size;

    struct iovec parts[] = {{&header, sizeof header},
                            {(void *)message->kind, header.kind_size},
                            {head, header.head_size},
                            {(void *)message->data, message->size}};
    size_t count = sizeof parts / sizeof *parts;
    size_t size = sizeof header + header.kind_size + header.head_size + message->size;
    bool direct = message->size >= DIRECT_BYTES_MIN && header.descriptors == 0;
    size_t sent = direct ? send_directly(socket, parts, count) : 0;

    if (sent < size) {
        struct block *block = provide_block(socket, size - sent, header.descriptors > 0);

        append_parts(block, parts, count, sent);
        for (size_t i = 0; i < header.descriptors; i++)
            block->descriptors[block->descriptor_count++] = descriptors[i];
        if (!ev_is_active(&socket->writer))
            ev_feed_event(socket->loop, &socket->flusher, EV_CUSTOM);
    }
    free(head);
    json_decref(message->head);
}

/* ---- Reading ---- */

static void keep_descriptors(struct ipc_socket *socket, struct msghdr *message)
{
    const struct cmsghdr *control = CMSG_FIRSTHDR(message);
    size_t count = control ? (control->cmsg_len - CMSG_LEN(0)) / sizeof(int) : 0;

    for (size_t i = 0; i < count; i++) {
        int descriptor;

        memcpy(&descriptor, CMSG_DATA(control) + i * sizeof descriptor, sizeof descriptor);
        descriptors_keep_ahead(descriptor);
        if (socket->descriptor_count < sizeof socket->descriptors / sizeof(int))
            socket->descriptors[socket->descriptor_count++] = descriptor;
        else
            close(descriptor);
    }
}

static void hand_out_descriptors(struct ipc_socket *socket, struct frame *frame)
{
    size_t count = MIN(frame->header.descriptors, socket->descriptor_count);

    for (size_t i = 0; i < FRAME_DESCRIPTORS_MAX; i++)
        frame->descriptors[i] = i < count ? socket->descriptors[i] : -1;
    socket->descriptor_count -= count;
    memmove(socket->descriptors, socket->descriptors + count,
            socket->descriptor_count * sizeof(int));
}

/* Reading little beyond the frame at hand leaves little to move to the buffer's start. Memory is
 * taken as bytes come, not as a header promises them. */
static bool read_some(struct ipc_socket *socket)
{
    size_t missing = frame_size(socket->buffer, socket->filled) - socket->filled;
    size_t wanted = MIN(missing, MAX(socket->filled, KEPT_BYTES_MAX / 2)) + READ_BYTES;

    if (socket->capacity < socket->filled + wanted) {
        socket->capacity = socket->filled + wanted;
        socket->buffer = memory_check(realloc(socket->buffer, socket->capacity));
    }

    union control control;
    struct iovec room = {socket->buffer + socket->filled, wanted};
    struct msghdr message = {.msg_iov = &room,
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    ssize_t got = recvmsg(socket->reader.fd, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);

    if (got <= 0)
        return got < 0 && errno == EAGAIN;

    socket->filled += (size_t)got;
    keep_descriptors(socket, &message);
    return true;
}

static bool deliver_frames(struct ipc_socket *socket)
{
    size_t done = 0;

    while (!socket->freed) {
        size_t size = frame_size(socket->buffer + done, socket->filled - done);
        struct frame frame;

        if (size > socket->filled - done)
            break;
        if (size == 0 || !frame_parse(&frame, socket->buffer + done))
            return false;

        hand_out_descriptors(socket, &frame);
        if (!socket->events.received(socket->events.context, &frame))
            return false;
        done += size;
    }

    socket->filled -= done;
    if (done > 0)
        memmove(socket->buffer, socket->buffer + done, socket->filled);
    if (socket->filled == 0 && socket->capacity > KEPT_BYTES_MAX) {
        free(socket->buffer);
        socket->buffer = NULL;
        socket->capacity = 0;
    }
    return true;
}

static void on_readable(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)events;
    struct ipc_socket *socket = watcher->data;

    socket->reading = true;
    if (!(read_some(socket) && deliver_frames(socket)) && !socket->freed) {
        ev_io_stop(loop, watcher);
        socket->events.ended(socket->events.context);
    }
    socket->reading = false;

    if (socket->freed) {
        free(socket->buffer);
        free(socket);
    }
}

/* ---- The whole ---- */

struct ipc_socket *ipc_socket_new(struct ev_loop *loop, int descriptor,
                                  const struct ipc_socket_events *events)
{
    struct ipc_socket *socket = memory_new(1, sizeof *socket);
    int bytes = SEND_BUFFER_BYTES;

    (void)setsockopt(descriptor, SOL_SOCKET, SO_SNDBUF, &bytes, sizeof bytes);
    socket->loop = loop;
    socket->events = *events;
    ev_io_init(&socket->reader, on_readable, descriptor, EV_READ);
    ev_io_init(&socket->writer, on_writable, descriptor, EV_WRITE);
    ev_idle_init(&socket->flusher, on_turn_over);
    ev_timer_init(&socket->retry, on_retry, 0, RETRY_S);
    socket->reader.data = socket->writer.data = socket->flusher.data = socket->retry.data = socket;

    /* After all the other watchers, which may still write. */
    ev_set_priority(&socket->flusher, EV_MINPRI);
    ev_io_start(loop, &socket->reader);
    return socket;
}

void ipc_socket_free(struct ipc_socket *socket)
{
    ipc_socket_flush(socket);
    while (socket->queue)
        drop_block(socket);

    ev_io_stop(socket->loop, &socket->reader);
    ev_io_stop(socket->loop, &socket->writer);
    ev_timer_stop(socket->loop, &socket->retry);
    close(socket->reader.fd);
    close_all(socket->descriptors, &socket->descriptor_count);

    socket->freed = true;
    if (!socket->reading) {
        free(socket->buffer);
        free(socket);
    }
}
