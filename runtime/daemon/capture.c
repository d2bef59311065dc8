#include "runtime/daemon/capture.h"

#include <errno.h>
#include <fcntl.h>
#include <pty.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <utlist.h>

#include "runtime/util/memory.h"

#define READ_BYTES ((size_t)256 << 10)
#define PROMPT_DELAY_S 0.1 /* an unfinished line waits this long for its end */

/* The pipes of busy ranks grow to READ_BYTES; but a user's pipes share a quota. */
#define PIPE_BYTES_DEFAULT ((size_t)64 << 10)
#define GROWN_PIPES_MAX 16

/* A process that was left behind is not hurried for being pushed back, until it has written this.
 */
#define LINGER_BYTES_MAX ((size_t)4 << 20)

enum line_state {
    LINE_HELD,    /* none of the current line has been sent */
    LINE_SHOWN,   /* some has, as a prompt */
    LINE_TOO_LONG /* it is passed on as it comes */
};

struct outlet {
    struct outlet *prev, *next;
    struct capture *capture;
    int source;
    ev_io reader;
    ev_timer prompt;
    bool grown;
    size_t allowance; /* bytes still to be read */

    enum line_state state;
    size_t line_size; /* so far */
    char *held;       /* the line, while it is LINE_HELD */
};

struct outlet_lane {
    struct capture *capture;
    struct outlet *outlets;
    bool blocked;
    int floor; /* the one source that may be read, or SOURCE_NONE */
};

struct capture {
    struct ev_loop *loop;
    struct channel *channel;
    struct outlet_lane lanes[STREAMS];
    int grown_pipes;

    bool finishing;
    bool done;
    ev_timer linger;
    bool pushed_back; /* since `linger` was started */
    size_t lingering_bytes;

    char *buffer; /* a held line goes just before what is read, at LINE_BYTES_MAX */
};

static struct outlet_lane *lane_of(const struct outlet *outlet)
{
    return &outlet->capture->lanes[outlet->source % STREAMS];
}

static void send_piece(struct capture *capture, int source, const char *bytes, size_t size,
                       enum piece_ending ending)
{
    json_t *head = json_pack("{si si}", "source", source, "ending", ending);
    channel_send(capture->channel, CHANNEL_ROOT,
                 &(struct message){.kind = MESSAGE_OUTPUT,
                                   .lane = stream_lane(source % STREAMS),
                                   .head = memory_check(head),
                                   .data = bytes,
                                   .size = size});
}

void capture_say(struct capture *capture, int source, const char *line)
{
    send_piece(capture, source, line, strlen(line), PIECE_FREE);
}

/* ---- Lines ---- */

static void drop_held(struct outlet *outlet)
{
    ev_timer_stop(outlet->capture->loop, &outlet->prompt);
    free(outlet->held);
    outlet->held = NULL;
}

/* Sends bytes that were just read, behind those that were held. */
static void send_read(struct outlet *outlet, char *bytes, size_t size, enum piece_ending ending)
{
    size_t held_size = outlet->held ? outlet->line_size : 0;
    if (held_size)
        memcpy(bytes - held_size, outlet->held, held_size);
    drop_held(outlet);
    send_piece(outlet->capture, outlet->source, bytes - held_size, held_size + size, ending);
}

static void continue_line(struct outlet *outlet, char *bytes, size_t size)
{
    if (outlet->line_size + size > LINE_BYTES_MAX)
        outlet->state = LINE_TOO_LONG;

    if (outlet->state != LINE_HELD) {
        send_read(outlet, bytes, size, outlet->state == LINE_SHOWN ? PIECE_OPEN : PIECE_FREE);
    } else {
        if (!outlet->held)
            ev_timer_again(outlet->capture->loop, &outlet->prompt);
        outlet->held = memory_check(realloc(outlet->held, outlet->line_size + size));
        memcpy(outlet->held + outlet->line_size, bytes, size);
    }
    outlet->line_size += size;
}

