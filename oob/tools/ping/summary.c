#include "oob/tools/ping/summary.h"

#include <math.h>

#include "oob/tools/document.h"

static json_t *microseconds(const struct latency *latency, double seconds)
{
    return latency->count ? json_real(round(seconds * 1e9) / 1e3) : json_null();
}

void summary_add_counts(json_t *object, const struct outcome *outcome)
{
    document_set(object, "sent", json_integer((json_int_t)outcome->sent));
    document_set(object, "received", json_integer((json_int_t)outcome->received));
    document_set(object, "damaged", json_integer((json_int_t)outcome->damaged));
    document_set(object, "seconds", json_real(outcome->seconds));
}

void summary_add_times(json_t *object, const struct latency *latency)
{
    json_t *times = json_object();

    document_set(times, "min", microseconds(latency, latency->min_seconds));
    document_set(times, "p50", microseconds(latency, latency_percentile(latency, 50)));
    document_set(times, "p99", microseconds(latency, latency_percentile(latency, 99)));
    document_set(times, "max", microseconds(latency, latency->max_seconds));
    document_set(object, "rtt_us", times);
}

void summary_add_rates(json_t *object, const struct outcome *outcome)
{
    document_set(object, "bytes_per_second", json_real(outcome_rate(outcome, outcome->bytes)));
    document_set(object, "messages_per_second",
                 json_real(outcome_rate(outcome, outcome->received)));
}

json_t *summary_active_route(const struct probe *probe)
{
    json_t *routes = document_routes(probe->session->endpoint, probe->peer);
    json_t *active = NULL;
    json_t *route;
    size_t index;

    json_array_foreach (routes, index, route)
        if (!active && json_is_true(json_object_get(route, "active")))
            active = json_incref(route);
    json_decref(routes);
    return active;
}

void summary_write_route(FILE *stream, const json_t *route)
{
    /* Until HOST:PORT has answered, only the far end of a route is known. */
    if (!json_object_get(route, "local")) {
        fprintf(stream, "%s to %s", document_text(route, "link"), document_text(route, "remote"));
        return;
    }

    fprintf(stream, "%s %s", document_text(route, "link"), document_text(route, "device"));
    if (json_object_get(route, "port"))
        fprintf(stream, " port %lld", document_integer(route, "port"));
    fprintf(stream, ", %s -> %s, payload %lld", document_text(route, "local"),
            document_text(route, "remote"), document_integer(route, "mtu"));
}

void summary_write_routes(FILE *stream, const json_t *routes)
{
    json_t *route;
    size_t index;

    json_array_foreach (routes, index, route) {
        long long carried = document_integer(route, "carried");

        summary_write_route(stream, route);
        fprintf(stream, ": %s", document_text(route, "state"));
        if (carried > 0)
            fprintf(stream, ", carries %s%lld bytes",
                    carried < document_integer(route, "mtu") ? "only " : "", carried);
        if (document_number(route, "rtt_us") > 0)
            fprintf(stream, ", %.0f us", document_number(route, "rtt_us"));
        if (*document_text(route, "reason"))
            fprintf(stream, " (%s)", document_text(route, "reason"));
        fputc('\n', stream);
    }
}

void summary_print(const json_t *document)
{
    const json_t *times = json_object_get(document, "rtt_us");
    const json_t *route = json_object_get(document, "route");

    printf("\n--- %s oob-ping statistics ---\n", document_text(document, "target"));
    printf("%lld sent, %lld received, %lld retransmits", document_integer(document, "sent"),
           document_integer(document, "received"), document_integer(document, "retransmits"));
    if (json_is_integer(json_object_get(document, "server_retransmits")))
        printf(" (%lld by the server)", document_integer(document, "server_retransmits"));
    printf(", time %.3f s\n", document_number(document, "seconds"));
    if (document_integer(document, "received") == 0)
        return;

    printf("rtt min/p50/p99/max = %.1f/%.1f/%.1f/%.1f us\n", document_number(times, "min"),
           document_number(times, "p50"), document_number(times, "p99"),
           document_number(times, "max"));
    printf("%.2f MB/s, %.0f messages/s, %lld registrations, %lld bytes sent without a copy\n",
           document_number(document, "bytes_per_second") / 1e6,
           document_number(document, "messages_per_second"),
           document_integer(document, "registrations"),
           document_integer(document, "zero_copy_bytes"));
    if (json_is_object(route)) {
        fputs("route ", stdout);
        summary_write_route(stdout, route);
        if (document_integer(route, "mtu_in_use") < document_integer(route, "mtu"))
            printf(", but the path carries only %lld", document_integer(route, "mtu_in_use"));
        putchar('\n');
    }
}
