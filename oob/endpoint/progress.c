#include "oob/endpoint/progress.h"

#include <limits.h>

#include "oob/endpoint/deadlines.h"
#include "oob/endpoint/ending.h"
#include "oob/endpoint/events.h"
#include "oob/endpoint/input.h"
#include "oob/endpoint/links.h"
#include "oob/endpoint/output.h"
#include "oob/endpoint/peers.h"
#include "oob/endpoint/poller.h"
#include "oob/link/worker.h"

/* What one turn does at most. */
#define BATCH_DATAGRAMS 64
#define BATCHES_A_LINK 4
#define TIMERS_A_TURN 256

/* More messages than this would leave the processor's cache before the user reads them. Where
 * datagrams hold many each, a batch is smaller. */
#define MESSAGES_A_TURN 1024
#define DENSE_BATCH_DATAGRAMS 14
#define DENSE_MESSAGES_A_DATAGRAM 16

/* How long a caller that has no reason to sleep may go without asking the poller. */
#define POLL_INTERVAL MILLISECOND
#define POLL_INTERVAL_WITH_EVENTS (10 * MILLISECOND)

/* How often oob_wait() reads more while events are queued. At every call, a caller that takes one
 * event a time would fall ever further behind. */
#define TURN_INTERVAL MILLISECOND

static bool has_work(const oob_endpoint *endpoint)
{
    return endpoint->ready || endpoint->receivable[ON_UD] || endpoint->receivable[ON_UDP] ||
           endpoint->links_changed || endpoint->replies_may_go || endpoint->settings.link.busy_poll;
}

void progress_enter(oob_endpoint *endpoint)
{
    endpoint->now = poller_now();
    endpoint->processing = true;
}

void progress_leave(oob_endpoint *endpoint)
{
    endpoint->processing = false;
    if (endpoint->raised || has_work(endpoint))
        poller_wake(endpoint->poller);
    endpoint->raised = false;
    if (!endpoint->settings.link.busy_poll)
        poller_arm(endpoint->poller, deadline_first(endpoint));
}

uint64_t progress_deadline(const oob_endpoint *endpoint, int timeout_ms)
{
    return timeout_ms < 0 ? NEVER : endpoint->now + (uint64_t)timeout_ms * MILLISECOND;
}

static int milliseconds_to_sleep(oob_endpoint *endpoint, uint64_t until)
{
    uint64_t timer = deadline_first(endpoint);

    if (has_work(endpoint) || MIN(until, timer) <= endpoint->now)
        return 0;
    poller_arm(endpoint->poller, timer);
    if (until == NEVER)
        return -1;
    return (int)MIN((until - endpoint->now + MILLISECOND - 1) / MILLISECOND, INT_MAX);
}

static bool poll_descriptors(oob_endpoint *endpoint, uint64_t until)
{
    struct poller_event events[POLLER_EVENTS_MAX];
    int timeout_ms = milliseconds_to_sleep(endpoint, until);
    int count = poller_wait(endpoint->poller, timeout_ms, events);

    if (timeout_ms != 0)
        endpoint->now = poller_now();
    endpoint->polled_at = endpoint->now;

    for (int i = 0; i < count; i++) {
        if (events[i].owner == POLLER_WOKEN) {
            worker_collect(endpoint->worker);
            continue;
        }
        struct link *link = endpoint->links[events[i].owner];
        link->operations->ready(link, events[i].fd);
        endpoint->receivable[events[i].owner] = true;
    }
    return count >= 0;
}

static void receive(oob_endpoint *endpoint, enum link_index index)
{
    struct link *link = endpoint->links[index];
    struct link_datagram datagrams[BATCH_DATAGRAMS];
    const uint64_t *delivered = &endpoint->protocol.counters.messages_received;
    uint64_t enough = *delivered + MESSAGES_A_TURN;

    if (!link)
        return;
    endpoint->receivable[index] |= endpoint->settings.link.busy_poll;
    for (int batch = 0;
         batch < BATCHES_A_LINK && endpoint->receivable[index] && *delivered < enough; batch++) {
        size_t capacity = endpoint->is_dense ? DENSE_BATCH_DATAGRAMS : BATCH_DATAGRAMS;
        uint64_t before = *delivered;

        /* Acknowledge what has come, so that the senders go on while we read the rest. */
        if (batch > 0) {
            output_run(endpoint);
            endpoint->now = poller_now();
        }

        endpoint->receivable[index] = false;
        size_t count = link->operations->receive(link, datagrams, capacity);
        endpoint->receivable[index] |= count == capacity;
        input_batch(endpoint, datagrams, count);
        if (count > 0)
            endpoint->is_dense = *delivered - before >= count * DENSE_MESSAGES_A_DATAGRAM;
    }
}

static void run_timers(oob_endpoint *endpoint)
{
    struct peer *peer;

    for (int i = 0; i < TIMERS_A_TURN && (peer = deadline_take(endpoint)); i++) {
        enum connection_end end = connection_expire(&peer->connection, endpoint->now);

        if (end == CONNECTION_GOES_ON)
            peer_touch(peer);
        else
            ending_run(peer, end);
    }
}

/* An endpoint that spins finds its datagrams without the poller, and hands them over first. */
static bool is_poll_due(const oob_endpoint *endpoint)
{
    return endpoint->now - endpoint->polled_at >=
           (endpoint->first_event ? POLL_INTERVAL_WITH_EVENTS : POLL_INTERVAL);
}

bool progress_turn(oob_endpoint *endpoint, uint64_t until)
{
    bool spins = endpoint->settings.link.busy_poll;
    bool undisturbed = spins || poll_descriptors(endpoint, until);

    endpoint->turned_at = endpoint->now;

    /* Packets come before timers: an answer that is waiting to be read is no silence. */
    receive(endpoint, ON_UD);
    receive(endpoint, ON_UDP);
    if (spins && is_poll_due(endpoint))
        undisturbed = poll_descriptors(endpoint, until);
    if (endpoint->links_changed)
        links_refresh(endpoint);
    run_timers(endpoint);
    output_run(endpoint);

    if (endpoint->protocol.queued <= endpoint->settings.send_budget / 4 * 3)
        event_writable(endpoint);
    return undisturbed;
}

/* The user looks for events after these calls, so those need not wake the descriptor. */
static void finish_processing(oob_endpoint *endpoint)
{
    endpoint->raised = endpoint->holding = false;
    progress_leave(endpoint);
}

int oob_fd(const oob_endpoint *endpoint)
{
    return poller_expose(endpoint->poller);
}

int oob_process(oob_endpoint *endpoint)
{
    progress_enter(endpoint);
    progress_turn(endpoint, 0);
    finish_processing(endpoint);
    return OOB_OK;
}

int oob_wait(oob_endpoint *endpoint, int timeout_ms)
{
    int status = OOB_OK;

    progress_enter(endpoint);
    uint64_t until = progress_deadline(endpoint, timeout_ms);

    output_run(endpoint);
    if (endpoint->first_event && endpoint->now - endpoint->turned_at >= TURN_INTERVAL)
        progress_turn(endpoint, 0);

    while (!endpoint->first_event && status == OOB_OK) {
        if (!progress_turn(endpoint, until))
            status = OOB_AGAIN;
        else if (endpoint->now >= until)
            status = OOB_TIMED_OUT;
        else if (!endpoint->first_event)
            endpoint->now = poller_now();
    }
    finish_processing(endpoint);
    return endpoint->first_event ? OOB_OK : status;
}
