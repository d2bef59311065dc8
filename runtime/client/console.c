#include "runtime/client/console.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/client/sink.h"
#include "runtime/util/memory.h"
#include "runtime/util/status.h"

/* How long the other ranks' lines wait for the end of one that is open. */
#define PATIENCE_S 5.0
#define TERMINAL_PATIENCE_S 1.0

/* Standard output or error; the first serves for both when they are one file. */
struct destination {
    struct console *console;
    const char *name;
    int streams; /* bits: those of the ranks that come here */
    struct sink *sink;
    struct merge *merge;
    ev_timer patience;
    bool full;
    bool failed;
    int floor; /* as the daemons were last told */
};

struct console {
    struct ev_loop *loop;
    struct console_settings settings;
    struct channel *channel; /* while attached */
    struct destination destinations[STREAMS];
    int destination_count;
};

static struct destination *errors_of(struct console *console)
{
    return &console->destinations[console->destination_count - 1];
}

/* ---- Pushing back ---- */

static void tell_channel(struct destination *destination, struct channel *channel)
{
    bool full = sink_is_full(destination->sink);
    if (full != destination->full) {
        destination->full = full;
        merge_excuse(destination->merge, ev_now(destination->console->loop));
        for (int stream = 0; stream < STREAMS; stream++) {
            if (destination->streams & (1 << stream))
                channel_hold(channel, stream_lane(stream), destination->full);
        }
    }

    /* Holding the lane would also hold the end of the line that all wait for. */
    int floor = merge_floor(destination->merge);
    if (floor != destination->floor) {
        destination->floor = floor;
        json_t *head = json_pack("{si si}", "streams", destination->streams, "source", floor);
        channel_send(channel, CHANNEL_ALL,
                     &(struct message){.kind = MESSAGE_FLOOR, .head = memory_check(head)});
    }
}

static void update(struct destination *destination)
{
    struct ev_loop *loop = destination->console->loop;
    if (destination->console->channel)
        tell_channel(destination, destination->console->channel);

    ev_timer_stop(loop, &destination->patience);
    double deadline_s = merge_deadline(destination->merge);
    if (deadline_s > 0 && !destination->full) {
        ev_timer_set(&destination->patience, deadline_s - ev_now(loop), 0);
        ev_timer_start(loop, &destination->patience);
    }
}

static void on_patience_over(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)events;
    struct destination *destination = timer->data;
    merge_expire(destination->merge, ev_now(loop));
    update(destination);
}

/* ---- Writing ---- */

static struct help_report *describe_failure(const char *name, int error)
{
    return help_report("output-failed", HELP_ARGS("destination", name, "cause", strerror(error)));
}

static void check_failure(struct destination *destination)
{
    const char *path;
    int error = sink_error(destination->sink, &path);
    if (!error || destination->failed)
        return;

    destination->failed = true;
    const struct console_settings *settings = &destination->console->settings;
    if (error == EPIPE) {
        settings->failed(settings->context, STATUS_SIGNAL + SIGPIPE, NULL);
    } else {
        struct help_report *report = describe_failure(path ? path : destination->name, error);
        settings->failed(settings->context, STATUS_LAUNCHER, report);
        help_report_free(report);
    }
}

static void on_sink_changed(void *context)
{
    struct destination *destination = context;
    check_failure(destination);
    update(destination);
    destination->console->settings.changed(destination->console->settings.context);
}

static void write_merged(void *context, const char *bytes, size_t size)
{
    struct destination *destination = context;
    sink_write(destination->sink, NULL, bytes, size);
}

static char *file_of(const struct console_settings *settings, uint32_t rank, enum stream stream)
{
    return memory_format("%s/rank-%u.%s", settings->folder, rank,
                         stream == STREAM_OUTPUT ? "out" : "err");
}

static bool on_output(void *context, const struct message *message)
{
    struct console *console = context;
    int source;
    int ending;
    if (json_unpack(message->head, "{si si}", "source", &source, "ending", &ending) < 0 ||
        (uint32_t)source / STREAMS >= console->settings.ranks || (unsigned)ending >= PIECE_ENDINGS)
        return false;

    enum stream stream = source % STREAMS;
    struct destination *destination = console->destinations[0].streams & (1 << stream)
                                          ? &console->destinations[0]
                                          : errors_of(console);
    if (console->settings.folder) {
        char *path = file_of(&console->settings, (uint32_t)source / STREAMS, stream);
        sink_write(destination->sink, path, message->data, message->size);
        free(path);
    } else {
        struct piece piece = {source, ending, message->data, message->size};
        merge_add(destination->merge, &piece, ev_now(console->loop));
    }

    update(destination);
    return true;
}

