#include "oob/endpoint/progress.h"

#include <limits.h>

#include "oob/endpoint/ending.h"
#include "oob/endpoint/hello.h"
#include "oob/endpoint/idle.h"
#include "oob/endpoint/input.h"
#include "oob/endpoint/routes.h"
#include "oob/endpoint/scheduler.h"
#include "oob/link/worker.h"

/* What one turn does at most. */
#define BATCH_DATAGRAMS 64
#define DATAGRAMS_A_LINK 256
#define BATCHES_A_LINK 16 /* a link may give few at a time */
#define TIMERS_A_TURN 256

/* While datagrams are left unread, most timers wait for answers that are among them. Their probes
 * would bring more answers than a turn reads. */
#define TIMERS_BEHIND_INPUT 16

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
    return endpoint->peers.ready || endpoint->links.receivable[ON_UD] ||
           endpoint->links.receivable[ON_UDP] || endpoint->links.changed ||
           endpoint->replies.may_go || endpoint->settings.link.busy_poll;
}

static uint64_t next_deadline(const oob_endpoint *endpoint)
{
    return earlier(deadlines_first(&endpoint->peers.deadlines), idle_deadline(endpoint));
}

void progress_enter(oob_endpoint *endpoint)
{
    endpoint->now = poller_now();
    endpoint->wakeup.in_call = true;
}

void progress_leave(oob_endpoint *endpoint)
{
    endpoint->wakeup.in_call = false;
    if (endpoint->events.raised && endpoint->events.first)
        wakeup_announce(&endpoint->wakeup);
    endpoint->events.raised = false;
    if (has_work(endpoint))
        wakeup_request(&endpoint->wakeup);
    if (!endpoint->settings.link.busy_poll)
        poller_arm(endpoint->wakeup.poller, next_deadline(endpoint));
}

uint64_t progress_deadline(const oob_endpoint *endpoint, int timeout_ms)
{
    return timeout_ms < 0 ? NEVER : endpoint->now + (uint64_t)timeout_ms * MILLISECOND;
}

static int milliseconds_to_sleep(const oob_endpoint *endpoint, uint64_t until)
{
    if (until <= endpoint->now || has_work(endpoint))
        return 0;

    uint64_t deadline = next_deadline(endpoint);
    if (deadline <= endpoint->now)
        return 0;

    /* Where the poller's timer comes first, the kernel need not start another for this wait. */
    if (deadline <= until || until == NEVER)
        return -1;
    return (int)MIN((until - endpoint->now + MILLISECOND - 1) / MILLISECOND, INT_MAX);
}

/* As poller_wait(), while other threads have the endpoint. */
static int sleep_on_poller(oob_endpoint *endpoint, int timeout_ms,
                           struct poller_event events[POLLER_EVENTS_MAX])
{
    progress_leave(endpoint);
    endpoint->wakeup.has_sleeper = true;
    lock_release(endpoint->lock);

    int count = poller_wait(endpoint->wakeup.poller, timeout_ms, events);

    lock_take(endpoint->lock);
    endpoint->wakeup.has_sleeper = false;
    if (endpoint->turn.waiters > 1)
        lock_notify(endpoint->lock);
    progress_enter(endpoint);
    return count;
}

/* The poller is the sleeper's alone, or a wake-up that was meant for it could go to another. */
static void sleep_behind_sleeper(oob_endpoint *endpoint, uint64_t until)
{
    progress_leave(endpoint);
    lock_wait(endpoint->lock, until);
    progress_enter(endpoint);
}

static bool poll_descriptors(oob_endpoint *endpoint, uint64_t until)
{
    struct poller_event events[POLLER_EVENTS_MAX];
    int timeout_ms = milliseconds_to_sleep(endpoint, until);
    int count = 0;

    if (timeout_ms != 0)
        endpoint->cork.is_on = false;
    if (!endpoint->wakeup.has_sleeper)
        count = timeout_ms == 0 ? poller_wait(endpoint->wakeup.poller, 0, events)
                                : sleep_on_poller(endpoint, timeout_ms, events);
    else if (timeout_ms != 0)
        sleep_behind_sleeper(endpoint, until);
    endpoint->turn.polled_at = endpoint->now;

    for (int i = 0; i < count; i++) {
        if (events[i].owner == POLLER_WOKEN) {
            worker_collect(endpoint->links.worker);
            continue;
        }
        struct link *link = endpoint->links.open[events[i].owner];
        link->operations->ready(link, events[i].fd);
        endpoint->links.receivable[events[i].owner] = true;
    }
    return count >= 0;
}

static void receive(oob_endpoint *endpoint, enum link_index index)
{
    struct link *link = endpoint->links.open[index];
    struct link_datagram datagrams[BATCH_DATAGRAMS];
    const uint64_t *delivered = &endpoint->protocol.counters.messages_received;
    uint64_t enough = *delivered + MESSAGES_A_TURN;

    for (size_t batch = 0, total = 0; endpoint->links.receivable[index] && batch < BATCHES_A_LINK &&
                                      total < DATAGRAMS_A_LINK && *delivered < enough;
         batch++) {
        size_t capacity = endpoint->turn.is_dense ? DENSE_BATCH_DATAGRAMS : BATCH_DATAGRAMS;
        uint64_t before = *delivered;

        /* Acknowledge what has come, so that the senders go on while we read the rest. */
        if (batch > 0) {
            scheduler_run(endpoint);
            endpoint->now = poller_now();
        }

        endpoint->links.receivable[index] = false;
        size_t count = link->operations->receive(link, datagrams, capacity);
        endpoint->links.receivable[index] |= count == capacity;
        input_batch(endpoint, datagrams, count);
        total += count;
        if (count > 0)
            endpoint->turn.is_dense = *delivered - before >= count * DENSE_MESSAGES_A_DATAGRAM;
    }
}

