#include "runtime/daemon/job_stdio.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "help/help.h"
#include "runtime/daemon/output_reader.h"
#include "runtime/daemon/stdin_writer.h"
#include "runtime/util/memory.h"

/* Once the ranks have ended, what still holds their output is looked at this often. */
#define CHECK_INTERVAL_S 1.0
#define IDLE_S 10
#define BUSY_PROCESSOR_S 0.015 /* from one check to the next: more than one tick of the clock */
#define HOLDERS_NAMED_MAX 8

/* For the last output of what was killed. While the channel has no room that time does not count,
 * until this much more has been read. */
#define DRAIN_S 1.0
#define DRAIN_BYTES_MAX ((uint64_t)4 << 20)

struct job_stdio {
    struct ev_loop *loop;
    struct channel *channel;
    struct output_reader *output;
    struct stdin_writer *input;
    bool finished; /* the ranks have */
    bool done;

    ev_timer idle_check;
    int idle_checks;
    uint64_t progress; /* at the last check, or when the drain began */
    double processor_s;

    bool terminating;
    bool drained; /* the time for it is over */
    ev_timer drain;
};

static void check_done(void *context)
{
    struct job_stdio *stdio = context;
    if (!stdio->finished || stdio->done || !output_reader_is_empty(stdio->output))
        return;

    stdio->done = true;
    ev_timer_stop(stdio->loop, &stdio->idle_check);
    ev_timer_stop(stdio->loop, &stdio->drain);
    for (int stream = 0; stream < STREAMS; stream++) {
        channel_gather(stdio->channel, stream == STREAM_OUTPUT ? "output" : "errors", NULL, 0,
                       &(struct message){.kind = MESSAGE_DONE, .lane = stream_lane(stream)});
    }
}

/* ---- What the ranks leave running ---- */

static void name_holders(const struct job_stdio *stdio, const struct strv *names)
{
    char *list;
    size_t size;
    FILE *stream = memory_check(open_memstream(&list, &size));
    for (size_t i = 0; i < names->count && i < HOLDERS_NAMED_MAX; i++)
        fprintf(stream, "%s%s", i ? ", " : "", names->items[i]);
    if (names->count > HOLDERS_NAMED_MAX)
        fprintf(stream, " and %zu more", names->count - HOLDERS_NAMED_MAX);
    if (names->count == 0)
        fputs("a process that /proc does not show", stream);
    memory_close(stream);

    struct help_report *report =
        help_report("output-held", HELP_ARGS("host", channel_name(stdio->channel), "processes",
                                             list, "seconds", HELP_NUMBER(IDLE_S)));
    channel_send(stdio->channel, CHANNEL_ROOT,
                 &(struct message){.kind = MESSAGE_NOTICE,
                                   .lane = LANE_ERRORS,
                                   .data = report->text,
                                   .size = strlen(report->text)});
    help_report_free(report);
    free(list);
}

static void on_idle_check(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)events;
    struct job_stdio *stdio = timer->data;
    uint64_t progress = output_reader_progress(stdio->output);
    if (output_reader_was_blocked(stdio->output) || progress != stdio->progress) {
        stdio->progress = progress;
        stdio->idle_checks = 0;
        return;
    }

    struct holders holders = {0};
    output_reader_find_holders(stdio->output, &holders);
    bool busy = holders.detained || holders.processor_s > stdio->processor_s + BUSY_PROCESSOR_S;
    stdio->processor_s = holders.processor_s;
    stdio->idle_checks = busy ? 0 : stdio->idle_checks + 1;

    if (stdio->idle_checks * CHECK_INTERVAL_S >= IDLE_S) {
        ev_timer_stop(loop, timer);
        name_holders(stdio, &holders.names);
        output_reader_cut(stdio->output);
    }
    holders_clear(&holders);
}

static void on_drain_over(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)events;
    struct job_stdio *stdio = timer->data;
    uint64_t progress = output_reader_progress(stdio->output);
    if (!stdio->drained)
        stdio->progress = progress;
    stdio->drained = true;

    if (!stdio->finished ||
        (output_reader_was_blocked(stdio->output) && progress - stdio->progress < DRAIN_BYTES_MAX))
        return;
    ev_timer_stop(loop, timer);
    output_reader_cut(stdio->output);
}

void job_stdio_finish(struct job_stdio *stdio)
{
    if (!stdio->finished && !stdio->terminating) {
        stdio->progress = output_reader_progress(stdio->output);
        ev_timer_again(stdio->loop, &stdio->idle_check);
    }
    stdio->finished = true;
    check_done(stdio);
}

/* A wrapper script dies of the signal at once, while the program below it uses the grace. */
void job_stdio_terminate(struct job_stdio *stdio, double grace_s)
{
    double left_s = grace_s + DRAIN_S;
    if (stdio->done || stdio->drained ||
        (stdio->terminating && ev_timer_remaining(stdio->loop, &stdio->drain) <= left_s))
        return;

    stdio->terminating = true;
    ev_timer_stop(stdio->loop, &stdio->idle_check);
    ev_timer_stop(stdio->loop, &stdio->drain);
    ev_timer_set(&stdio->drain, left_s, DRAIN_S);
    ev_timer_start(stdio->loop, &stdio->drain);
}

/* ---- The ranks ---- */

void job_stdio_adopt(struct job_stdio *stdio, uint32_t rank, const int ends[3])
{
    if (ends[STDIN_FILENO] >= 0)
        stdin_writer_add(stdio->input, rank, ends[STDIN_FILENO]);

    for (int stream = 0; stream < STREAMS; stream++) {
        if (ends[STDOUT_FILENO + stream] >= 0)
            output_reader_add(stdio->output, (int)rank * STREAMS + stream,
                              ends[STDOUT_FILENO + stream]);
    }
}

bool job_stdio_say(struct job_stdio *stdio, uint32_t rank, const char *lines, bool droppable)
{
    if (droppable && !channel_has_room(stdio->channel, CHANNEL_ROOT, LANE_ERRORS))
        return false;

    json_t *head = json_pack("{si}", "source", (int)rank * STREAMS + STREAM_ERRORS);
    channel_send(stdio->channel, CHANNEL_ROOT,
                 &(struct message){.kind = MESSAGE_SAID,
                                   .lane = LANE_ERRORS,
                                   .head = memory_check(head),
                                   .data = lines,
                                   .size = strlen(lines)});
    return true;
}

void job_stdio_seal(struct job_stdio *stdio)
{
    stdin_writer_seal(stdio->input);
}

void job_stdio_rank_ended(struct job_stdio *stdio, uint32_t rank)
{
    stdin_writer_close(stdio->input, rank);
}

struct job_stdio *job_stdio_new(struct ev_loop *loop, struct channel *channel,
                                const struct stdio_settings *settings)
{
    struct job_stdio *stdio = memory_new(1, sizeof *stdio);
    *stdio = (struct job_stdio){.loop = loop,
                                .channel = channel,
                                .output = output_reader_new(loop, channel, check_done, stdio),
                                .input = stdin_writer_new(loop, channel, settings)};

    ev_timer_init(&stdio->idle_check, on_idle_check, 0, CHECK_INTERVAL_S);
    ev_init(&stdio->drain, on_drain_over);
    stdio->idle_check.data = stdio;
    stdio->drain.data = stdio;
    return stdio;
}

void job_stdio_free(struct job_stdio *stdio)
{
    if (!stdio)
        return;

    ev_timer_stop(stdio->loop, &stdio->idle_check);
    ev_timer_stop(stdio->loop, &stdio->drain);
    output_reader_free(stdio->output);
    stdin_writer_free(stdio->input);
    free(stdio);
}
