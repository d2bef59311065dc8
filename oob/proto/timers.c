/* A connection's deadlines: acknowledgement, loss, probe, pacing, stall, keep-alive, time-out and
 * rest. */
#include "oob/proto/connection.h"

#define REST_AFTER (250 * MILLISECOND)

/* How long a sender may leave its credit unused, besides a few round trips. */
#define STALL_AFTER (100 * MILLISECOND)
#define STALL_ROUND_TRIPS 4

/* Probes back off only so far, so that many fit in a time-out and a healed path is soon found. */
#define PROBE_INTERVAL_MAX (250 * MILLISECOND)
#define PROBES_A_TIMEOUT 64
#define KEEPALIVES_A_TIMEOUT 4

/* All of an endpoint's connections together repeat probes no more often than this. Thousands that
 * are silent at once are more likely lost in our own full queue than dead, and the answers to
 * their probes would keep it full. */
#define PROBE_SPACING (200 * MICROSECOND)
#define PROBES_A_TIMEOUT_MIN 16

/* A short silence is more often a peer that is not running than a loss, so a probe carries no data
 * (its answer tells what is missing). Only after a long one is the window given up. */
#define GIVE_UP_SILENCES 3
#define GIVE_UP_AFTER (200 * MILLISECOND)
#define GIVE_UP_AGAIN_SILENCES 32 /* keeps the record of unanswered probes short */

/* A time-out needs a fair hearing first, unless this many probes have gone unanswered. */
#define SILENCES_BEYOND_DOUBT 16

uint64_t connection_timeout(const struct connection *connection)
{
    return MILLISECOND * (connection->watch_ms > 0 ? (uint64_t)connection->watch_ms
                                                   : connection->protocol->peer_timeout_ms);
}

/* Whether an acknowledgement is awaited, or would be if the link had taken our packets. */
static inline bool awaits_ack(const struct connection *connection)
{
    const struct traffic *traffic = connection->traffic;

    if (!traffic)
        return false;
    if (traffic->flight.count > 0 || traffic->due || traffic->flight.lost_frames)
        return true;
    return connection_has_sendable(connection) &&
           !congestion_is_paused(&traffic->flight.congestion);
}

/* Whether memory or budget, here or there, is tied up until the peer acts. */
static inline bool has_data_outstanding(const struct connection *connection)
{
    const struct traffic *traffic = connection->traffic;
    const struct urgent *urgent = connection->urgent;

    if (urgent && (urgent->outbox.chunks || !inbox_is_empty(&urgent->inbox) ||
                   urgent->inbox.received < urgent->final_end))
        return true;
    return traffic &&
           (traffic->outbox.chunks || traffic->request.prev || !inbox_is_empty(&traffic->inbox) ||
            traffic->inbox.received < traffic->granted || traffic->is_stalled);
}

static bool is_outstanding(const struct connection *connection)
{
    return awaits_ack(connection) || has_data_outstanding(connection);
}

/* Takes up to a quarter off a delay, by an amount that is fixed for one connection and one silence.
 * Peers that began together would otherwise overflow the same queue together at every attempt. */
static uint64_t spread(const struct connection *connection, uint64_t delay)
{
    const uint8_t *salt = connection->salt;
    uint8_t share = (uint8_t)(salt[0] + (salt[1] | 1) * connection->traffic->silences);

    return delay - delay / 4 * share / UINT8_MAX;
}

static inline uint64_t probe_at(const struct connection *connection)
{
    const struct traffic *traffic = connection->traffic;

    if (!traffic || traffic->probe_from == 0)
        return NEVER;

    uint64_t delay = earlier(rtt_probe_delay(&connection->rtt),
                             connection->rtt.smoothed_ns + PROBE_INTERVAL_MAX);
    if (traffic->silences == 0)
        return traffic->probe_from + delay;

    uint64_t longest =
        earlier(connection_timeout(connection) / PROBES_A_TIMEOUT, PROBE_INTERVAL_MAX);
    uint64_t backoff = MIN(delay << MIN(traffic->silences, 10), longest);
    return traffic->probe_from + MAX(delay, spread(connection, backoff));
}

static uint64_t keepalive_at(const struct connection *connection)
{
    if (connection->answered_at == 0 || connection->watch_ms == CONNECTION_SUSPENDED ||
        awaits_ack(connection))
        return NEVER;
    return connection->answered_at + connection_timeout(connection) / KEEPALIVES_A_TIMEOUT;
}

static uint64_t timeout_at(const struct connection *connection)
{
    if (connection->answered_at == 0 || connection->watch_ms == CONNECTION_SUSPENDED)
        return NEVER;
    return connection->answered_at + connection_timeout(connection);
}

static uint64_t stall_at(const struct connection *connection)
{
    uint64_t from = connection->traffic->awaited_from;

    return from ? from + STALL_AFTER + STALL_ROUND_TRIPS * (uint64_t)connection->rtt.smoothed_ns
                : NEVER;
}

static uint64_t rest_at(const struct connection *connection)
{
    const struct traffic *traffic = connection->traffic;

    if (!traffic || traffic->ack_at != NEVER || is_outstanding(connection))
        return NEVER;
    return traffic->active_at + REST_AFTER;
}

/* Starts or stops a wait, and returns whether it runs. */
static inline bool time_wait(uint64_t *from, bool is_waiting, uint64_t now)
{
    if (!is_waiting)
        *from = 0;
    else if (*from == 0)
        *from = now;
    return is_waiting;
}