void console_print(struct console *console, const char *lines)
{
    struct destination *destination = errors_of(console);
    merge_add(destination->merge,
              &(struct piece){SOURCE_LAUNCHER, PIECE_FREE, lines, strlen(lines)},
              ev_now(console->loop));
    update(destination);
}

void console_report(struct console *console, const char *text)
{
    char *lines = memory_format("%s: %s\n", program_invocation_short_name, text);
    console_print(console, lines);
    free(lines);
}

static bool destination_is_empty(struct destination *destination)
{
    bool empty = sink_is_empty(destination->sink);
    check_failure(destination);
    return empty;
}

bool console_errors_empty(struct console *console)
{
    return destination_is_empty(errors_of(console));
}

bool console_is_empty(struct console *console)
{
    return destination_is_empty(&console->destinations[0]) && console_errors_empty(console);
}

uint64_t console_progress(const struct console *console)
{
    uint64_t written = 0;
    for (int i = 0; i < console->destination_count; i++)
        written += sink_progress(console->destinations[i].sink);
    return written;
}

/* ---- Setting up ---- */

/* NULL, or a report on the first folder that is missing and cannot be made. */
static struct help_report *make_folders(const char *folder)
{
    char *path = memory_format("%s/", folder);
    struct help_report *report = NULL;
    for (char *slash = path; !report && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (access(path, F_OK) < 0 && mkdir(path, 0777) < 0 && errno != EEXIST)
            report = describe_failure(path, errno);
        *slash = '/';
    }
    free(path);
    return report;
}

/* Every rank has a file for its output, but one for its errors only if it writes any. */
static struct help_report *clear_file(const struct console_settings *settings, uint32_t rank,
                                      enum stream stream)
{
    char *path = file_of(settings, rank, stream);
    int creating = stream == STREAM_OUTPUT ? O_CREAT : 0;
    int file = open(path, O_WRONLY | O_TRUNC | O_NONBLOCK | O_CLOEXEC | creating, 0666);

    struct help_report *report = NULL;
    if (file >= 0)
        close(file);
    else if (creating || errno != ENOENT)
        report = describe_failure(path, errno);
    free(path);
    return report;
}

static bool prepare_files(const struct console_settings *settings, struct help_report **error)
{
    *error = make_folders(settings->folder);
    for (uint32_t source = 0; !*error && source < settings->ranks * STREAMS; source++)
        *error = clear_file(settings, source / STREAMS, source % STREAMS);
    return !*error;
}

static bool streams_share_a_file(void)
{
    struct stat output;
    struct stat errors;
    return fstat(STDOUT_FILENO, &output) == 0 && fstat(STDERR_FILENO, &errors) == 0 &&
           output.st_dev == errors.st_dev && output.st_ino == errors.st_ino;
}

static void add_destination(struct console *console, int descriptor, int streams)
{
    struct destination *destination = &console->destinations[console->destination_count++];
    enum merge_label label = console->settings.label;
    bool terminal = isatty(descriptor);
    struct merge_settings merging = {.label = label,
                                     .tidy = terminal || label != MERGE_LABEL_NONE,
                                     .patience_s = terminal ? TERMINAL_PATIENCE_S : PATIENCE_S,
                                     .write = write_merged,
                                     .context = destination};

    *destination = (struct destination){
        .console = console,
        .name = descriptor == STDOUT_FILENO ? "standard output" : "standard error",
        .streams = streams,
        .sink = sink_new(console->loop, descriptor, on_sink_changed, destination),
        .merge = merge_new(&merging),
        .floor = SOURCE_NONE};
    ev_init(&destination->patience, on_patience_over);
    destination->patience.data = destination;
}

struct console *console_new(struct ev_loop *loop, const struct console_settings *settings,
                            struct help_report **error)
{
    if (settings->folder && !prepare_files(settings, error))
        return NULL;

    struct console *console = memory_new(1, sizeof *console);
    console->loop = loop;
    console->settings = *settings;

    const int output = 1 << STREAM_OUTPUT;
    const int errors = 1 << STREAM_ERRORS;
    if (settings->folder) {
        add_destination(console, STDOUT_FILENO, output | errors);
        add_destination(console, STDERR_FILENO, 0);
    } else if (streams_share_a_file()) {
        add_destination(console, STDOUT_FILENO, output | errors);
    } else {
        add_destination(console, STDOUT_FILENO, output);
        add_destination(console, STDERR_FILENO, errors);
    }
    return console;
}

void console_attach(struct console *console, struct channel *channel)
{
    console->channel = channel;
    channel_handle(channel, MESSAGE_OUTPUT, on_output, console);
}

void console_detach(struct console *console)
{
    console->channel = NULL;
    for (int i = 0; i < console->destination_count; i++) {
        merge_flush(console->destinations[i].merge);
        update(&console->destinations[i]);
    }
}
