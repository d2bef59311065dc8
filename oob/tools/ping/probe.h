/* The asking half of oob-ping: round trips and streams to one peer, measured and verified. */
#ifndef OOB_TOOLS_PING_PROBE_H
#define OOB_TOOLS_PING_PROBE_H

#include "oob/tools/ping/inquiry.h"
#include "oob/tools/ping/latency.h"
#include "oob/tools/ping/protocol.h"
#include "oob/tools/ping/session.h"

struct probe {
    struct session *session;
    const unsigned char *source; /* from payload_source_new(); must outlive the session */
    oob_peer peer;
    struct inquiry *inquiry; /* which may cut the wait for a first answer short; or NULL */

    bool heard;         /* its library has answered */
    bool ended;         /* the connection is gone */
    oob_event *end;     /* how, if the event was seen */
    struct tally tally; /* the peer's latest, in host order */
    uint32_t requests;  /* numbers echoes and tallies, so that a late answer is told apart */
    uint64_t streamed;
};

/* What to send. Sending stops at whichever limit comes first, or on a signal. */
struct workload {
    size_t size;
    uint64_t count;
    double seconds;
    double interval_seconds; /* between round trips, or between a stream's tallies */

    /* If set, called on each reply or tally. */
    void (*progress)(void *context, double round_trip_seconds);
    void *context;
};

/* Starts zeroed. */
struct outcome {
    uint64_t sent;
    uint64_t received; /* intact */
    uint64_t damaged;
    uint64_t bytes; /* of the received messages, counted one way */
    double seconds;
    struct latency latency;
};

/* Asks for the peer's tally. False if none came by the deadline. */
bool probe_tally(struct probe *probe, double deadline);

/* Makes the connection end after --timeout of silence. */
void probe_watch(struct probe *probe);

void probe_echo(struct probe *probe, const struct workload *workload, struct outcome *outcome);

/* The round trips in the outcome are those of the tallies, which queue behind the stream. */
void probe_stream(struct probe *probe, const struct workload *workload, struct outcome *outcome);

/* Has liboob try each route by itself. False if none answered. */
bool probe_routes(struct probe *probe);

void probe_clear(struct probe *probe);

void outcome_add_counts(struct outcome *total, const struct outcome *part);

/* Bytes or messages a second; 0 if no time has passed. */
double outcome_rate(const struct outcome *outcome, uint64_t amount);

#endif
