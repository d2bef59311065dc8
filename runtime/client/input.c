#include "runtime/client/input.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/client/spool.h"
#include "runtime/client/stdin_reader.h"
#include "runtime/util/memory.h"

/* A terminal has no lasting end. Each Ctrl-D serves one read, and one that comes before a line
 * editor has set its modes is lost. */
#define END_REPEAT_S 0.25

struct input {
    struct ev_loop *loop;
    struct input_events events;
    struct stdin_reader *reader;
    bool typed;

    /* What the reader gave last, while it is still to be sent or to be consumed. */
    bool reading;
    const char *bytes;
    size_t size;
    bool ended;

    bool peeking;
    size_t taken; /* of the peeked bytes */

    /* A peek needs the rank's pipe to be empty, which a second reader or a replay would spoil. */
    bool peeks_again;

    /* For later attempts: where a file began, or else all that has been consumed. */
    bool restartable;
    off_t file_start;
    bool rewinding;
    struct spool history;

    /* This attempt. */
    struct channel *channel;
    int target;
    struct spool_cursor replay;
    uint64_t sent;
    bool peek_sent;
    bool end_sent;
    ev_timer end_again; /* for --pty */
};

static void send_input(struct input *input, const char *bytes, size_t size)
{
    input->sent += size;
    input->end_sent = size == 0;
    input->peek_sent = input->peeking && size > 0;
    if (input->end_sent)
        ev_timer_again(input->loop, &input->end_again);

    json_t *head = input->peek_sent ? memory_check(json_pack("{sb}", "peeked", true)) : NULL;
    channel_send(
        input->channel, input->target,
        &(struct message){
            .kind = MESSAGE_INPUT, .lane = LANE_INPUT, .head = head, .data = bytes, .size = size});
}

/* The bytes at hand have left standard input, and the ranks have been sent them. */
static void retire(struct input *input)
{
    if (input->restartable && input->file_start < 0) {
        spool_append(&input->history, input->bytes, input->size);
        input->events.kept(input->events.context);
    }
    input->size = 0;
}

static void fail(struct input *input, int error)
{
    input_detach(input);
    input->events.failed(input->events.context, error);
}

static void replay_some(struct input *input)
{
    char buffer[SPOOL_READ_BYTES];
    const char *bytes;
    ssize_t size = spool_read(&input->history, &input->replay, buffer, &bytes);
    if (size < 0)
        fail(input, errno);
    else
        send_input(input, bytes, (size_t)size);
}

static void rewind_file(struct input *input)
{
    (void)lseek(STDIN_FILENO, input->file_start, SEEK_SET);
    input->rewinding = input->ended = false;
    input->size = 0;
}

static void advance(void *context)
{
    struct input *input = context;
    while (input->channel && !input->end_sent && !input->peek_sent &&
           channel_has_room(input->channel, input->target, LANE_INPUT)) {
        if (input->sent < input->history.size) {
            replay_some(input);
        } else if (input->reading) {
            return;
        } else if (input->rewinding) {
            rewind_file(input);
        } else if (input->size > 0 || input->ended) {
            bool peeked = input->peeking;
            send_input(input, input->bytes, input->size);
            if (!peeked)
                retire(input);
        } else {
            input->reading = true;
            stdin_reader_request(input->reader, input->peeking);
        }
    }
}

static void on_end_again(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    struct input *input = timer->data;
    input->end_sent = false;
    advance(input);
}

static void on_read(void *context, const char *bytes, ssize_t size)
{
    struct input *input = context;
    input->reading = false;
    if (size < 0) {
        fail(input, (int)-size);
        return;
    }

    input->bytes = bytes;
    input->size = (size_t)size;
    input->ended = size == 0;
    advance(input);
    if (input->typed)
        input->events.typed(input->events.context);
}

static bool on_taken(void *context, const struct message *message)
{
    struct input *input = context;
    int bytes;
    if (json_unpack(message->head, "{si}", "bytes", &bytes) < 0 || bytes < 0)
        return false;
    if (!input->peek_sent || (size_t)bytes <= input->taken)
        return true;

    input->taken = (size_t)bytes;
    if (input->taken >= input->size) {
        stdin_reader_skip(input->reader, input->size);
        retire(input);
        input->peeking = input->peeks_again && input->sent < PEEK_BYTES_MAX;
        input->peek_sent = false;
        input->taken = 0;
        advance(input);
    }
    return true;
}

void input_attach(struct input *input, struct channel *channel, int target)
{
    input->channel = channel;
    input->target = target;
    input->replay = (struct spool_cursor){0};
    input->rewinding |= input->restartable && input->file_start >= 0 && input->sent > 0;
    input->sent = input->taken = 0;
    input->peek_sent = input->end_sent = false;

    channel_handle(channel, MESSAGE_TAKEN, on_taken, input);
    channel_on_room(channel, LANE_INPUT, advance, input);
    advance(input);
}

void input_detach(struct input *input)
{
    if (!input->channel)
        return;

    channel_handle(input->channel, MESSAGE_TAKEN, NULL, NULL);
    channel_on_room(input->channel, LANE_INPUT, NULL, NULL);
    input->channel = NULL;
    ev_timer_stop(input->loop, &input->end_again);
}

bool input_is_awaited(const struct input *input)
{
    return input->channel && input->reading;
}

struct input *input_new(struct ev_loop *loop, const struct stdio_settings *settings,
                        const struct input_events *events)
{
    struct input *input = memory_new(1, sizeof *input);
    input->loop = loop;
    input->events = *events;
    ev_timer_init(&input->end_again, on_end_again, 0, settings->pty ? END_REPEAT_S : 0);
    input->end_again.data = input;
    input->reader = stdin_reader_new(loop, on_read, input);
    input->typed = isatty(STDIN_FILENO);
    input->restartable = settings->restartable && !input->typed;

    /* Nothing shows when a rank reads its terminal. */
    input->peeking = !settings->pty && stdin_reader_can_peek(input->reader);
    input->peeks_again = settings->input_rank != INPUT_TO_ALL && !input->restartable;

    struct stat file;
    bool regular = fstat(STDIN_FILENO, &file) == 0 && S_ISREG(file.st_mode);
    input->file_start = regular ? lseek(STDIN_FILENO, 0, SEEK_CUR) : -1;
    return input;
}

void input_free(struct input *input)
{
    if (!input)
        return;

    input_detach(input);
    if (input->peeking && input->taken > 0)
        stdin_reader_skip(input->reader, input->taken);
    stdin_reader_free(input->reader);
    spool_clear(&input->history);
    free(input);
}
