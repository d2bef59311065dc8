#include "oob/endpoint/ending.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <utlist.h>

#include "oob/endpoint/describe.h"
#include "oob/endpoint/hello.h"
#include "oob/endpoint/output.h"
#include "oob/endpoint/path_probe.h"
#include "oob/endpoint/scheduler.h"

/* The peer may still wait for our last acknowledgement, and nobody will be here to repeat it. */
#define CLOSES_WHEN_BUSY 3

#define UNTOLD (-1)
#define SECONDS_TEXT_MAX 32

static const struct {
    int status;
    int reason; /* that the peer is told */
} endings[] = {
    [CONNECTION_CLOSED_HERE] = {OOB_CLOSED, WIRE_CLOSE_NORMAL},
    [CONNECTION_CLOSED_THERE] = {OOB_CLOSED, UNTOLD},
    [CONNECTION_TIMED_OUT] = {OOB_TIMED_OUT, WIRE_CLOSE_TIMED_OUT},
    [CONNECTION_TIMED_OUT_THERE] = {OOB_TIMED_OUT, UNTOLD},
    [CONNECTION_BROKEN] = {OOB_PROTOCOL, WIRE_CLOSE_PROTOCOL},
    [CONNECTION_BROKEN_THERE] = {OOB_PROTOCOL, UNTOLD},
    [CONNECTION_TOO_LARGE] = {OOB_TOO_LARGE, WIRE_CLOSE_TOO_LARGE},
    [CONNECTION_TOO_LARGE_THERE] = {OOB_TOO_LARGE, UNTOLD},
    [CONNECTION_NO_MEMORY] = {OOB_NO_MEMORY, WIRE_CLOSE_NO_MEMORY},
    [CONNECTION_NO_MEMORY_THERE] = {OOB_NO_MEMORY, UNTOLD},
    [CONNECTION_FORGOTTEN] = {OOB_CLOSED, UNTOLD},
};

static void format_seconds(uint64_t time, char text[SECONDS_TEXT_MAX])
{
    snprintf(text, SECONDS_TEXT_MAX, "%.10g", (double)time / (double)SECOND);
}

static struct help_report *report_silence(const struct peer *peer, const char *name)
{
    char seconds[SECONDS_TEXT_MAX];
    char routes[DESCRIPTION_MAX];
    const char *limit = peer->connection.watch_ms > 0 ? "oob_watch()" : "peer_timeout";

    format_seconds(connection_timeout(&peer->connection), seconds);
    if (peer_awaits_hello(peer)) {
        hello_describe(peer, routes, sizeof routes);
        return help_report("listener-silent", HELP_ARGS("peer", name, "seconds", seconds, "limit",
                                                        limit, "tried", routes));
    }

    describe_routes(peer, routes);
    if (peer->connection.remote_serial)
        return help_report("peer-silent", HELP_ARGS("peer", name, "seconds", seconds, "limit",
                                                    limit, "routes", routes));
    return help_report("peer-unreachable", HELP_ARGS("peer", name, "seconds", seconds, "limit",
                                                     limit, "routes", routes));
}

static struct help_report *report(const struct peer *peer, enum connection_end end)
{
    char name[DESCRIPTION_MAX];

    describe_peer(peer, name);
    switch (end) {
    case CONNECTION_TIMED_OUT:
        return report_silence(peer, name);
    case CONNECTION_TIMED_OUT_THERE:
        return help_report("peer-gave-up", HELP_ARGS("peer", name));
    case CONNECTION_BROKEN:
    case CONNECTION_BROKEN_THERE:
        return help_report("protocol-broken", HELP_ARGS("peer", name, "version", oob_version()));
    case CONNECTION_TOO_LARGE:
        return help_report(
            "message-too-large",
            HELP_ARGS("peer", name, "limit", HELP_NUMBER(endpoint_of(peer)->settings.max_message)));
    case CONNECTION_TOO_LARGE_THERE:
        return help_report("message-refused", HELP_ARGS("peer", name));
    case CONNECTION_NO_MEMORY:
        return help_report("out-of-memory", NULL);
    case CONNECTION_NO_MEMORY_THERE:
        return help_report("peer-out-of-memory", HELP_ARGS("peer", name));
    case CONNECTION_FORGOTTEN:
        return help_report("peer-forgot", HELP_ARGS("peer", name));
    case CONNECTION_CLOSED_HERE:
        return help_report("handle-shared", HELP_ARGS("peer", name));
    default:
        return help_report("peer-closed", HELP_ARGS("peer", name));
    }
}

