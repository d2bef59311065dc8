#include "runtime/client/console.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include <utlist.h>

#include "runtime/client/input.h"
#include "runtime/client/rank_outputs.h"
#include "runtime/client/terminal.h"
#include "runtime/util/memory.h"
#include "runtime/util/status.h"

struct attachment {
    struct attachment *prev, *next;
    struct console *console;
    struct channel *channel;
    struct world world;
};

struct console {
    struct ev_loop *loop;
    struct stdio_settings settings;
    struct console_events events;

    struct destinations destinations;
    struct rank_outputs outputs;
    bool prepared; /* console_new() has made the files of the attempt to come */
    bool held[STREAMS];
    ev_timer tick;

    struct attachment *attachments;
    uint32_t worlds; /* of this attempt */

    struct input *input;
    struct channel *input_channel;
    int input_target;
    struct terminal terminal;
};

/* Takes the report. */
static void fail(struct console *console, int status, struct help_report *report)
{
    console->events.failed(console->events.context, status, report);
    help_report_free(report);
}

/* ---- Writing ---- */

static struct sink *standard_sink(const struct console *console, enum stream stream)
{
    return console->destinations.standard[stream]->sink;
}

static void push_back(struct console *console, enum stream stream)
{
    const struct destination *printed = console->outputs.printed[stream];
    bool held =
        (printed && sink_is_full(printed->sink)) ||
        (console->outputs.patterns[stream] && sink_is_full(console->destinations.file_sink));
    if (held == console->held[stream])
        return;

    console->held[stream] = held;
    struct attachment *attachment;
    DL_FOREACH (console->attachments, attachment)
        channel_hold(attachment->channel, stream_lane(stream), held);
}

static void update(struct console *console)
{
    for (int stream = 0; stream < STREAMS; stream++)
        push_back(console, stream);

    struct help_report *failure = spool_take_failure();
    if (failure)
        fail(console, STATUS_LAUNCHER, failure);
}

/* The rest of a line cannot come while its lane is held, so that time does not count. */
static void on_tick(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)events;
    struct console *console = timer->data;
    bool ask = false;
    bool needed = false;

    for (struct destination *next = NULL;
         (next = destinations_next(&console->destinations, next));) {
        if (merge_needs_ticks(&next->merge) && !sink_is_full(next->sink)) {
            ask |= merge_tick(&next->merge);
            destination_write(next);
        }
        needed |= merge_needs_ticks(&next->merge);
    }

    if (ask && console->input_channel && input_is_awaited(console->input))
        channel_send(console->input_channel, console->input_target,
                     &(struct message){.kind = MESSAGE_WHO_READS});
    if (!needed)
        ev_timer_stop(loop, timer);
    update(console);
}

static void after_adding(struct console *console)
{
    if (!ev_is_active(&console->tick))
        ev_timer_again(console->loop, &console->tick);
    update(console);
}

static bool check_sink(struct console *console, struct sink *sink)
{
    bool empty = sink_is_empty(sink);
    struct help_report *report;
    int status = sink_take_failure(sink, &report);
    if (status)
        fail(console, status, report);
    return empty;
}

bool console_errors_empty(struct console *console)
{
    return check_sink(console, standard_sink(console, STREAM_ERRORS));
}

bool console_is_empty(struct console *console)
{
    bool files_empty = check_sink(console, console->destinations.file_sink);
    bool output_empty = check_sink(console, standard_sink(console, STREAM_OUTPUT));
    return console_errors_empty(console) && output_empty && files_empty;
}

static void on_sink_changed(void *context)
{
    struct console *console = context;
    (void)console_is_empty(console);
    update(console);
    console->events.changed(console->events.context);
}

/* ---- Reports ---- */

void console_print(struct console *console, const char *lines)
{
    struct destination *errors = console->destinations.standard[STREAM_ERRORS];
    merge_add_lines(&errors->merge, NULL, lines, strlen(lines));
    destination_write(errors);
    after_adding(console);
}

void console_report(struct console *console, const char *text)
{
    char *lines = memory_format("%s: %s\n", program_invocation_short_name, text);
    console_print(console, lines);
    free(lines);
}

void console_report_failure(struct console *console, const char *text, const uint32_t *ranks,
                            size_t count)
{
    char *whole = rank_outputs_explain(&console->outputs, text, ranks, count);
    console_report(console, whole);
    free(whole);
}

/* ---- Messages ---- */

static bool on_output(void *context, const struct message *message)
{
    struct attachment *attachment = context;
    struct console *console = attachment->console;
    if (console->events.output)
        console->events.output(console->events.context);
    if (!rank_outputs_take(&console->outputs, &attachment->world, message))
        return false;

    after_adding(console);
    return true;
}

static bool on_notice(void *context, const struct message *message)
{
    struct attachment *attachment = context;
    if (message->size == 0)
        return false;

    char *text = memory_check(strndup(message->data, message->size));
    console_report(attachment->console, text);
    free(text);
    return true;
}

/* ---- Input ---- */

static bool on_reading(void *context, const struct message *message)
{
    struct attachment *attachment = context;
    int rank;
    if (json_unpack(message->head, "{si}", "rank", &rank) < 0)
        return false;

    rank_outputs_prompt(&attachment->console->outputs, (uint32_t)rank);
    update(attachment->console);
    return true;
}

