#include "oob/tools/ping/sweep.h"

#include <math.h>
#include <stdio.h>
#include <sys/param.h>

#include "oob/tools/command.h"
#include "oob/tools/document.h"
#include "oob/tools/ping/summary.h"

#define SWEEP_FACTOR 4
#define SWEEP_STEP_SECONDS 0.2

static json_t *sweep_step(struct probe *probe, size_t size, struct outcome *total)
{
    const struct ping_options *options = probe->session->options;
    struct workload workload = {
        .size = size,
        .count = options->count,
        .seconds = options->count == UINT64_MAX ? SWEEP_STEP_SECONDS : INFINITY,
    };
    struct outcome echoes = {0};
    struct outcome stream = {0};
    uint64_t before = session_counter(probe->session, "retransmits");
    json_t *row = command_need(json_object());

    probe_echo(probe, &workload, &echoes);
    probe_stream(probe, &workload, &stream);
    outcome_add_counts(total, &echoes);
    outcome_add_counts(total, &stream);
    latency_merge(&total->latency, &echoes.latency);

    uint64_t retransmits = session_counter(probe->session, "retransmits") - before;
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

json_t *sweep_run(struct probe *probe, struct outcome *total)
{
    const struct ping_options *options = probe->session->options;
    double end = session_now() + options->deadline_seconds;
    json_t *rows = command_need(json_array());

    if (!options->json)
        printf("%10s %12s %12s %10s %12s %12s\n", "bytes", "rtt p50 us", "rtt p99 us", "MB/s",
               "messages/s", "retransmits");

    for (size_t size = MIN(1, options->size);; size = MIN(size * SWEEP_FACTOR, options->size)) {
        json_t *row = sweep_step(probe, size, total);

        if (probe->ended || probe->session->interrupts) {
            json_decref(row);
            return rows;
        }
        document_append(rows, row);
        if (!options->json)
            print_sweep_row(row);
        if (size == options->size || session_now() >= end)
            return rows;
    }
}
