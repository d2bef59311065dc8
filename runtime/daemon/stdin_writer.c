#include "runtime/daemon/stdin_writer.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <utlist.h>

#include "runtime/daemon/holders.h"
#include "runtime/util/memory.h"

#define BACKLOG_BYTES_MAX ((size_t)512 << 10)

/* What one message brought. An empty one is the end of the input. */
struct portion {
    struct portion *prev, *next;
    bool peeked;
    size_t size;
    char bytes[];
};

/* One rank's standard input. */
struct inlet {
    struct inlet *prev, *next;
    struct stdin_writer *writer;
    uint32_t rank;
    ev_io writable; /* active until it has taken the oldest portion whole */
    size_t offset;  /* in that portion */

    /* The peeked input goes into a pipe of one page, which has room only once it is empty. */
    ev_io emptied;
    int peeked_bytes;
    int usual_capacity; /* while it is that small; otherwise 0 */
};

struct stdin_writer {
    struct ev_loop *loop;
    struct channel *channel;
    bool to_all;
    bool pty;
    bool within_line;
    struct winsize size; /* of the terminal, once it has changed */

    bool sealed;
    struct inlet *inlets;
    size_t writing; /* inlets that are at work on the oldest portion */
    struct portion *portions;
    size_t backlog;
};

/* ---- Peeked input ---- */

static void report_taken(struct inlet *inlet, bool closing)
{
    if (!ev_is_active(&inlet->emptied))
        return;
    ev_io_stop(inlet->writer->loop, &inlet->emptied);

    int unread = 0;
    if (closing)
        (void)ioctl(inlet->emptied.fd, FIONREAD, &unread);
    if (unread >= inlet->peeked_bytes)
        return;

    json_t *head = memory_check(json_pack("{si}", "bytes", inlet->peeked_bytes - unread));
    channel_send(inlet->writer->channel, CHANNEL_ROOT,
                 &(struct message){.kind = MESSAGE_TAKEN, .head = head});
}

static void on_emptied(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)loop, (void)events;
    struct pollfd pipe = {.fd = watcher->fd};
    report_taken(watcher->data, poll(&pipe, 1, 0) > 0 && pipe.revents & POLLERR);
}

static void offer_peeked(struct inlet *inlet, const struct portion *portion)
{
    int pipe = inlet->emptied.fd;
    inlet->usual_capacity = fcntl(pipe, F_GETPIPE_SZ);
    (void)fcntl(pipe, F_SETPIPE_SZ, PEEK_BYTES_MAX);

    inlet->peeked_bytes = (int)write(pipe, portion->bytes, portion->size);
    if (inlet->peeked_bytes > 0)
        ev_io_start(inlet->writer->loop, &inlet->emptied);
}

/* More input comes only when some rank has read the peeked part. */
static void stop_peeking(struct inlet *inlet)
{
    ev_io_stop(inlet->writer->loop, &inlet->emptied);
    if (inlet->usual_capacity > 0)
        (void)fcntl(inlet->emptied.fd, F_SETPIPE_SZ, inlet->usual_capacity);
    inlet->usual_capacity = 0;
}

/* ---- Writing ---- */

static void free_inlet(struct inlet *inlet)
{
    ev_io_stop(inlet->writer->loop, &inlet->writable);
    ev_io_stop(inlet->writer->loop, &inlet->emptied);
    close(inlet->writable.fd);
    DL_DELETE(inlet->writer->inlets, inlet);
    free(inlet);
}

static void drop_portion(struct stdin_writer *writer)
{
    struct portion *portion = writer->portions;
    DL_DELETE(writer->portions, portion);
    writer->backlog -= sizeof *portion + portion->size;
    free(portion);
}

static void begin_portion(struct stdin_writer *writer)
{
    struct inlet *inlet;
    struct inlet *next;
    DL_FOREACH_SAFE (writer->inlets, inlet, next) {
        stop_peeking(inlet);
        if (writer->portions->size == 0) {
            free_inlet(inlet);
        } else if (writer->portions->peeked) {
            offer_peeked(inlet, writer->portions);
        } else {
            inlet->offset = 0;
            ev_io_start(writer->loop, &inlet->writable);
            writer->writing++;
        }
    }
}

/* Input for a single rank that reads no more is left to back up, so that the client stops too. */
static void advance(struct stdin_writer *writer)
{
    while (writer->sealed && writer->portions && writer->writing == 0 &&
           (writer->inlets || writer->to_all)) {
        begin_portion(writer);
        if (writer->writing == 0)
            drop_portion(writer);
    }
    channel_hold(writer->channel, LANE_INPUT, writer->backlog >= BACKLOG_BYTES_MAX);
}

static void finish_portion(struct inlet *inlet, bool closing)
{
    struct stdin_writer *writer = inlet->writer;
    bool was_writing = ev_is_active(&inlet->writable);
    if (closing)
        free_inlet(inlet);
    else
        ev_io_stop(writer->loop, &inlet->writable);

    if (was_writing && --writer->writing == 0) {
        drop_portion(writer);
        advance(writer);
    }
}

