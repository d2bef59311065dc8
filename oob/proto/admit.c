/* A connection's dealings with the receive budget: when its peer gets credit, and loses it. */
#include "oob/proto/connection.h"

static void announce_credit(struct traffic *traffic)
{
    traffic->due |= DUE_CREDIT;
    traffic->connection->protocol->hooks->woken(traffic->connection);
}

static void note_grant(struct traffic *traffic)
{
    traffic->granted = MIN(traffic->request.credit->limit, traffic->request.wish);
    traffic->awaited_from = 0;
    announce_credit(traffic);
}

void connection_admit(struct protocol *protocol)
{
    struct credit_request *request;

    while ((request = budget_admit(&protocol->budget)))
        note_grant((struct traffic *)((char *)request - offsetof(struct traffic, request)));
}

/* Two programs that are shutting down free no messages, so each would wait for the other's budget
 * for ever. What such a sender has left is bounded by its own budget. */
static void ask(struct connection *connection)
{
    struct protocol *protocol = connection->protocol;
    struct traffic *traffic = connection->traffic;

    if (protocol->is_finishing && traffic->request.is_final) {
        budget_grant(&protocol->budget, &traffic->request);
        note_grant(traffic);
    } else {
        budget_request(&protocol->budget, &traffic->request);
        connection_admit(protocol);
    }
}

void connection_finish(struct connection *connection)
{
    if (connection->urgent)
        urgent_finish(connection);

    struct traffic *traffic = connection->traffic;
    if (!traffic)
        return;
    if (traffic->request.prev)
        ask(connection);
    if (traffic->asked > connection->send_limit)
        traffic->due |= DUE_WANT;

    /* A ping is answered at once, where data alone would wait for a reply to ride on. */
    if (connection_has_unacknowledged(connection))
        traffic->due |= DUE_PING;
}

bool connection_awaits_final(const struct connection *connection)
{
    const struct traffic *traffic = connection->traffic;
    const struct urgent *urgent = connection->urgent;

    if (urgent && urgent->inbox.received < urgent->final_end)
        return true;
    return traffic && traffic->request.is_final && traffic->inbox.received < traffic->request.wish;
}

void connection_release(struct protocol *protocol, struct connection *connection, size_t size)
{
    struct traffic *traffic = connection ? connection->traffic : NULL;

    budget_release(&protocol->budget, connection ? &connection->credit : NULL,
                   WIRE_MESSAGE_HEAD_SIZE + size);
    if (traffic && budget_tracks(&protocol->budget, &traffic->request))
        budget_settle(&protocol->budget, &traffic->request, traffic->inbox.message_start);

    /* A sender that runs out before it hears of a smaller step will ask. */
    if (traffic && traffic->request.prev && traffic->request.need <= connection->credit.limit) {
        budget_cancel(&protocol->budget, &traffic->request);
        traffic->granted = MAX(traffic->granted, traffic->request.need);
        announce_credit(traffic);
    } else if (traffic &&
               connection_offer(connection) - traffic->announced >= WIRE_FREE_WINDOW / 2) {
        announce_credit(traffic);
    }
    if (protocol->budget.queue)
        connection_admit(protocol);
}

static uint64_t largest_need(const struct protocol *protocol)
{
    return MAX(protocol->reader.message_max + WIRE_MESSAGE_HEAD_SIZE, OUTBOX_SHARED_MAX);
}

enum connection_end connection_take_want(struct connection *connection, uint64_t need,
                                         uint64_t wish, bool is_final)
{
    struct protocol *protocol = connection->protocol;
    struct credit_request *request = &connection->traffic->request;
    uint64_t limit = connection->credit.limit;

    if (wish < need)
        return CONNECTION_BROKEN;
    if (need > limit && need - limit > largest_need(protocol))
        return CONNECTION_TOO_LARGE;

    /* Even a need that is met is noted: a stall may undo that, and the peer asks only once. */
    request->need = MAX(request->need, need);
    request->wish = MAX(request->wish, wish);
    request->is_final |= is_final;
    if (need <= limit)
        connection->traffic->due |= DUE_CREDIT;
    else
        ask(connection);
    return CONNECTION_GOES_ON;
}

void connection_stall(struct connection *connection)
{
    struct protocol *protocol = connection->protocol;
    struct traffic *traffic = connection->traffic;

    traffic->awaited_from = 0;
    traffic->is_stalled = budget_set_aside(&protocol->budget, &traffic->request, traffic->announced,
                                           traffic->inbox.message_start,
                                           MAX(largest_need(protocol), protocol->budget.size));
    if (!traffic->is_stalled)
        return;
    traffic->granted = MIN(traffic->granted, connection->credit.limit);
    inbox_trim(&traffic->inbox, connection->credit.limit, &protocol->reader);
    connection_admit(protocol);
}

void connection_resume(struct connection *connection)
{
    struct traffic *traffic = connection->traffic;

    traffic->is_stalled = false;
    if (traffic->request.need > connection->credit.limit) {
        ask(connection);
    } else {
        traffic->granted = MAX(traffic->granted, traffic->request.need);
        traffic->due |= DUE_CREDIT;
    }
}