static void take_read(struct outlet *outlet, char *bytes, size_t size)
{
    const char *newline = memrchr(bytes, '\n', size);
    size_t whole = newline ? (size_t)(newline + 1 - bytes) : 0;
    if (whole) {
        send_read(outlet, bytes, whole, PIECE_FREE);
        outlet->state = LINE_HELD;
        outlet->line_size = 0;
    }
    if (whole < size)
        continue_line(outlet, bytes + whole, size - whole);
}

static void on_prompt(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    struct outlet *outlet = timer->data;
    send_piece(outlet->capture, outlet->source, outlet->held, outlet->line_size, PIECE_OPEN);
    drop_held(outlet);
    outlet->state = LINE_SHOWN;
}

/* ---- Pushing back ---- */

static void watch_outlet(struct outlet *outlet)
{
    const struct outlet_lane *lane = lane_of(outlet);
    struct ev_loop *loop = outlet->capture->loop;
    if (lane->blocked || (lane->floor != SOURCE_NONE && lane->floor != outlet->source)) {
        outlet->capture->pushed_back = true;
        ev_io_stop(loop, &outlet->reader);
        ev_timer_stop(loop, &outlet->prompt);
    } else if (!ev_is_active(&outlet->reader)) {
        ev_io_start(loop, &outlet->reader);
        if (outlet->held)
            ev_timer_again(loop, &outlet->prompt);
    }
}

static void watch_lane(struct outlet_lane *lane)
{
    struct outlet *outlet;
    DL_FOREACH (lane->outlets, outlet)
        watch_outlet(outlet);
}

static void check_room(void *context)
{
    struct outlet_lane *lane = context;
    enum stream stream = (enum stream)(lane - lane->capture->lanes);
    bool blocked = !channel_has_room(lane->capture->channel, CHANNEL_ROOT, stream_lane(stream));
    if (blocked != lane->blocked) {
        lane->blocked = blocked;
        watch_lane(lane);
    }
}

void capture_yield(struct capture *capture, int streams, int source)
{
    for (int stream = 0; stream < STREAMS; stream++) {
        if (streams & (1 << stream)) {
            capture->lanes[stream].floor = source;
            watch_lane(&capture->lanes[stream]);
        }
    }
}

/* ---- Ending ---- */

static bool has_outlets(const struct capture *capture)
{
    return capture->lanes[STREAM_OUTPUT].outlets || capture->lanes[STREAM_ERRORS].outlets;
}

static void check_done(struct capture *capture)
{
    if (!capture->finishing || capture->done || has_outlets(capture))
        return;

    capture->done = true;
    ev_timer_stop(capture->loop, &capture->linger);
    for (int stream = 0; stream < STREAMS; stream++) {
        channel_gather(capture->channel, stream == STREAM_OUTPUT ? "output" : "errors", NULL, 0,
                       &(struct message){.kind = MESSAGE_DONE, .lane = stream_lane(stream)});
    }
}

static void free_outlet(struct outlet *outlet)
{
    drop_held(outlet);
    ev_io_stop(outlet->capture->loop, &outlet->reader);
    close(outlet->reader.fd);
    DL_DELETE(lane_of(outlet)->outlets, outlet);
    free(outlet);
}

static void end_outlet(struct outlet *outlet)
{
    struct capture *capture = outlet->capture;
    if (outlet->line_size > 0)
        send_piece(capture, outlet->source, outlet->held, outlet->held ? outlet->line_size : 0,
                   PIECE_LAST);
    free_outlet(outlet);
    check_done(capture);
}

/* All that the ranks themselves wrote is in the pipes by now, and is still read. */
static void on_linger(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)events;
    struct capture *capture = timer->data;
    if (capture->pushed_back && capture->lingering_bytes < LINGER_BYTES_MAX) {
        capture->pushed_back = false;
        for (int stream = 0; stream < STREAMS; stream++)
            watch_lane(&capture->lanes[stream]);
        return;
    }

    ev_timer_stop(loop, timer);
    for (int stream = 0; stream < STREAMS; stream++) {
        struct outlet *outlet;
        struct outlet *next;
        DL_FOREACH_SAFE (capture->lanes[stream].outlets, outlet, next) {
            int unread = 0;
            (void)ioctl(outlet->reader.fd, FIONREAD, &unread);
            outlet->allowance = (size_t)unread;
            if (unread == 0)
                end_outlet(outlet);
        }
    }
}

