/* oob-ping with a target: pings, a stream, a sweep or a look at the routes. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "oob/tools/command.h"
#include "oob/tools/document.h"
#include "oob/tools/payload.h"
#include "oob/tools/ping/diagnosis.h"
#include "oob/tools/ping/key.h"
#include "oob/tools/ping/modes.h"
#include "oob/tools/ping/summary.h"
#include "oob/tools/ping/sweep.h"

#define LAST_TALLY_SECONDS 1.0

struct client {
    const struct ping_options *options;
    struct key_origin key;
    struct session session;
    struct probe probe;
    struct inquiry inquiry;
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
        document_set(client->document, "sweep", sweep_run(probe, &client->outcome));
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

    client->probe =
        (struct probe){.session = &client->session, .source = source, .inquiry = &client->inquiry};
    if (options->preregister && oob_register(endpoint, source, options->size + PAYLOAD_PERIOD_BYTES,
                                             &region, &error) != OOB_OK)
        command_fail_with(error);
    if (oob_connect(endpoint, options->target, &client->probe.peer, &error) != OOB_OK)
        command_fail_with(error);

    /* The first wait is timed here, so that the routes are still there to show afterwards. */
    oob_watch(endpoint, client->probe.peer, OOB_WATCH_SUSPENDED);
    inquiry_begin(&client->inquiry, &client->session, client->probe.peer);
}

int client_main(const struct ping_options *options)
{
    struct client client = {.options = options, .verbose = !options->quiet && !options->json};

    key_load(options, &client.key);
    session_open(&client.session, options);
    unsigned char *source = command_need(payload_source_new(options->size));
    connect_client(&client, source);
    client.document = command_need(
        json_pack("{s:o, s:n, s:n, s:I, s:n}", "target", document_string(options->target), "link",
                  "route", "size", (json_int_t)options->size, "server_retransmits"));

    double start = session_now();
    bool answered = options->mode == PING_ROUTES ? list_routes(&client) : measure(&client);
    print_results(&client);
    int status = diagnose(&client.probe, &client.key, client.outcome.damaged, answered,
                          session_now() - start);

    json_decref(client.document);
    inquiry_end(&client.inquiry);
    probe_clear(&client.probe);
    session_close(&client.session);
    free(source);
    return status;
}