uint64_t connection_schedule(struct connection *connection, uint64_t now)
{
    struct traffic *traffic = connection->traffic;
    bool awaits = awaits_ack(connection);
    bool is_busy = awaits || has_data_outstanding(connection);
    uint64_t deadline = NEVER;

    if (time_wait(&connection->answered_at, is_busy || connection->watch_ms > 0, now))
        deadline = awaits ? timeout_at(connection) : keepalive_at(connection);
    if (!traffic)
        return deadline;

    if (time_wait(&traffic->probe_from, awaits, now))
        deadline = earlier(deadline, earlier(probe_at(connection), traffic->flight.loss_at));
    if (time_wait(&traffic->awaited_from,
                  traffic->inbox.received < traffic->granted && !traffic->is_stalled, now))
        deadline = earlier(deadline, stall_at(connection));
    if (congestion_is_paused(&traffic->flight.congestion) && traffic->outbox.chunks)
        deadline = earlier(deadline, congestion_resume_at(&traffic->flight.congestion));

    /* An acknowledgement that is due now waits for the link, not for a timer. */
    if (traffic->ack_at == NEVER)
        return is_busy ? deadline : earlier(deadline, traffic->active_at + REST_AFTER);
    return traffic->ack_at == 0 ? deadline : earlier(deadline, traffic->ack_at);
}

/* Whether silence will end the connection. A peer that nobody waits for may be busy for as long as
 * it likes: only our own frames miss it. */
static bool is_awaited(const struct connection *connection)
{
    return connection->watch_ms > 0 || !connection->remote_serial ||
           has_data_outstanding(connection);
}

/* When the wait for a probe's answer starts to count: now, unless many others have just probed.
 * Peers that are awaited have a line of their own, and their turn never comes too late. */
static uint64_t take_probe_turn(struct connection *connection, uint64_t now)
{
    bool matters = is_awaited(connection);
    uint64_t *next = &connection->protocol->next_probe_at[matters];
    uint64_t latest = now + connection_timeout(connection) / (matters ? PROBES_A_TIMEOUT_MIN : 1);
    uint64_t turn = MAX(*next, now);

    if (matters && connection->traffic->silences == 0)
        return now;
    if (turn > latest)
        return latest;
    *next = turn + PROBE_SPACING;
    return turn;
}

static void probe(struct connection *connection, uint64_t now)
{
    struct traffic *traffic = connection->traffic;

    connection->protocol->counters.probe_timeouts++;
    traffic->probe_from = take_probe_turn(connection, now);
    traffic->silences++;
    traffic->due |= DUE_PING;

    /* The peer may be silent because it does not know where we are. */
    if (!connection->confirmed || traffic->silences > 1)
        traffic->due |= DUE_ROUTES;

    bool long_silence =
        traffic->silences >= GIVE_UP_SILENCES && now - connection->answered_at >= GIVE_UP_AFTER;

    /* Where few packets get through, a lone one is better sent again than asked about. Every other
     * probe stays bare, in case it is the packet's size that stops it. */
    uint32_t period = traffic->flight.with_data == 1 ? 2 : GIVE_UP_AGAIN_SILENCES;
    if (long_silence && (!traffic->given_up || traffic->silences % period == 0)) {
        traffic->given_up = true;
        flight_lose_all(&traffic->flight);
        congestion_collapse(&traffic->flight.congestion);
    }
}

/* If this process was stopped, or did not call, the silence is not the peer's fault. */
static void excuse_own_absence(struct connection *connection, uint64_t now)
{
    uint64_t timeout = connection_timeout(connection);
    uint64_t expected = earlier(probe_at(connection), keepalive_at(connection));

    if (timeout_at(connection) == NEVER || now < expected || now - expected < timeout / 4)
        return;
    if (connection->traffic && connection->traffic->silences >= SILENCES_BEYOND_DOUBT)
        return;
    if (now - connection->answered_at > timeout / 2)
        connection->answered_at = now - timeout / 2;
}

static enum connection_end time_out(struct connection *connection)
{
    if (is_awaited(connection))
        return CONNECTION_TIMED_OUT;
    connection_rest(connection);
    connection->owes_frames = true;
    return CONNECTION_GOES_ON;
}

enum connection_end connection_expire(struct connection *connection, uint64_t now)
{
    struct traffic *traffic = connection->traffic;

    connection_schedule(connection, now);
    excuse_own_absence(connection, now);
    if (now >= timeout_at(connection))
        return time_out(connection);
    if (now >= keepalive_at(connection))
        return connection_make_due(connection, DUE_PING) ? CONNECTION_GOES_ON
                                                         : CONNECTION_NO_MEMORY;
    if (!traffic)
        return CONNECTION_GOES_ON;

    if (traffic->flight.congestion.is_congested)
        congestion_pace(&traffic->flight.congestion, 0, now);
    if (now >= stall_at(connection))
        connection_stall(connection);
    if (now >= traffic->ack_at)
        traffic->ack_at = 0;
    if (now >= traffic->flight.loss_at)
        flight_detect_losses(&traffic->flight, &connection->rtt, connection->next_number, now);
    else if (now >= probe_at(connection))
        probe(connection, now);

    if (now >= rest_at(connection))
        connection_rest(connection);
    return CONNECTION_GOES_ON;
}