static void run_timers(oob_endpoint *endpoint)
{
    const bool *unread = endpoint->links.receivable;
    int most = unread[ON_UD] || unread[ON_UDP] ? TIMERS_BEHIND_INPUT : TIMERS_A_TURN;
    struct peer *peer;

    for (int i = 0; i < most && (peer = deadlines_take(&endpoint->peers.deadlines, endpoint->now));
         i++) {
        if (peer_awaits_hello(peer) && hello_failure(peer)) {
            ending_unknown_host(peer);
            continue;
        }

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
    return endpoint->now - endpoint->turn.polled_at >=
           (endpoint->events.first ? POLL_INTERVAL_WITH_EVENTS : POLL_INTERVAL);
}

static bool take_turn(oob_endpoint *endpoint, uint64_t until)
{
    bool spins = endpoint->settings.link.busy_poll;
    bool undisturbed = spins || poll_descriptors(endpoint, until);

    endpoint->turn.read_at = endpoint->now;
    endpoint->cork.is_on = false;

    /* Packets come before timers: an answer that is waiting to be read is no silence. */
    for (enum link_index index = 0; index < LINKS; index++) {
        endpoint->links.receivable[index] |= spins && endpoint->links.open[index];
        if (endpoint->links.receivable[index])
            receive(endpoint, index);
    }
    if (spins && is_poll_due(endpoint))
        undisturbed = poll_descriptors(endpoint, until);
    if (endpoint->links.changed)
        routes_refresh(endpoint);
    if (deadlines_first(&endpoint->peers.deadlines) <= endpoint->now)
        run_timers(endpoint);
    idle_run(endpoint);
    scheduler_run(endpoint);

    if (endpoint->events.writable &&
        endpoint->protocol.queued <= endpoint->settings.send_budget / 4 * 3)
        events_writable(&endpoint->events);
    return undisturbed;
}

void progress_turn(oob_endpoint *endpoint)
{
    take_turn(endpoint, 0);
}

bool progress_wait(oob_endpoint *endpoint, uint64_t until)
{
    endpoint->turn.waiters++;
    if (endpoint->lock->contenders > 0) {
        progress_leave(endpoint);
        lock_yield(endpoint->lock);
        progress_enter(endpoint);
        until = 0; /* the caller must first see what the other thread did */
    }

    bool undisturbed = take_turn(endpoint, until);
    endpoint->turn.waiters--;
    return undisturbed;
}

/* As progress_leave(), for the calls after which the program looks for events. */
static void finish_processing(oob_endpoint *endpoint)
{
    if (endpoint->wakeup.standby)
        standby_renew(endpoint->wakeup.standby, endpoint->now);
    endpoint->cork.is_on = false;

    /* The caller will look for events, but may leave them to a thread that waits for one. */
    endpoint->events.raised = endpoint->wakeup.has_sleeper;
    progress_leave(endpoint);
}

int oob_fd(const oob_endpoint *endpoint)
{
    struct wakeup *wakeup = &endpoint->lock->endpoint->wakeup;

    if (!lock_take(endpoint->lock))
        return -1;
    if (!wakeup->is_exposed) {
        wakeup->is_exposed = true;
        wakeup_request(wakeup);
        wakeup_announce(wakeup);
    }
    lock_release(endpoint->lock);
    return wakeup->standby ? wakeup->standby->program_fd : poller_fd(wakeup->poller);
}

int oob_process(oob_endpoint *endpoint)
{
    if (!lock_take(endpoint->lock))
        return OOB_CLOSED;
    progress_enter(endpoint);
    progress_turn(endpoint);
    finish_processing(endpoint);
    lock_release(endpoint->lock);
    return OOB_OK;
}

static int await_event(oob_endpoint *endpoint, uint64_t until)
{
    if (endpoint->peers.ready)
        scheduler_run(endpoint);
    if (endpoint->events.first && endpoint->now - endpoint->turn.read_at >= TURN_INTERVAL)
        progress_turn(endpoint);

    while (!endpoint->events.first) {
        if (endpoint->shutdown.has_ended && !endpoint->loans.recalled)
            return OOB_CLOSED;

        bool undisturbed = progress_wait(endpoint, until);
        if (endpoint->events.first)
            break;
        if (!undisturbed)
            return OOB_AGAIN;
        if (endpoint->now >= until)
            return OOB_TIMED_OUT;
        endpoint->now = poller_now();
    }
    return OOB_OK;
}

int oob_wait(oob_endpoint *endpoint, int timeout_ms)
{
    if (!lock_take(endpoint->lock))
        return OOB_CLOSED;
    progress_enter(endpoint);
    int status = await_event(endpoint, progress_deadline(endpoint, timeout_ms));
    finish_processing(endpoint);
    lock_release(endpoint->lock);
    return status;
}
