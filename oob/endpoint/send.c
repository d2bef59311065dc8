/* oob_send() and oob_sendv(): whether a message is taken, and when it leaves. */
#include <stdlib.h>

#include "oob/endpoint/loans.h"
#include "oob/endpoint/progress.h"
#include "oob/endpoint/scheduler.h"

/* What a burst of sends gathers before it leaves without waiting for oob_process(), in bytes. */
#define HOLD_MAX ((size_t)64 * 1024)

/* Below this, copying a message costs less than sending it apart, even from a region. */
#define REGION_WORTH ((size_t)1024)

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

static bool is_direct(const oob_endpoint *endpoint, const struct outgoing *message)
{
    size_t least = OUTBOX_SHARED_MAX;

    if (message->owner)
        least = MIN(endpoint->loans.regions ? REGION_WORTH : least,
                    endpoint->settings.link.zero_copy_threshold);
    return !message->encrypt && message->size >= least;
}

static int check_budget(oob_endpoint *endpoint, struct peer *peer)
{
    if (endpoint->protocol.queued <= endpoint->settings.send_budget ||
        connection_is_within_share(&peer->connection, endpoint->settings.send_budget))
        return OOB_OK;

    if (!endpoint->events.writable)
        endpoint->events.writable = event_new(OOB_EVENT_WRITABLE, OOB_PEER_NONE);
    peer->wants_room = true;
    return endpoint->events.writable ? OOB_AGAIN : OOB_NO_MEMORY;
}

/* Finds the peer and completes the message, if it can be taken now. */
static inline int admit(oob_endpoint *endpoint, oob_peer handle, unsigned flags,
                        struct outgoing *message, struct peer **peer)
{
    int status = flags & ~OOB_ENCRYPT ? OOB_INVALID : measure(endpoint, message);

    if (status != OOB_OK)
        return status;
    message->encrypt = flags & OOB_ENCRYPT;

    *peer = peers_find(&endpoint->peers, handle);
    if (!*peer || endpoint->shutdown.has_begun)
        return peers_missing_status(&endpoint->peers, handle);
    return check_budget(endpoint, *peer);
}

static void send_now(oob_endpoint *endpoint, struct peer *peer)
{
    progress_enter(endpoint);
    peer_touch(peer);
    scheduler_run(endpoint);
    endpoint->cork.is_on = true;
    progress_leave(endpoint);
}

static inline int queue(oob_endpoint *endpoint, struct peer *peer, struct outgoing *message)
{
    message->direct = is_direct(endpoint, message);
    if (!connection_send(&peer->connection, message))
        return OOB_NO_MEMORY;

    endpoint->cork.bytes += WIRE_MESSAGE_HEAD_SIZE + message->size;
    if (!endpoint->cork.is_on || endpoint->cork.bytes >= HOLD_MAX)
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
