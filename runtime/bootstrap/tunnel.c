#include "runtime/bootstrap/tunnel.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include <utlist.h>

#include "runtime/overlay/channel.h"
#include "runtime/util/memory.h"

#define READ_BYTES 65536
#define QUEUED_RECORDS_MAX 64 /* before a further frame must wait */
#define FRAME_BYTES_MAX MESSAGE_DATA_MAX
#define PINGS_PER_TIMEOUT 4

/* Neither ASCII nor UTF-8, so no text holds it. */
static const unsigned char mark[] = {0xff, 0xfe, 'o', 'o', 'b', 0xc0, 0xf8, 0x80};

enum record_kind {
    RECORD_PIECE, /* of a frame, and more follow */
    RECORD_LAST,
    RECORD_PING,
    RECORD_PONG,
    RECORD_HANG_UP
};

/* Numbers are big-endian. */
struct header {
    unsigned char mark[sizeof mark];
    uint32_t tag;
    uint16_t kind;
    uint16_t size; /* of the payload, which follows */
};

#define PAYLOAD_BYTES_MAX (PIPE_BUF - sizeof(struct header))

struct record {
    struct record *prev, *next;
    size_t size;
    size_t written;
    unsigned char bytes[];
};

struct tunnel {
    struct ev_loop *loop;
    const struct tunnel_events *events;
    void *context;
    bool spoken; /* something was sent */
    bool ended;
    bool calling; /* so freeing must wait */
    bool freed;

    ev_io reader;
    unsigned char unread[PIPE_BUF]; /* the start of a record */
    size_t unread_size;
    unsigned char *frame; /* the pieces so far */
    size_t frame_size;
    size_t frame_capacity;

    ev_io writer;
    struct record *queue;
    size_t queued;
    bool refused; /* a frame, since the last `writable` */

    ev_timer watch;
    int silent_pings;
};

/* ---- Writing ---- */

static void drop_first(struct tunnel *tunnel)
{
    struct record *first = tunnel->queue;

    DL_DELETE(tunnel->queue, first);
    free(first);
    tunnel->queued--;
}

/* What a broken pipe refuses is dropped: the input ends too, and that is reported. */
static void write_queue(struct tunnel *tunnel)
{
    for (struct record *first; (first = tunnel->queue);) {
        ssize_t size =
            write(tunnel->writer.fd, first->bytes + first->written, first->size - first->written);

        if (size < 0 && (errno == EAGAIN || errno == EINTR)) {
            ev_io_start(tunnel->loop, &tunnel->writer);
            return;
        }
        if (size < 0 || (first->written += (size_t)size) == first->size)
            drop_first(tunnel);
    }
}

static void queue_record(struct tunnel *tunnel, enum record_kind kind, uint32_t tag,
                         const void *payload, size_t size)
{
    struct header header = {.tag = htobe32(tag), .kind = htobe16(kind), .size = htobe16(size)};
    struct record *record = memory_new(1, sizeof *record + sizeof header + size);

    memcpy(header.mark, mark, sizeof mark);
    memcpy(record->bytes, &header, sizeof header);
    if (size > 0)
        memcpy(record->bytes + sizeof header, payload, size);
    record->size = sizeof header + size;
    DL_APPEND(tunnel->queue, record);
    tunnel->queued++;

    if (!tunnel->spoken)
        (void)fcntl(tunnel->writer.fd, F_SETFL, fcntl(tunnel->writer.fd, F_GETFL) | O_NONBLOCK);
    tunnel->spoken = true;
}

static void send_signal(struct tunnel *tunnel, enum record_kind kind)
{
    queue_record(tunnel, kind, 0, NULL, 0);
    write_queue(tunnel);
}

static void on_room(struct ev_loop *loop, ev_io *watcher, int events)
{
    struct tunnel *tunnel = watcher->data;

    (void)events;
    ev_io_stop(loop, watcher);
    write_queue(tunnel);
    if (tunnel->refused && tunnel->queued < QUEUED_RECORDS_MAX && !tunnel->ended) {
        tunnel->refused = false;
        tunnel->events->writable(tunnel->context);
    }
}

bool tunnel_send(struct tunnel *tunnel, uint32_t tag, const struct iovec *parts, size_t count)
{
    if (tunnel->ended)
        return true;
    if (tunnel->queued >= QUEUED_RECORDS_MAX) {
        tunnel->refused = true;
        return false;
    }

    for (size_t part = 0; part < count; part++) {
        size_t offset = 0;

        do {
            size_t size = MIN(parts[part].iov_len - offset, PAYLOAD_BYTES_MAX);
            bool last = part + 1 == count && offset + size == parts[part].iov_len;

            queue_record(tunnel, last ? RECORD_LAST : RECORD_PIECE, tag,
                         (const char *)parts[part].iov_base + offset, size);
            offset += size;
        } while (offset < parts[part].iov_len);
    }
    write_queue(tunnel);
    return true;
}

void tunnel_ping(struct tunnel *tunnel)
{
    if (!tunnel->ended)
        send_signal(tunnel, RECORD_PING);
}

void tunnel_flush(struct tunnel *tunnel, int timeout_ms)
{
    struct pollfd output = {.fd = tunnel->writer.fd, .events = POLLOUT};

    while (tunnel->queue && poll(&output, 1, timeout_ms) == 1)
        write_queue(tunnel);
}

/* ---- Ending ---- */

void tunnel_hang_up(struct tunnel *tunnel)
{
    if (tunnel->spoken && !tunnel->ended)
        send_signal(tunnel, RECORD_HANG_UP);
    tunnel->ended = true;
    ev_timer_stop(tunnel->loop, &tunnel->watch);
}

