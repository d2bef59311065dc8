#include "runtime/daemon/feed.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <utlist.h>

#include "runtime/messages/job.h"
#include "runtime/util/memory.h"

#define BACKLOG_BYTES_MAX ((size_t)512 << 10)

/* What one message brought. An empty one is the end of the input. */
struct portion {
    struct portion *prev, *next;
    size_t size;
    char bytes[];
};

struct inlet {
    struct inlet *prev, *next;
    struct feed *feed;
    uint32_t rank;
    ev_io writer;  /* active until it has taken the oldest portion whole */
    size_t offset; /* in that portion */
};

struct feed {
    struct ev_loop *loop;
    struct channel *channel;
    int input_rank;
    bool sealed;
    struct inlet *inlets;
    size_t writing; /* inlets that are at work on the oldest portion */
    struct portion *portions;
    size_t backlog;
};

static void free_inlet(struct inlet *inlet)
{
    ev_io_stop(inlet->feed->loop, &inlet->writer);
    close(inlet->writer.fd);
    DL_DELETE(inlet->feed->inlets, inlet);
    free(inlet);
}

static void drop_portion(struct feed *feed)
{
    struct portion *portion = feed->portions;
    DL_DELETE(feed->portions, portion);
    feed->backlog -= sizeof *portion + portion->size;
    free(portion);
}

static void begin_portion(struct feed *feed)
{
    struct inlet *inlet;
    struct inlet *next;
    DL_FOREACH_SAFE (feed->inlets, inlet, next) {
        if (feed->portions->size == 0) {
            free_inlet(inlet);
        } else {
            inlet->offset = 0;
            ev_io_start(feed->loop, &inlet->writer);
            feed->writing++;
        }
    }
}

/* Input for a single rank that reads no more is left to back up, so that oobrun stops reading. */
static void advance(struct feed *feed)
{
    while (feed->sealed && feed->portions && feed->writing == 0 &&
           (feed->inlets || feed->input_rank == INPUT_TO_ALL)) {
        begin_portion(feed);
        if (feed->writing == 0)
            drop_portion(feed);
    }
    channel_hold(feed->channel, LANE_INPUT, feed->backlog >= BACKLOG_BYTES_MAX);
}

static void finish_portion(struct inlet *inlet, bool closing)
{
    struct feed *feed = inlet->feed;
    bool was_writing = ev_is_active(&inlet->writer);
    if (closing)
        free_inlet(inlet);
    else
        ev_io_stop(feed->loop, &inlet->writer);

    if (was_writing && --feed->writing == 0) {
        drop_portion(feed);
        advance(feed);
    }
}

static void on_writable(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)loop, (void)events;
    struct inlet *inlet = watcher->data;
    const struct portion *portion = inlet->feed->portions;

    ssize_t written =
        write(watcher->fd, portion->bytes + inlet->offset, portion->size - inlet->offset);
    if (written < 0 && (errno == EAGAIN || errno == EINTR))
        return;

    if (written > 0)
        inlet->offset += (size_t)written;
    if (written < 0 || inlet->offset == portion->size)
        finish_portion(inlet, written < 0);
}

static bool on_input(void *context, const struct message *message)
{
    struct feed *feed = context;
    struct portion *portion = memory_check(malloc(sizeof *portion + message->size));
    portion->size = message->size;
    if (message->size)
        memcpy(portion->bytes, message->data, message->size);

    DL_APPEND(feed->portions, portion);
    feed->backlog += sizeof *portion + portion->size;
    advance(feed);
    return true;
}

struct feed *feed_new(struct ev_loop *loop, struct channel *channel, int input_rank)
{
    struct feed *feed = memory_new(1, sizeof *feed);
    *feed = (struct feed){.loop = loop, .channel = channel, .input_rank = input_rank};
    channel_handle(channel, MESSAGE_INPUT, on_input, feed);
    return feed;
}

int feed_open(struct feed *feed, uint32_t rank)
{
    if (feed->input_rank != INPUT_TO_ALL && feed->input_rank != (int)rank)
        return open("/dev/null", O_RDONLY | O_CLOEXEC);

    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    (void)fcntl(ends[1], F_SETFL, O_NONBLOCK);

    struct inlet *inlet = memory_new(1, sizeof *inlet);
    *inlet = (struct inlet){.feed = feed, .rank = rank};
    ev_io_init(&inlet->writer, on_writable, ends[1], EV_WRITE);
    inlet->writer.data = inlet;
    DL_APPEND(feed->inlets, inlet);
    return ends[0];
}

void feed_seal(struct feed *feed)
{
    feed->sealed = true;
    advance(feed);
}

void feed_close(struct feed *feed, uint32_t rank)
{
    struct inlet *inlet;
    DL_SEARCH_SCALAR(feed->inlets, inlet, rank, rank);
    if (inlet)
        finish_portion(inlet, true);
}

void feed_free(struct feed *feed)
{
    if (!feed)
        return;

    struct inlet *inlet;
    struct inlet *next;
    DL_FOREACH_SAFE (feed->inlets, inlet, next)
        free_inlet(inlet);
    while (feed->portions)
        drop_portion(feed);
    free(feed);
}