static void tell_peer(struct peer *peer, int reason)
{
    struct connection *connection = &peer->connection;
    const struct wire_frame frame = {.type = WIRE_CLOSE, .reason = (uint8_t)reason};
    int copies = connection->traffic ? CLOSES_WHEN_BUSY : 1;

    if (reason == UNTOLD || (connection->next_number == 1 && !connection->remote_serial))
        return;
    while (copies-- > 0)
        output_frame(peer, &peer->route, &frame, 0);
}

_Static_assert(offsetof(struct peer, connection) == 0 &&
                   sizeof(oob_event) <= sizeof(struct connection),
               "an event fits in the place of a connection");

/* The peer's own memory becomes its last event, which therefore cannot fail. It leaves the table
 * when that is taken, so that earlier events still find the program's pointer. */
static void bury(oob_endpoint *endpoint, struct peer *peer, int status, struct help_report *report)
{
    oob_event ended = {.type = OOB_EVENT_DISCONNECTED,
                       .peer = peer->handle,
                       .status = (int16_t)status,
                       .report = report};

    peers_end(&endpoint->peers, peer, endpoint->now);
    if (report)
        events_raise(&endpoint->events, memcpy(peer, &ended, sizeof ended));
}

/* Whether a handle raises an event. `spared` is the one that the user ended, if any. */
static bool is_told(const struct peer *peer, enum connection_end end, oob_peer spared)
{
    return end != CONNECTION_CLOSED_HERE || (spared && spared != peer->handle);
}

/* `why` is the peer's own report, or NULL for no event. */
static void finish(struct peer *peer, enum connection_end end, oob_peer spared, int status,
                   struct help_report *why)
{
    oob_endpoint *endpoint = endpoint_of(peer);
    struct peer *aliases = peer->connection.remote ? peer->aliases : NULL;
    struct peer *alias;
    struct peer *next;
    bool wanted_room = peer->wants_room;

    /* The progress thread may find a loss, and the program go on to shut down without a look. */
    peer->is_undelivered =
        (why || endpoint->shutdown.has_begun) && connection_has_unacknowledged(&peer->connection);
    endpoint->shutdown.undelivered += peer->is_undelivered;
    connection_abandon(&peer->connection, status);

    LL_FOREACH_SAFE (aliases, alias, next)
        bury(endpoint, alias, status, is_told(alias, end, spared) ? report(peer, end) : NULL);
    path_probe_free(peer);
    if (peer_awaits_hello(peer))
        hello_free(peer);
    bury(endpoint, peer, status, why);
    if (wanted_room)
        events_writable(&endpoint->events);
}

static void tell_and_finish(struct peer *peer, enum connection_end end, oob_peer spared)
{
    tell_peer(peer, endings[end].reason);
    finish(peer, end, spared, endings[end].status,
           is_told(peer, end, spared) ? report(peer, end) : NULL);
}

void ending_run(struct peer *peer, enum connection_end end)
{
    tell_and_finish(peer, end, OOB_PEER_NONE);
}

void ending_close(struct peer *peer, oob_peer handle)
{
    struct peer_table *table = &endpoint_of(peer)->peers;

    scheduler_drain(peer);
    tell_and_finish(peer, CONNECTION_CLOSED_HERE, handle);
    if (handle) {
        struct peer *named = peers_named(table, handle);

        peers_remove(table, named);
        free(named);
    }
}

void ending_close_all(oob_endpoint *endpoint)
{
    for (uint32_t slot = 0; slot < endpoint->peers.slot_count; slot++) {
        struct peer *peer = peers_in_slot(&endpoint->peers, slot);

        if (peer)
            ending_close(peer, OOB_PEER_NONE);
    }
    links_flush(&endpoint->links);
}

void ending_idle(struct peer *peer, uint64_t silence)
{
    char name[DESCRIPTION_MAX];
    char seconds[SECONDS_TEXT_MAX];

    describe_peer(peer, name);
    format_seconds(silence, seconds);
    tell_peer(peer, WIRE_CLOSE_TIMED_OUT);
    finish(peer, CONNECTION_TIMED_OUT, OOB_PEER_NONE, OOB_TIMED_OUT,
           help_report("peer-vanished", HELP_ARGS("peer", name, "seconds", seconds)));
}

void ending_unknown_host(struct peer *peer)
{
    finish(peer, CONNECTION_CLOSED_HERE, OOB_PEER_NONE, OOB_NO_ROUTE,
           help_report("host-unknown",
                       HELP_ARGS("name", hello_host(peer), "cause", hello_failure(peer))));
}
