#include "oob/tools/ping/probe.h"

#include <endian.h>
#include <math.h>
#include <string.h>

#include "help/help.h"
#include "oob/tools/command.h"
#include "oob/tools/payload.h"

/* A stream pauses after this much to take acknowledgements and signals. */
#define BATCH_BYTES ((size_t)256 << 10)
#define BATCH_MESSAGES 4096

#define SHORTEST_TALLY_INTERVAL_SECONDS 0.1

/* After a signal, how long a stream waits to learn what arrived. */
#define PARTING_SECONDS 2.0

static bool is_stopped(const struct probe *probe)
{
    return probe->ended || probe->session->interrupts;
}

static int timeout_ms(const struct probe *probe)
{
    return (int)ceil(probe->session->options->timeout_seconds * 1e3);
}

static oob_event *wait_and_inquire(struct probe *probe, double deadline)
{
    struct inquiry *inquiry = probe->inquiry;

    while (inquiry && inquiry->due_at < deadline && !probe->session->interrupts) {
        oob_event *event = session_next(probe->session, inquiry->due_at);

        if (event || probe->session->interrupts || inquiry_step(inquiry))
            return event;
    }
    return session_next(probe->session, deadline);
}

/* As session_next(), but notes what becomes of the connection; NULL also when it ends. */
static oob_event *next_event(struct probe *probe, double deadline)
{
    oob_event *event =
        probe->heard ? session_next(probe->session, deadline) : wait_and_inquire(probe, deadline);

    if (!event || oob_event_peer(event) != probe->peer)
        return event;

    if (oob_event_type(event) == OOB_EVENT_DISCONNECTED) {
        probe->ended = true;
        probe->end = event;
        return NULL;
    }
    probe->heard |= oob_event_type(event) == OOB_EVENT_CONNECTED;
    return event;
}

static bool is_reply(const struct probe *probe, const oob_event *event, uint32_t kind)
{
    return oob_event_type(event) == OOB_EVENT_MESSAGE && oob_event_peer(event) == probe->peer &&
           (oob_event_tag(event) & ~TAG_ENCRYPTED) == (kind | (probe->requests & TAG_SEQUENCE));
}

/* The answer to the latest request, or NULL. */
static oob_event *await_reply(struct probe *probe, uint32_t kind, double deadline)
{
    oob_event *event;

    while ((event = next_event(probe, deadline)) && !is_reply(probe, event, kind))
        oob_event_free(event);
    return event;
}

static void pause_until(struct probe *probe, double deadline)
{
    while (!is_stopped(probe) && session_now() < deadline)
        oob_event_free(next_event(probe, deadline));
}

/* False if the budget is spent, or the connection has ended. */
static bool try_send(struct probe *probe, uint32_t kind, uint64_t number, size_t size)
{
    uint32_t sequence = (uint32_t)(number & TAG_SEQUENCE);
    uint32_t tag = kind | sequence | (probe->session->options->encrypt ? TAG_ENCRYPTED : 0);
    int status = send_payload(probe->session->endpoint, probe->peer, tag,
                              payload_of(probe->source, sequence), size, NULL);

    if (status == OOB_OK)
        return true;

    if (status == OOB_CLOSED) {
        oob_event *event;

        /* The event that says why may still be queued. */
        while ((event = next_event(probe, 0)))
            oob_event_free(event);
        probe->ended = true;
    } else if (status == OOB_TOO_LARGE) {
        command_fail("tool-bad-value",
                     HELP_ARGS("option", "--size", "value", HELP_NUMBER(size), "expected",
                               "a smaller one, or raise the option max_message"));
    } else if (status != OOB_AGAIN) {
        command_check(status, "oob_sendv");
    }
    return false;
}

static bool send_request(struct probe *probe, uint32_t kind, size_t size, double deadline)
{
    probe->requests++;
    while (!try_send(probe, kind, probe->requests, size)) {
        oob_event *event = probe->ended ? NULL : next_event(probe, deadline);

        if (!event)
            return false;
        oob_event_free(event);
    }
    return true;
}

/* Frees the event. */
static void take_tally(struct probe *probe, oob_event *event)
{
    struct tally wire;

    if (oob_event_size(event) >= sizeof wire) {
        memcpy(&wire, oob_event_data(event), sizeof wire);
        probe->tally.streamed = be64toh(wire.streamed);
        probe->tally.damaged = be64toh(wire.damaged);
        probe->tally.retransmits = be64toh(wire.retransmits);
    }
    oob_event_free(event);
}

bool probe_tally(struct probe *probe, double deadline)
{
    oob_event *reply = send_request(probe, TAG_TALLY, 0, deadline)
                           ? await_reply(probe, TAG_TALLY_REPLY, deadline)
                           : NULL;

    if (reply)
        take_tally(probe, reply);
    return reply != NULL;
}

void probe_watch(struct probe *probe)
{
    /* If the peer has gone already, the next send finds out. */
    oob_watch(probe->session->endpoint, probe->peer, timeout_ms(probe));
}

/* ---- Round trips ---- */

static void note_round_trip(const struct workload *workload, struct outcome *outcome,
                            double seconds)
{
    latency_add(&outcome->latency, seconds);
    if (workload->progress)
        workload->progress(workload->context, seconds);
}