static void end(struct tunnel *tunnel, enum loss_reason reason, const char *cause)
{
    if (tunnel->ended)
        return;
    tunnel_hang_up(tunnel);
    tunnel->events->ended(tunnel->context, reason, cause);
}

/* Pings are counted rather than time, so that a pause of this process is no silence. */
static void on_watch(struct ev_loop *loop, ev_timer *timer, int events)
{
    struct tunnel *tunnel = timer->data;

    (void)loop;
    (void)events;
    if (tunnel->silent_pings++ < PINGS_PER_TIMEOUT)
        tunnel_ping(tunnel);
    else
        end(tunnel, LOSS_CUT_OFF, "nothing came over its ssh connection");
}

void tunnel_watch(struct tunnel *tunnel, int timeout_ms)
{
    tunnel->silent_pings = 0;
    tunnel->watch.repeat =
        timeout_ms > 0 && !tunnel->ended ? timeout_ms / 1e3 / PINGS_PER_TIMEOUT : 0;
    ev_timer_again(tunnel->loop, &tunnel->watch);
}

/* ---- Reading ---- */

static void take_piece(struct tunnel *tunnel, const struct header *header, const void *payload)
{
    size_t size = tunnel->frame_size + header->size;

    if (size > FRAME_BYTES_MAX) {
        end(tunnel, LOSS_GARBLED, "it sent a frame that is too large");
        return;
    }
    if (!tunnel->frame || size > tunnel->frame_capacity) {
        tunnel->frame_capacity = 2 * size + PIPE_BUF;
        tunnel->frame = memory_check(realloc(tunnel->frame, tunnel->frame_capacity));
    }
    memcpy(tunnel->frame + tunnel->frame_size, payload, header->size);

    tunnel->frame_size = header->kind == RECORD_LAST ? 0 : size;
    if (header->kind == RECORD_LAST)
        tunnel->events->frame(tunnel->context, header->tag, tunnel->frame, size);
}

static void take_record(struct tunnel *tunnel, const struct header *header, const void *payload)
{
    tunnel->silent_pings = 0;
    if (header->kind == RECORD_PING)
        send_signal(tunnel, RECORD_PONG);
    else if (header->kind == RECORD_PONG)
        tunnel->events->answered(tunnel->context);
    else if (header->kind == RECORD_HANG_UP)
        end(tunnel, LOSS_DIED, "it closed the connection");
    else
        take_piece(tunnel, header, payload);
}

/* Returns how many bytes at the end may be the start of a record. */
static size_t take_records(struct tunnel *tunnel, const unsigned char *bytes, size_t size)
{
    const unsigned char *limit = bytes + size;

    while (!tunnel->ended) {
        const unsigned char *start = memmem(bytes, (size_t)(limit - bytes), mark, sizeof mark);
        struct header header;

        if (!start)
            return MIN((size_t)(limit - bytes), sizeof mark - 1);

        size_t left = (size_t)(limit - start);

        if (left < sizeof header)
            return left;
        memcpy(&header, start, sizeof header);
        header.tag = be32toh(header.tag);
        header.kind = be16toh(header.kind);
        header.size = be16toh(header.size);

        if (header.size > PAYLOAD_BYTES_MAX || header.kind > RECORD_HANG_UP) {
            end(tunnel, LOSS_GARBLED, "its ssh connection does not carry bytes unchanged");
        } else if (left < sizeof header + header.size) {
            return left;
        } else {
            take_record(tunnel, &header, start + sizeof header);
            bytes = start + sizeof header + header.size;
        }
    }
    return 0;
}

static void on_input(struct ev_loop *loop, ev_io *watcher, int events)
{
    struct tunnel *tunnel = watcher->data;
    unsigned char bytes[sizeof tunnel->unread + READ_BYTES];
    ssize_t got = read(watcher->fd, bytes + tunnel->unread_size, READ_BYTES);

    (void)events;
    tunnel->calling = true;
    if (got > 0) {
        size_t size = tunnel->unread_size + (size_t)got;

        memcpy(bytes, tunnel->unread, tunnel->unread_size);
        tunnel->unread_size = take_records(tunnel, bytes, size);
        memcpy(tunnel->unread, bytes + size - tunnel->unread_size, tunnel->unread_size);
    } else if (got == 0 || (errno != EINTR && errno != EAGAIN)) {
        ev_io_stop(loop, watcher);
        end(tunnel, LOSS_DIED, "its ssh connection ended");
        if (!tunnel->freed)
            tunnel->events->input_ended(tunnel->context);
    }

    tunnel->calling = false;
    if (tunnel->freed)
        tunnel_free(tunnel);
}

struct tunnel *tunnel_new(struct ev_loop *loop, int input, int output,
                          const struct tunnel_events *events, void *context)
{
    struct tunnel *tunnel = memory_new(1, sizeof *tunnel);

    tunnel->loop = loop;
    tunnel->events = events;
    tunnel->context = context;
    ev_io_init(&tunnel->reader, on_input, input, EV_READ);
    ev_io_init(&tunnel->writer, on_room, output, EV_WRITE);
    ev_init(&tunnel->watch, on_watch);
    tunnel->reader.data = tunnel->writer.data = tunnel->watch.data = tunnel;
    ev_io_start(loop, &tunnel->reader);
    return tunnel;
}

void tunnel_free(struct tunnel *tunnel)
{
    tunnel_hang_up(tunnel);
    ev_io_stop(tunnel->loop, &tunnel->reader);
    ev_io_stop(tunnel->loop, &tunnel->writer);
    tunnel->freed = true;
    if (tunnel->calling)
        return;

    while (tunnel->queue)
        drop_first(tunnel);
    free(tunnel->frame);
    free(tunnel);
}