static void on_input_failed(void *context, int error)
{
    fail(context, STATUS_LAUNCHER,
         help_report("input-failed", HELP_ARGS("cause", strerror(error))));
}

static void on_input_kept(void *context)
{
    update(context);
}

static void on_typed(void *context)
{
    struct console *console = context;
    for (int stream = 0; stream < STREAMS; stream++) {
        merge_answer(&console->destinations.standard[stream]->merge);
        destination_write(console->destinations.standard[stream]);
    }
    update(console);
}

static void set_raw_terminal(struct console *console, bool raw)
{
    for (int stream = 0; stream < STREAMS; stream++) {
        struct merge *merge = &console->destinations.standard[stream]->merge;
        merge->raw_terminal = raw && merge->terminal;
    }
}

static void start_input(struct console *console, struct channel *channel, const struct plan *plan)
{
    int rank = console->settings.input_rank;
    if (rank == INPUT_TO_NONE)
        return;

    if (!console->input)
        console->input =
            input_new(console->loop, &console->settings,
                      &(struct input_events){on_input_failed, on_typed, on_input_kept, console});
    console->input_channel = channel;
    console->input_target = rank < 0 ? CHANNEL_ALL : (int)rankmap_host(&plan->map, (uint32_t)rank);

    if (console->settings.pty) {
        terminal_lend(&console->terminal, console->loop, &console->settings, channel,
                      console->input_target);
        set_raw_terminal(console, console->settings.pty_returns);
    }
    input_attach(console->input, channel, console->input_target);
}

static void stop_input(struct console *console)
{
    console->input_channel = NULL;
    input_detach(console->input);
    terminal_restore(&console->terminal);
    set_raw_terminal(console, false);
}

void console_lose_hosts(struct console *console, struct channel *channel, struct span hosts)
{
    if (channel == console->input_channel && span_holds(hosts, console->input_target))
        stop_input(console);
}

/* ---- Jobs ---- */

static void set_handlers(struct channel *channel, struct attachment *attachment)
{
    channel_handle(channel, MESSAGE_OUTPUT, attachment ? on_output : NULL, attachment);
    channel_handle(channel, MESSAGE_SAID, attachment ? on_output : NULL, attachment);
    channel_handle(channel, MESSAGE_NOTICE, attachment ? on_notice : NULL, attachment);
    channel_handle(channel, MESSAGE_READING, attachment ? on_reading : NULL, attachment);
    for (int stream = 0; stream < STREAMS; stream++)
        channel_hold(channel, stream_lane(stream), attachment && attachment->console->held[stream]);
}

void console_attach(struct console *console, struct channel *channel, const struct plan *plan,
                    uint32_t first_rank)
{
    if (first_rank == 0)
        console->worlds = 0;

    struct attachment *attachment = memory_new(1, sizeof *attachment);
    *attachment = (struct attachment){
        .console = console,
        .channel = channel,
        .world = {.plan = plan, .number = console->worlds++, .first_rank = first_rank}};
    DL_APPEND(console->attachments, attachment);

    struct help_report *error =
        console->prepared ? NULL : rank_outputs_add_world(&console->outputs, &attachment->world);
    console->prepared = false;
    set_handlers(channel, attachment);
    if (first_rank == 0)
        start_input(console, channel, plan);
    if (error)
        fail(console, STATUS_LAUNCHER, error);
}

static void detach(struct console *console, struct attachment *attachment)
{
    if (attachment->channel == console->input_channel)
        stop_input(console);
    DL_DELETE(console->attachments, attachment);
    set_handlers(attachment->channel, NULL);

    rank_outputs_end_world(&console->outputs, &attachment->world);
    if (!console->attachments)
        rank_outputs_flush(&console->outputs);
    free(attachment);
}

void console_detach(struct console *console, struct channel *channel)
{
    struct attachment *attachment;
    DL_SEARCH_SCALAR(console->attachments, attachment, channel, channel);
    if (attachment) {
        detach(console, attachment);
        update(console);
    }
}

struct console *console_new(struct ev_loop *loop, struct stdio_settings *settings,
                            const struct plan *plan, const struct console_events *events,
                            struct help_report **error)
{
    terminal_describe(settings, rank_outputs_print(settings, STREAM_OUTPUT) && !settings->fold);

    struct console *console = memory_new(1, sizeof *console);
    *console = (struct console){
        .loop = loop,
        .settings = *settings,
        .events = *events,
        .outputs = {.settings = &console->settings, .destinations = &console->destinations},
        .prepared = true};
    ev_timer_init(&console->tick, on_tick, 0, MERGE_TICK_S);
    console->tick.data = console;
    destinations_open(&console->destinations, loop, on_sink_changed, console);

    struct help_report *failure =
        rank_outputs_add_world(&console->outputs, &(struct world){.plan = plan});
    if (!failure)
        return console;

    *error = failure;
    console_free(console);
    return NULL;
}

void console_free(struct console *console)
{
    if (!console)
        return;

    struct attachment *attachment;
    struct attachment *next;
    DL_FOREACH_SAFE (console->attachments, attachment, next)
        detach(console, attachment);

    ev_timer_stop(console->loop, &console->tick);
    input_free(console->input);
    rank_outputs_clear(&console->outputs);
    destinations_close(&console->destinations);
    free(console);
}
