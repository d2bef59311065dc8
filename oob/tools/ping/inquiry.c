#include "oob/tools/ping/inquiry.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "oob/tools/command.h"
#include "oob/tools/document.h"
#include "oob/tools/ping/summary.h"

/* A target that answers is never knocked at. */
#define FIRST_KNOCK_SECONDS 1.0

/* Linux sends a host one ICMP error a second, about whichever datagram comes first, and liboob's
 * own get no use from it. So knocks come more often than those, and in the end come alone. */
#define KNOCK_INTERVAL_SECONDS 0.05
#define KNOCKS_ALONE 40

/* Time for a server that was started along with us, and for liboob to try its other routes. */
#define LEAST_WAIT_SECONDS 3.0

struct verdict {
    enum finding finding;
    bool is_final;
};

void inquiry_begin(struct inquiry *inquiry, struct session *session, oob_peer peer)
{
    double now = session_now();
    double delay = fmin(FIRST_KNOCK_SECONDS, session->options->timeout_seconds / 4);

    *inquiry =
        (struct inquiry){.session = session, .peer = peer, .began_at = now, .due_at = now + delay};
}

static bool is_udp(const json_t *route)
{
    return strcmp(document_text(route, "link"), "udp") == 0;
}

/* `knock` is the route's own, or NULL. liboob gives a route's reason as strerror() does. */
static enum finding judge_route(const json_t *route, const struct knock *knock)
{
    static const struct {
        int error;
        enum finding finding;
    } reasons[] = {{EKEYREJECTED, FINDING_WRONG_KEY},
                   {ECONNREFUSED, FINDING_CLOSED},
                   {EHOSTUNREACH, FINDING_UNREACHABLE},
                   {ETIMEDOUT, FINDING_UNREACHABLE}};
    const char *reason = document_text(route, "reason");

    for (size_t i = 0; i < sizeof reasons / sizeof *reasons; i++)
        if (strcmp(reason, strerror(reasons[i].error)) == 0)
            return reasons[i].finding;
    if (*reason)
        return FINDING_NOT_SENT;
    return knock ? knock->finding : FINDING_SILENT;
}

/* As when both hosts have Docker's bridge: what answers there is not the target. */
static bool leads_here(const json_t *route)
{
    const char *local = document_text(route, "local");
    const char *port = strrchr(local, ':');

    return is_udp(route) && port &&
           strncmp(local, document_text(route, "remote"), (size_t)(port + 1 - local)) == 0;
}

static void write_route(FILE *stream, const json_t *route, enum finding finding)
{
    static const char *const words[] = {
        [FINDING_UNREACHABLE] = "host unreachable", [FINDING_SILENT] = "silent",
        [FINDING_PROHIBITED] = "prohibited",        [FINDING_CLOSED] = "nothing listens",
        [FINDING_IGNORED] = "silent, host is up",   [FINDING_WRONG_KEY] = "key refused"};
    const char *reason = document_text(route, "reason");

    summary_write_route(stream, route);
    if (finding == FINDING_NOT_SENT)
        fprintf(stream, ": down (%s)\n", *reason ? reason : "this host's firewall forbids it");
    else
        fprintf(stream, ": %s\n", words[finding]);
}

/* Routes that say nothing of the target count only where there are no others. `stream` may be
 * NULL. */
static struct verdict judge(const struct inquiry *inquiry, FILE *stream)
{
    const json_t *routes = inquiry->routes;
    enum finding of_target = FINDING_NOT_SENT;
    enum finding of_others = FINDING_NOT_SENT;
    bool is_awaited = json_array_size(routes) == 0;
    size_t udp_count = 0;
    json_t *route;
    size_t index;

    json_array_foreach (routes, index, route) {
        const struct knock *knock = is_udp(route) && udp_count < inquiry->knock_count
                                        ? &inquiry->knocks[udp_count++]
                                        : NULL;
        enum finding finding = judge_route(route, knock);
        bool is_hello = !json_object_get(route, "local");

        /* Nothing reports on a datagram to a queue pair, but librdmacm reports on a hello. */
        is_awaited |= finding == FINDING_SILENT && (is_udp(route) || is_hello);
        if (leads_here(route) || (finding == FINDING_SILENT && !is_udp(route)))
            of_others = MAX(of_others, finding);
        else
            of_target = MAX(of_target, finding);
        if (stream)
            write_route(stream, route, finding);
    }
    if (json_array_size(routes) == 0) {
        of_others = FINDING_SILENT;
        if (stream)
            fputs("nothing yet: the name is still being looked up", stream);
    }

    enum finding finding = of_target == FINDING_NOT_SENT ? of_others : of_target;
    return (struct verdict){finding, finding != FINDING_SILENT && !is_awaited};
}

static void list_routes(struct inquiry *inquiry)
{
    json_decref(inquiry->routes);
    inquiry->routes = document_routes(inquiry->session->endpoint, inquiry->peer);
}

static void open_knocks(struct inquiry *inquiry)
{
    json_t *route;
    size_t index;

    json_array_foreach (inquiry->routes, index, route)
        if (is_udp(route) && inquiry->knock_count < INQUIRY_KNOCKS_MAX)
            knock_open(&inquiry->knocks[inquiry->knock_count++], document_text(route, "remote"),
                       document_text(route, "device"));
}

static void repeat_knocks(struct inquiry *inquiry)
{
    for (size_t i = 0; i < inquiry->knock_count; i++)
        knock_repeat(&inquiry->knocks[i]);
}

static void knock_alone(struct inquiry *inquiry)
{
    oob_disconnect(inquiry->session->endpoint, inquiry->peer);
    for (int i = 0; i < KNOCKS_ALONE && judge(inquiry, NULL).finding == FINDING_SILENT; i++) {
        usleep((useconds_t)(KNOCK_INTERVAL_SECONDS * 1e6));
        repeat_knocks(inquiry);
    }
}

bool inquiry_step(struct inquiry *inquiry)
{
    double now = session_now();

    /* Only a holder of the key answers, and its own word is better than the network's. */
    if (session_counter(inquiry->session, "packets_received") >
        session_counter(inquiry->session, "misdirected_packets")) {
        inquiry_end(inquiry);
        return false;
    }

    list_routes(inquiry);
    if (inquiry->knock_count == 0)
        open_knocks(inquiry);
    repeat_knocks(inquiry);
    inquiry->due_at = now + KNOCK_INTERVAL_SECONDS;

    return !inquiry->session->options->timeout_given &&
           now >= inquiry->began_at + LEAST_WAIT_SECONDS && judge(inquiry, NULL).is_final;
}

enum finding inquiry_conclude(struct inquiry *inquiry, char **routes)
{
    const struct session *session = inquiry->session;

    list_routes(inquiry);
    if (inquiry->knock_count > 0 && !session->options->timeout_given && !session->interrupts)
        knock_alone(inquiry);

    size_t size;
    FILE *stream = command_need(open_memstream(routes, &size));
    enum finding finding = judge(inquiry, stream).finding;

    command_need(fclose(stream) == 0 ? *routes : NULL);
    return finding;
}

void inquiry_end(struct inquiry *inquiry)
{
    while (inquiry->knock_count > 0)
        knock_close(&inquiry->knocks[--inquiry->knock_count]);
    json_decref(inquiry->routes);
    inquiry->routes = NULL;
    inquiry->due_at = INFINITY;
}
