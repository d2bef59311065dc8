/* oob-ping with a target: pings, a stream, a sweep or a look at the routes, and the diagnosis when
 * nothing answers. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "help/help.h"
#include "oob/tools/command.h"
#include "oob/tools/document.h"
#include "oob/tools/payload.h"
#include "oob/tools/ping/key.h"
#include "oob/tools/ping/modes.h"
#include "oob/tools/ping/summary.h"

#define SWEEP_FACTOR 4
#define SWEEP_STEP_SECONDS 0.2
#define LAST_TALLY_SECONDS 1.0

struct client {
    const struct ping_options *options;
    struct key_origin key;
    struct session session;
    struct probe probe;
    struct outcome outcome;
    json_t *document; /* what --json prints */
    bool verbose;     /* a line for each reply */

    /* As of the last line printed. */
    struct {
        uint64_t route_changes;
        uint64_t retransmits;
        uint64_t received;
        double seconds;
    } shown;
};

/* ---- Progress ---- */

/* Remembers the route, since a peer that has gone has none to ask for. */
static void note_route(struct client *client, const char *label)
{
    json_t *route = summary_active_route(&client->probe);

    client->shown.route_changes = session_counter(&client->session, "route_changes");
    if (!route)
        return;

    document_set(client->document, "link", json_incref(json_object_get(route, "link")));
    document_set(client->document, "route", route);
    if (label && client->verbose) {
        fputs(label, stdout);
        summary_write_route(stdout, route);
        putchar('\n');
    }
}

static void show_progress(void *context, double round_trip_seconds)
{
    struct client *client = context;
    const struct outcome *outcome = &client->outcome;
    uint64_t retransmits = session_counter(&client->session, "retransmits");
    size_t size = client->options->size;

    if (session_counter(&client->session, "route_changes") != client->shown.route_changes)
        note_route(client, "route changed to ");

    if (client->options->mode == PING_STREAM) {
        double rate = (double)(outcome->received - client->shown.received) /
                      (outcome->seconds - client->shown.seconds);

        printf("%7.1f s: %.2f MB/s, %.0f messages/s", outcome->seconds, rate * (double)size / 1e6,
               rate);
    } else {
        printf("%zu bytes: seq=%" PRIu64 " time=%.1f us", size, outcome->sent,
               round_trip_seconds * 1e6);
    }
    if (retransmits > client->shown.retransmits)
        printf(" retransmits=%" PRIu64, retransmits - client->shown.retransmits);
    putchar('\n');
    command_flush();

    client->shown.retransmits = retransmits;
    client->shown.received = outcome->received;
    client->shown.seconds = outcome->seconds;
}

/* ---- Sweeps ---- */

static json_t *sweep_step(struct client *client, size_t size)
{
    struct workload workload = {
        .size = size,
        .count = client->options->count,
        .seconds = client->options->count == UINT64_MAX ? SWEEP_STEP_SECONDS : INFINITY,
    };
    struct outcome echoes = {0};
    struct outcome stream = {0};
    uint64_t before = session_counter(&client->session, "retransmits");
    json_t *row = command_need(json_object());

    probe_echo(&client->probe, &workload, &echoes);
    probe_stream(&client->probe, &workload, &stream);
    outcome_add_counts(&client->outcome, &echoes);
    outcome_add_counts(&client->outcome, &stream);
    latency_merge(&client->outcome.latency, &echoes.latency);

    uint64_t retransmits = session_counter(&client->session, "retransmits") - before;
    document_set(row, "size", json_integer((json_int_t)size));
    summary_add_times(row, &echoes.latency);
    summary_add_rates(row, &stream);
    document_set(row, "retransmits", json_integer((json_int_t)retransmits));
    return row;
}

static void print_sweep_row(const json_t *row)
{
    const json_t *times = json_object_get(row, "rtt_us");

    printf("%10lld %12.1f %12.1f %10.2f %12.0f %12lld\n", document_integer(row, "size"),
           document_number(times, "p50"), document_number(times, "p99"),
           document_number(row, "bytes_per_second") / 1e6,
           document_number(row, "messages_per_second"), document_integer(row, "retransmits"));
    command_flush();
}

static void sweep(struct client *client)
{
    const struct ping_options *options = client->options;
    double end = session_now() + options->deadline_seconds;
    json_t *rows = json_array();

    document_set(client->document, "sweep", rows);
    if (!options->json)
        printf("%10s %12s %12s %10s %12s %12s\n", "bytes", "rtt p50 us", "rtt p99 us", "MB/s",
               "messages/s", "retransmits");

    for (size_t size = MIN(1, options->size);; size = MIN(size * SWEEP_FACTOR, options->size)) {
        json_t *row = sweep_step(client, size);

        if (client->probe.ended || client->session.interrupts) {
            json_decref(row);
            return;
        }
        document_append(rows, row);
        if (!options->json)
            print_sweep_row(row);
        if (size == options->size || session_now() >= end)
            return;
    }
}

/* ---- Diagnosis ---- */

static void report_silence(const struct client *client, double seconds)
{
    json_t *routes = document_routes(client->session.endpoint, client->probe.peer);
    char waited[HELP_NUMBER_SIZE];
    char *tried = NULL;
    size_t size;
    FILE *stream = command_need(open_memstream(&tried, &size));

    summary_write_routes(stream, routes);
    if (json_array_size(routes) == 0)
        fputs("nothing yet: the name is still being looked up", stream);
    fclose(stream);
    json_decref(routes);

    snprintf(waited, sizeof waited, "%.1f", seconds);
    help_show(
        "ping-no-answer",
        HELP_ARGS("target", client->options->target, "seconds", waited, "routes", tried, "sent",
                  HELP_NUMBER(session_counter(&client->session, "packets_sent")), "received",
                  HELP_NUMBER(session_counter(&client->session, "packets_received")), "file",
                  client->key.path, "age", client->key.is_new ? ", but was made just now" : ""));
    free(tried);
}

