/* The calls that send: whether a message is taken, and when it leaves. */
#include <stdlib.h>
#include <string.h>

#include "oob/endpoint/ending.h"
#include "oob/endpoint/loans.h"
#include "oob/endpoint/progress.h"
#include "oob/endpoint/scheduler.h"

_Static_assert(OOB_URGENT_MAX == WIRE_URGENT_MAX, "the API states the protocol's limit");

/* What a burst of sends gathers before it leaves without waiting for oob_process(), in bytes. */
#define HOLD_MAX ((size_t)64 * 1024)

/* Below this, copying a message costs less than sending it apart, even from a region. */
#define REGION_WORTH ((size_t)1024)

/* Below this, a copy for each peer is smaller than what sharing one takes. */
#define SHARING_WORTH ((size_t)512)

static int measure(const oob_endpoint *endpoint, struct outgoing *message)
{
    if (message->count > OOB_PIECES_MAX)
        return OOB_TOO_LARGE;
    if (message->count > 0 && !message->pieces)
        return OOB_INVALID;

    for (size_t i = 0; i < message->count; i++) {
        const struct iovec *piece = &message->pieces[i];

        if (piece->iov_len > endpoint->settings.max_message - message->size)
            return OOB_TOO_LARGE;
        if (piece->iov_len > 0 && !piece->iov_base)
            return OOB_INVALID;
        message->size += piece->iov_len;
    }
    return OOB_OK;
}

static bool is_direct(const oob_endpoint *endpoint, const struct outgoing *message, unsigned flags)
{
    size_t least = MIN(endpoint->loans.regions ? REGION_WORTH : OUTBOX_SHARED_MAX,
                       endpoint->settings.link.zero_copy_threshold);

    return endpoint->settings.zero_copy && !(flags & (OOB_ENCRYPT | OOB_URGENT)) &&
           message->size >= least;
}

static int refuse(oob_endpoint *endpoint, struct peer *peer, enum peer_want want)
{
    if (!endpoint->events.writable)
        endpoint->events.writable = event_new(OOB_EVENT_WRITABLE, OOB_PEER_NONE);
    peer->wants_room |= want;
    return endpoint->events.writable ? OOB_AGAIN : OOB_NO_MEMORY;
}

static bool is_urgent(const struct peer *peer, const struct outgoing *message)
{
    return message->urgent && urgent_is_possible(&peer->connection);
}

static int check_budget(oob_endpoint *endpoint, struct peer *peer, const struct outgoing *message)
{
    if (is_urgent(peer, message))
        return urgent_has_room(&peer->connection, URGENT_BUDGET)
                   ? OOB_OK
                   : refuse(endpoint, peer, WANTS_URGENT_ROOM);
    if (endpoint->protocol.queued <= endpoint->settings.send_budget ||
        connection_is_within_share(&peer->connection, endpoint->settings.send_budget))
        return OOB_OK;
    return refuse(endpoint, peer, WANTS_ROOM);
}

/* Finds the peer and completes the message, if it can be taken now. */
static inline int admit(oob_endpoint *endpoint, oob_peer handle, unsigned flags,
                        struct outgoing *message, struct peer **peer)
{
    int status = flags & ~(OOB_ENCRYPT | OOB_URGENT) ? OOB_INVALID : measure(endpoint, message);

    if (status != OOB_OK)
        return status;
    message->urgent = flags & OOB_URGENT;
    if (message->urgent && message->size > OOB_URGENT_MAX)
        return OOB_TOO_LARGE;

    *peer = peers_find(&endpoint->peers, handle);
    if (!*peer || endpoint->shutdown.has_begun)
        return peers_missing_status(&endpoint->peers, handle);
    return check_budget(endpoint, *peer, message);
}

/* False without memory. */
static inline bool add_to_stream(struct peer *peer, const struct outgoing *message)
{
    return is_urgent(peer, message) ? urgent_send(&peer->connection, message)
                                    : connection_send(&peer->connection, message);
}

static inline bool may_wait(const oob_endpoint *endpoint, const struct outgoing *message)
{
    return endpoint->cork.is_on && endpoint->cork.bytes < HOLD_MAX && !message->urgent;
}

static void send_now(oob_endpoint *endpoint, struct peer *peer)
{
    progress_enter(endpoint);
    scheduler_run_with(endpoint, peer);
    endpoint->cork.is_on = true;
    progress_leave(endpoint);
}

static inline int queue(oob_endpoint *endpoint, struct peer *peer, struct outgoing *message)
{
    if (!add_to_stream(peer, message))
        return OOB_NO_MEMORY;

    endpoint->cork.bytes += WIRE_MESSAGE_HEAD_SIZE + message->size;
    if (!may_wait(endpoint, message))
        send_now(endpoint, peer);
    else if (peer->list != PEER_READY)
        peer_touch(peer);
    return OOB_OK;
}

