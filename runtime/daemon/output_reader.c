#include "runtime/daemon/output_reader.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <utlist.h>

#include "runtime/util/memory.h"

#define READ_BYTES ((size_t)256 << 10)

/* The pipes of busy ranks grow to READ_BYTES; but a user's pipes share a quota. */
#define PIPE_BYTES_DEFAULT ((size_t)64 << 10)
#define GROWN_PIPES_MAX 16

/* A terminal counts only a part of what it holds, which is less than this. */
#define TERMINAL_BYTES_MAX ((size_t)128 << 10)

struct source {
    struct source *prev, *next;
    struct stream_reader *stream;
    int number;
    ev_io watcher;
    bool grown;
    bool written;     /* the client has heard of it */
    size_t allowance; /* bytes still to be read, once it is cut; until then SIZE_MAX */
};

struct stream_reader {
    struct output_reader *reader;
    enum lane lane;
    struct source *sources;
    bool blocked;
};

struct output_reader {
    struct ev_loop *loop;
    struct channel *channel;
    void (*emptied)(void *context);
    void *context;

    struct stream_reader streams[STREAMS];
    int grown_pipes;
    uint64_t progress;
    bool was_blocked;
};

static void send_output(const struct source *source, const char *bytes, size_t size)
{
    json_t *head = memory_check(json_pack("{si}", "source", source->number));
    channel_send(source->stream->reader->channel, CHANNEL_ROOT,
                 &(struct message){.kind = MESSAGE_OUTPUT,
                                   .lane = source->stream->lane,
                                   .head = head,
                                   .data = bytes,
                                   .size = size});
}

/* ---- Pushing back ---- */

static void check_room(void *context)
{
    struct stream_reader *stream = context;
    struct output_reader *reader = stream->reader;
    bool blocked = !channel_has_room(reader->channel, CHANNEL_ROOT, stream->lane);
    if (blocked == stream->blocked)
        return;

    stream->blocked = blocked;
    reader->was_blocked = true;
    struct source *source;
    DL_FOREACH (stream->sources, source) {
        if (blocked)
            ev_io_stop(reader->loop, &source->watcher);
        else
            ev_io_start(reader->loop, &source->watcher);
    }
}

bool output_reader_was_blocked(struct output_reader *reader)
{
    bool was_blocked = reader->was_blocked;
    reader->was_blocked = false;
    return was_blocked || reader->streams[STREAM_OUTPUT].blocked ||
           reader->streams[STREAM_ERRORS].blocked;
}

/* ---- Ending ---- */

bool output_reader_is_empty(const struct output_reader *reader)
{
    return !reader->streams[STREAM_OUTPUT].sources && !reader->streams[STREAM_ERRORS].sources;
}

static void free_source(struct source *source)
{
    ev_io_stop(source->stream->reader->loop, &source->watcher);
    close(source->watcher.fd);
    DL_DELETE(source->stream->sources, source);
    free(source);
}

static void end_source(struct source *source)
{
    struct output_reader *reader = source->stream->reader;
    if (source->written)
        send_output(source, NULL, 0);
    free_source(source);

    if (output_reader_is_empty(reader))
        reader->emptied(reader->context);
}

static void end_if_drained(struct source *source)
{
    int unread = 0;
    (void)ioctl(source->watcher.fd, FIONREAD, &unread);
    if (unread == 0 || source->allowance == 0)
        end_source(source);
}

void output_reader_cut(struct output_reader *reader)
{
    for (int stream = 0; stream < STREAMS; stream++) {
        struct source *source;
        struct source *next;
        DL_FOREACH_SAFE (reader->streams[stream].sources, source, next) {
            int capacity = fcntl(source->watcher.fd, F_GETPIPE_SZ);
            if (source->allowance == SIZE_MAX)
                source->allowance = capacity > 0 ? (size_t)capacity : TERMINAL_BYTES_MAX;
            end_if_drained(source);
        }
    }
}

void output_reader_find_holders(const struct output_reader *reader, struct holders *holders)
{
    for (int stream = 0; stream < STREAMS; stream++) {
        const struct source *source;
        DL_FOREACH (reader->streams[stream].sources, source)
            holders_add(holders, source->watcher.fd, (uint32_t)source->number / STREAMS);
    }
    holders_find(holders);
}

/* ---- Reading ---- */

static void grow_pipe(struct source *source)
{
    struct output_reader *reader = source->stream->reader;
    if (source->grown || reader->grown_pipes == GROWN_PIPES_MAX)
        return;

    (void)fcntl(source->watcher.fd, F_SETPIPE_SZ, (int)READ_BYTES);
    source->grown = true;
    reader->grown_pipes++;
}

static void on_readable(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)loop, (void)events;
    struct source *source = watcher->data;
    struct stream_reader *stream = source->stream;
    char bytes[READ_BYTES];

    ssize_t got =
        read(watcher->fd, bytes, source->allowance < READ_BYTES ? source->allowance : READ_BYTES);
    if (got < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    if (got <= 0) {
        end_source(source);
        return;
    }

    size_t size = (size_t)got;
    if (size >= PIPE_BYTES_DEFAULT)
        grow_pipe(source);
    stream->reader->progress += size;
    source->written = true;
    send_output(source, bytes, size);

    /* Sources are served in the order of this list once there is room again. */
    DL_DELETE(stream->sources, source);
    DL_APPEND(stream->sources, source);
    if (source->allowance != SIZE_MAX) {
        source->allowance -= size;
        end_if_drained(source);
    }
    check_room(stream);
}

uint64_t output_reader_progress(const struct output_reader *reader)
{
    return reader->progress;
}

void output_reader_add(struct output_reader *reader, int number, int descriptor)
{
    struct stream_reader *stream = &reader->streams[number % STREAMS];
    struct source *source = memory_new(1, sizeof *source);
    *source = (struct source){.stream = stream, .number = number, .allowance = SIZE_MAX};
    DL_APPEND(stream->sources, source);

    (void)fcntl(descriptor, F_SETFL, O_NONBLOCK);
    ev_io_init(&source->watcher, on_readable, descriptor, EV_READ);
    source->watcher.data = source;
    if (!stream->blocked)
        ev_io_start(reader->loop, &source->watcher);
}

struct output_reader *output_reader_new(struct ev_loop *loop, struct channel *channel,
                                        void (*emptied)(void *context), void *context)
{
    struct output_reader *reader = memory_new(1, sizeof *reader);
    *reader = (struct output_reader){
        .loop = loop, .channel = channel, .emptied = emptied, .context = context};

    for (int stream = 0; stream < STREAMS; stream++) {
        reader->streams[stream] =
            (struct stream_reader){.reader = reader, .lane = stream_lane(stream)};
        channel_on_room(channel, stream_lane(stream), check_room, &reader->streams[stream]);
    }
    return reader;
}

void output_reader_free(struct output_reader *reader)
{
    for (int stream = 0; stream < STREAMS; stream++) {
        channel_on_room(reader->channel, stream_lane(stream), NULL, NULL);
        struct source *source;
        struct source *next;
        DL_FOREACH_SAFE (reader->streams[stream].sources, source, next)
            free_source(source);
    }
    free(reader);
}