static int report_end(const struct client *client)
{
    const oob_event *end = client->probe.end;
    int status = end ? oob_event_status(end) : OOB_CLOSED;

    if (status == OOB_CLOSED)
        help_show("ping-server-left", HELP_ARGS("target", client->options->target));
    else
        help_print(oob_error_text(oob_event_error(end)));
    return status == OOB_CLOSED || status == OOB_TIMED_OUT ? COMMAND_UNANSWERED : COMMAND_FAILED;
}

/* Says what went wrong, if anything, and gives the exit status. */
static int diagnose(const struct client *client, bool answered, double seconds)
{
    const char *target = client->options->target;

    command_flush();
    if (client->outcome.damaged) {
        help_show("ping-damaged",
                  HELP_ARGS("count", HELP_NUMBER(client->outcome.damaged), "target", target));
        return COMMAND_FAILED;
    }
    if (client->probe.ended)
        return report_end(client);
    if (answered)
        return COMMAND_SUCCEEDED;

    if (client->probe.heard && !client->session.interrupts)
        help_show("ping-not-served", HELP_ARGS("target", target));
    else
        report_silence(client, seconds);
    return COMMAND_UNANSWERED;
}

/* ---- The run ---- */

static bool list_routes(struct client *client)
{
    bool answered = probe_routes(&client->probe);
    json_t *routes = document_routes(client->session.endpoint, client->probe.peer);

    if (answered)
        note_route(client, NULL);
    if (answered && !client->options->json)
        summary_write_routes(stdout, routes);
    document_set(client->document, "routes", routes);
    return answered;
}

/* False if nothing came back. */
static bool measure(struct client *client)
{
    const struct ping_options *options = client->options;
    struct probe *probe = &client->probe;
    const struct workload workload = {
        .size = options->size,
        .count = options->count,
        .seconds = options->deadline_seconds,
        .interval_seconds = options->interval_seconds,
        .progress = client->verbose ? show_progress : NULL,
        .context = client,
    };

    /* A first exchange keeps connecting out of the times. */
    if (!probe_tally(probe, session_now() + fmin(options->timeout_seconds, workload.seconds)))
        return false;
    uint64_t server_retransmits = probe->tally.retransmits;
    client->shown.retransmits = session_counter(&client->session, "retransmits");
    probe_watch(probe);
    note_route(client, "OOB-PING over ");

    if (options->mode == PING_SWEEP)
        sweep(client);
    else if (options->mode == PING_STREAM)
        probe_stream(probe, &workload, &client->outcome);
    else
        probe_echo(probe, &workload, &client->outcome);

    note_route(client, NULL);
    if (!probe->ended && probe_tally(probe, session_now() + LAST_TALLY_SECONDS))
        document_set(client->document, "server_retransmits",
                     json_integer((json_int_t)(probe->tally.retransmits - server_retransmits)));
    return client->outcome.received > 0;
}

static void print_results(const struct client *client)
{
    static const char *const headline_counters[] = {"retransmits", "registrations",
                                                    "zero_copy_bytes"};
    json_t *counters = document_counters(client->session.endpoint);

    summary_add_counts(client->document, &client->outcome);
    summary_add_times(client->document, &client->outcome.latency);
    summary_add_rates(client->document, &client->outcome);
    for (size_t i = 0; i < sizeof headline_counters / sizeof *headline_counters; i++)
        document_set(client->document, headline_counters[i],
                     json_incref(json_object_get(counters, headline_counters[i])));
    document_set(client->document, "counters", counters);

    if (client->options->json)
        document_print(client->document);
    else if (client->outcome.sent > 0)
        summary_print(client->document);
}

static void connect_client(struct client *client, const unsigned char *source)
{
    const struct ping_options *options = client->options;
    oob_endpoint *endpoint = client->session.endpoint;
    oob_region *region; /* goes with the endpoint */
    oob_error *error;

    client->probe = (struct probe){.session = &client->session, .source = source};
    if (options->preregister && oob_register(endpoint, source, options->size + PAYLOAD_PERIOD_BYTES,
                                             &region, &error) != OOB_OK)
        command_fail_with(error);
    if (oob_connect(endpoint, options->target, &client->probe.peer, &error) != OOB_OK)
        command_fail_with(error);

    /* The first wait is timed here, so that the routes are still there to show afterwards. */
    oob_watch(endpoint, client->probe.peer, OOB_WATCH_SUSPENDED);
}

int client_main(const struct ping_options *options)
{
    struct client client = {.options = options, .verbose = !options->quiet && !options->json};

    key_load(options->config, options->key_file, &client.key);
    session_open(&client.session, options);
    unsigned char *source = command_need(payload_source_new(options->size));
    connect_client(&client, source);
    client.document = command_need(
        json_pack("{s:o, s:n, s:n, s:I, s:n}", "target", document_string(options->target), "link",
                  "route", "size", (json_int_t)options->size, "server_retransmits"));

    double start = session_now();
    bool answered = options->mode == PING_ROUTES ? list_routes(&client) : measure(&client);
    print_results(&client);
    int status = diagnose(&client, answered, session_now() - start);

    json_decref(client.document);
    probe_clear(&client.probe);
    session_close(&client.session);
    free(source);
    return status;
}