int oob_send(oob_endpoint *endpoint, oob_peer peer, uint32_t tag, const void *data, size_t size,
             unsigned flags)
{
    struct iovec piece = {(void *)data, size};
    struct outgoing message = {.tag = tag, .pieces = &piece, .count = 1};
    struct peer *found;

    if (!lock_take(endpoint->lock))
        return OOB_CLOSED;
    int status = admit(endpoint, peer, flags, &message, &found);
    if (status == OOB_OK)
        status = queue(endpoint, found, &message);
    lock_release(endpoint->lock);
    return status;
}

static int lend(oob_endpoint *endpoint, oob_peer peer, uint32_t tag, const struct iovec *pieces,
                size_t count, unsigned flags, void *context)
{
    struct outgoing message = {.tag = tag, .pieces = pieces, .count = count};
    struct peer *found;
    int status = admit(endpoint, peer, flags, &message, &found);

    if (status != OOB_OK)
        return status;

    struct lent_send *lent = malloc(sizeof *lent);
    if (!lent)
        return OOB_NO_MEMORY;
    *lent = (struct lent_send){.sent = {.type = OOB_EVENT_SENT,
                                        .peer = peer,
                                        .tag = tag,
                                        .size = message.size,
                                        .context = context}};
    message.owner = lent;
    message.direct = is_direct(endpoint, &message, flags);
    status = queue(endpoint, found, &message);
    if (status != OOB_OK)
        free(lent);
    return status;
}

int oob_sendv(oob_endpoint *endpoint, oob_peer peer, uint32_t tag, const struct iovec *pieces,
              size_t count, unsigned flags, void *context)
{
    if (!lock_take(endpoint->lock))
        return OOB_CLOSED;
    int status = lend(endpoint, peer, tag, pieces, count, flags, context);
    lock_release(endpoint->lock);
    return status;
}

/* Whether every peer can take the message now. Those that have ended are passed over. */
static int admit_all(oob_endpoint *endpoint, const oob_peer *peers, size_t count, unsigned flags,
                     const struct outgoing *message, struct outgoing *admitted)
{
    int result = count > 0 ? OOB_CLOSED : OOB_OK;

    if (count > 0 && !peers)
        return OOB_INVALID;
    for (size_t i = 0; i < count; i++) {
        struct outgoing trial = *message;
        struct peer *peer;
        int status = admit(endpoint, peers[i], flags, &trial, &peer);

        if (status == OOB_CLOSED)
            continue;
        if (status != OOB_OK)
            return status;
        *admitted = trial;
        result = OOB_OK;
    }
    return result;
}

/* False without memory. */
static bool queue_shared(struct peer *peer, struct outgoing message, struct shared_copy *shared)
{
    struct lent_send *lent = shared ? calloc(1, sizeof *lent) : NULL;

    message.owner = lent;
    if ((shared && !lent) || !add_to_stream(peer, &message)) {
        free(lent);
        return false;
    }
    if (shared) {
        lent->shared = shared;
        shared->references++;
    }
    peer_touch(peer);
    return true;
}

static int queue_for_all(oob_endpoint *endpoint, const oob_peer *peers, size_t count,
                         struct outgoing message)
{
    struct shared_copy *shared = NULL;
    struct iovec piece;

    if (message.size >= SHARING_WORTH) {
        shared = malloc(sizeof *shared + message.size);
        if (!shared)
            return OOB_NO_MEMORY;
        shared->references = 1;
        piece = (struct iovec){memcpy(shared->bytes, message.pieces->iov_base, message.size),
                               message.size};
        message.pieces = &piece;
    }

    progress_enter(endpoint);
    for (size_t i = 0; i < count; i++) {
        struct peer *peer = peers_find(&endpoint->peers, peers[i]);

        /* Others may have the message by now, and a stream must not go on with a hole in it. */
        if (peer && !queue_shared(peer, message, shared))
            ending_run(peer, CONNECTION_NO_MEMORY);
    }
    shared_copy_release(shared);
    endpoint->cork.bytes += count * message.size;
    if (!may_wait(endpoint, &message))
        scheduler_run(endpoint);
    endpoint->cork.is_on = true;
    progress_leave(endpoint);
    return OOB_OK;
}

int oob_send_many(oob_endpoint *endpoint, const oob_peer *peers, size_t count, uint32_t tag,
                  const void *data, size_t size, unsigned flags)
{
    const struct iovec piece = {(void *)data, size};
    const struct outgoing message = {.tag = tag, .pieces = &piece, .count = 1};
    struct outgoing admitted = message;

    if (!lock_take(endpoint->lock))
        return OOB_CLOSED;
    int status = admit_all(endpoint, peers, count, flags, &message, &admitted);
    if (status == OOB_OK)
        status = queue_for_all(endpoint, peers, count, admitted);
    lock_release(endpoint->lock);
    return status;
}