void capture_finish(struct capture *capture, double linger_s)
{
    capture->finishing = true;
    capture->lingering_bytes = 0;
    capture->linger.repeat = linger_s;
    if (has_outlets(capture))
        ev_timer_again(capture->loop, &capture->linger);
    check_done(capture);
}

/* ---- Reading ---- */

static void grow_pipe(struct outlet *outlet)
{
    if (outlet->grown || outlet->capture->grown_pipes == GROWN_PIPES_MAX)
        return;

    (void)fcntl(outlet->reader.fd, F_SETPIPE_SZ, (int)READ_BYTES);
    outlet->grown = true;
    outlet->capture->grown_pipes++;
}

static void on_readable(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)loop, (void)events;
    struct outlet *outlet = watcher->data;
    struct outlet_lane *lane = lane_of(outlet);
    char *bytes = outlet->capture->buffer + LINE_BYTES_MAX;

    ssize_t got =
        read(watcher->fd, bytes, outlet->allowance < READ_BYTES ? outlet->allowance : READ_BYTES);
    if (got < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    if (got <= 0) {
        end_outlet(outlet);
        return;
    }

    size_t size = (size_t)got;
    if (size >= PIPE_BYTES_DEFAULT)
        grow_pipe(outlet);
    outlet->capture->lingering_bytes += size;
    outlet->allowance -= size;
    take_read(outlet, bytes, size);

    /* Pipes are served in the order of this list once there is room again. */
    DL_DELETE(lane->outlets, outlet);
    DL_APPEND(lane->outlets, outlet);
    if (outlet->allowance == 0)
        end_outlet(outlet);
    check_room(lane);
}

static int open_terminal(int ends[2])
{
    struct termios raw = {.c_cflag = CREAD | B38400};
    cfmakeraw(&raw);
    if (openpty(&ends[0], &ends[1], NULL, &raw, NULL) < 0)
        return -1;

    (void)fcntl(ends[0], F_SETFD, FD_CLOEXEC);
    return 0;
}

int capture_open(struct capture *capture, int source, bool terminal)
{
    int ends[2];
    if ((terminal ? open_terminal(ends) : pipe2(ends, O_CLOEXEC)) < 0)
        return -1;
    (void)fcntl(ends[0], F_SETFL, O_NONBLOCK);

    struct outlet *outlet = memory_new(1, sizeof *outlet);
    *outlet = (struct outlet){.capture = capture, .source = source, .allowance = SIZE_MAX};
    ev_io_init(&outlet->reader, on_readable, ends[0], EV_READ);
    ev_timer_init(&outlet->prompt, on_prompt, 0, PROMPT_DELAY_S);
    ev_set_priority(&outlet->prompt, EV_MINPRI);
    outlet->reader.data = outlet;
    outlet->prompt.data = outlet;

    DL_APPEND(lane_of(outlet)->outlets, outlet);
    watch_outlet(outlet);
    return ends[1];
}

struct capture *capture_new(struct ev_loop *loop, struct channel *channel)
{
    struct capture *capture = memory_new(1, sizeof *capture);
    capture->loop = loop;
    capture->channel = channel;
    capture->buffer = memory_check(malloc(LINE_BYTES_MAX + READ_BYTES));
    ev_init(&capture->linger, on_linger);
    capture->linger.data = capture;

    for (int stream = 0; stream < STREAMS; stream++) {
        capture->lanes[stream] = (struct outlet_lane){.capture = capture, .floor = SOURCE_NONE};
        channel_on_room(channel, stream_lane(stream), check_room, &capture->lanes[stream]);
    }
    return capture;
}

void capture_free(struct capture *capture)
{
    if (!capture)
        return;

    for (int stream = 0; stream < STREAMS; stream++) {
        struct outlet *outlet;
        struct outlet *next;
        DL_FOREACH_SAFE (capture->lanes[stream].outlets, outlet, next)
            free_outlet(outlet);
    }
    ev_timer_stop(capture->loop, &capture->linger);
    free(capture->buffer);
    free(capture);
}