static void echo_once(struct probe *probe, const struct workload *workload, struct outcome *outcome,
                      double sent_at)
{
    if (!send_request(probe, TAG_ECHO, workload->size, INFINITY))
        return;
    outcome->sent++;

    oob_event *reply = await_reply(probe, TAG_ECHO_REPLY, INFINITY);
    if (!reply)
        return;

    double seconds = session_now() - sent_at;
    bool intact =
        oob_event_size(reply) == workload->size &&
        payload_is_intact(oob_event_data(reply), workload->size, probe->requests & TAG_SEQUENCE);

    oob_event_free(reply);
    if (intact) {
        outcome->received++;
        outcome->bytes += workload->size;
        note_round_trip(workload, outcome, seconds);
    } else {
        outcome->damaged++;
    }
}

void probe_echo(struct probe *probe, const struct workload *workload, struct outcome *outcome)
{
    double start = session_now();
    double end = start + workload->seconds;
    double now = start;

    for (uint64_t left = workload->count; left > 0 && now < end && !is_stopped(probe); left--) {
        echo_once(probe, workload, outcome, now);
        if (left > 1 && workload->interval_seconds > 0)
            pause_until(probe, fmin(now + workload->interval_seconds, end));
        now = session_now();
    }
    outcome->seconds += now - start;
}

/* ---- Streams ---- */

struct stream_run {
    struct probe *probe;
    const struct workload *workload;
    struct outcome *outcome;
    uint64_t left;
    struct tally counted; /* the part of the peer's tally that is in the outcome, or predates it */
    double counted_at;
    double asked_at;
    bool asking;
};

static void count_tally(struct stream_run *run)
{
    const struct tally *tally = &run->probe->tally;
    uint64_t arrived = tally->streamed - run->counted.streamed;
    double now = session_now();

    run->outcome->received += arrived;
    run->outcome->bytes += arrived * run->workload->size;
    run->outcome->damaged += tally->damaged - run->counted.damaged;
    run->outcome->seconds += now - run->counted_at;
    run->counted = *tally;
    run->counted_at = now;
    run->asking = false;
    note_round_trip(run->workload, run->outcome, now - run->asked_at);
}

static void ask_if_due(struct stream_run *run, double now)
{
    struct probe *probe = run->probe;
    double interval = fmax(run->workload->interval_seconds, SHORTEST_TALLY_INTERVAL_SECONDS);

    if (!run->asking && now >= run->asked_at + interval &&
        try_send(probe, TAG_TALLY, probe->requests + 1, 0)) {
        probe->requests++;
        run->asking = true;
        run->asked_at = now;
    }
}

/* False if the budget is spent. */
static bool send_batch(struct stream_run *run)
{
    size_t size = run->workload->size;

    for (size_t sent = 0; run->left && sent < BATCH_MESSAGES && sent * size < BATCH_BYTES; sent++) {
        if (!try_send(run->probe, TAG_STREAM, run->probe->streamed, size))
            return false;
        run->probe->streamed++;
        run->outcome->sent++;
        run->left--;
    }
    return true;
}

static void take_stream_event(struct stream_run *run, double deadline)
{
    oob_event *event = run->probe->ended ? NULL : next_event(run->probe, deadline);

    if (event && run->asking && is_reply(run->probe, event, TAG_TALLY_REPLY)) {
        take_tally(run->probe, event);
        count_tally(run);
    } else {
        oob_event_free(event);
    }
}

void probe_stream(struct probe *probe, const struct workload *workload, struct outcome *outcome)
{
    double start = session_now();
    double end = start + workload->seconds;
    double now;
    struct stream_run run = {
        .probe = probe,
        .workload = workload,
        .outcome = outcome,
        .left = workload->count,
        .counted = probe->tally,
        .counted_at = start,
        .asked_at = start,
    };

    while (run.left && !is_stopped(probe) && (now = session_now()) < end) {
        ask_if_due(&run, now);
        take_stream_event(&run, send_batch(&run) ? 0 : end);
    }

    run.asked_at = session_now();
    if (!probe->ended &&
        probe_tally(probe, probe->session->interrupts ? run.asked_at + PARTING_SECONDS : INFINITY))
        count_tally(&run);
}

/* ---- Routes ---- */

bool probe_routes(struct probe *probe)
{
    oob_event *event;
    int status = oob_ping(probe->session->endpoint, probe->peer, timeout_ms(probe));

    if (status != OOB_CLOSED)
        command_check(status, "oob_ping");
    while ((event = next_event(probe, status == OOB_OK ? INFINITY : 0)) &&
           oob_event_type(event) != OOB_EVENT_PINGED)
        oob_event_free(event);

    bool answered = event && oob_event_status(event) == OOB_OK;
    oob_event_free(event);
    return answered;
}

void probe_clear(struct probe *probe)
{
    oob_event_free(probe->end);
}

void outcome_add_counts(struct outcome *total, const struct outcome *part)
{
    total->sent += part->sent;
    total->received += part->received;
    total->damaged += part->damaged;
    total->bytes += part->bytes;
    total->seconds += part->seconds;
}

double outcome_rate(const struct outcome *outcome, uint64_t amount)
{
    return outcome->seconds > 0 ? (double)amount / outcome->seconds : 0;
}