static void on_writable(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)loop, (void)events;
    struct inlet *inlet = watcher->data;
    const struct portion *portion = inlet->writer->portions;

    ssize_t written =
        write(watcher->fd, portion->bytes + inlet->offset, portion->size - inlet->offset);
    if (written < 0 && (errno == EAGAIN || errno == EINTR))
        return;

    if (written > 0)
        inlet->offset += (size_t)written;
    if (written < 0 || inlet->offset == portion->size)
        finish_portion(inlet, written < 0);
}

/* ---- Messages ---- */

static void queue_portion(struct stdin_writer *writer, const char *bytes, size_t size, bool peeked)
{
    struct portion *portion = memory_check(malloc(sizeof *portion + size));
    portion->peeked = peeked;
    portion->size = size;
    if (size) {
        memcpy(portion->bytes, bytes, size);
        writer->within_line = bytes[size - 1] != '\n';
    }

    DL_APPEND(writer->portions, portion);
    writer->backlog += sizeof *portion + size;
    advance(writer);
}

static bool on_input(void *context, const struct message *message)
{
    struct stdin_writer *writer = context;
    bool peeked = json_is_true(json_object_get(message->head, "peeked"));
    if (peeked && message->size > PEEK_BYTES_MAX)
        return false;

    /* On a terminal Ctrl-D is the end, but within a line the first one only passes that on. */
    if (writer->pty && message->size == 0)
        queue_portion(writer, (const char[]){CEOF, CEOF}, writer->within_line ? 2 : 1, false);
    else
        queue_portion(writer, message->data, message->size, peeked);
    return true;
}

static void resize(const struct stdin_writer *writer)
{
    if (writer->pty && writer->inlets && writer->size.ws_col > 0)
        (void)ioctl(writer->inlets->writable.fd, TIOCSWINSZ, &writer->size);
}

static bool on_resize(void *context, const struct message *message)
{
    struct stdin_writer *writer = context;
    int rows;
    int columns;
    if (json_unpack(message->head, "{si si}", "rows", &rows, "columns", &columns) < 0)
        return false;

    writer->size =
        (struct winsize){.ws_row = (unsigned short)rows, .ws_col = (unsigned short)columns};
    resize(writer);
    return true;
}

static void report_reading(void *context, uint32_t rank)
{
    const struct stdin_writer *writer = context;
    json_t *head = memory_check(json_pack("{si}", "rank", (int)rank));
    channel_send(writer->channel, CHANNEL_ROOT,
                 &(struct message){.kind = MESSAGE_READING, .head = head});
}

static bool on_who_reads(void *context, const struct message *message)
{
    (void)message;
    struct stdin_writer *writer = context;
    struct holders holders = {0};
    const struct inlet *inlet;
    DL_FOREACH (writer->inlets, inlet)
        holders_add(&holders, inlet->writable.fd, inlet->rank);

    holders_find_readers(&holders, report_reading, writer);
    holders_clear(&holders);
    return true;
}

/* ---- The ranks ---- */

struct stdin_writer *stdin_writer_new(struct ev_loop *loop, struct channel *channel,
                                      const struct stdio_settings *settings)
{
    struct stdin_writer *writer = memory_new(1, sizeof *writer);
    *writer = (struct stdin_writer){.loop = loop,
                                    .channel = channel,
                                    .to_all = settings->input_rank == INPUT_TO_ALL,
                                    .pty = settings->pty};
    channel_handle(channel, MESSAGE_INPUT, on_input, writer);
    channel_handle(channel, MESSAGE_RESIZE, on_resize, writer);
    channel_handle(channel, MESSAGE_WHO_READS, on_who_reads, writer);
    return writer;
}

void stdin_writer_add(struct stdin_writer *writer, uint32_t rank, int descriptor)
{
    (void)fcntl(descriptor, F_SETFL, O_NONBLOCK);

    struct inlet *inlet = memory_new(1, sizeof *inlet);
    *inlet = (struct inlet){.writer = writer, .rank = rank};
    ev_io_init(&inlet->writable, on_writable, descriptor, EV_WRITE);
    ev_io_init(&inlet->emptied, on_emptied, descriptor, EV_WRITE);
    inlet->writable.data = inlet;
    inlet->emptied.data = inlet;
    DL_APPEND(writer->inlets, inlet);
    resize(writer);
}

void stdin_writer_seal(struct stdin_writer *writer)
{
    writer->sealed = true;
    advance(writer);
}

void stdin_writer_close(struct stdin_writer *writer, uint32_t rank)
{
    struct inlet *inlet;
    DL_SEARCH_SCALAR(writer->inlets, inlet, rank, rank);
    if (inlet) {
        report_taken(inlet, true);
        finish_portion(inlet, true);
    }
}

void stdin_writer_free(struct stdin_writer *writer)
{
    channel_handle(writer->channel, MESSAGE_INPUT, NULL, NULL);
    channel_handle(writer->channel, MESSAGE_RESIZE, NULL, NULL);
    channel_handle(writer->channel, MESSAGE_WHO_READS, NULL, NULL);

    struct inlet *inlet;
    struct inlet *next;
    DL_FOREACH_SAFE (writer->inlets, inlet, next)
        free_inlet(inlet);
    while (writer->portions)
        drop_portion(writer);
    free(writer);
}
