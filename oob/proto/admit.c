/* A connection's dealings with the receive budget: when its peer gets credit, and loses it. */
#include "oob/proto/connection.h"

static void announce_credit(struct traffic *traffic)
{
    traffic->due |= DUE_CREDIT;
    traffic->connection->protocol->hooks->woken(traffic->connection);
}

void connection_admit(struct protocol *protocol)
{
    struct credit_request *request;

    while ((request = budget_admit(&protocol->budget))) {
        struct traffic *traffic =
            (struct traffic *)((char *)request - offsetof(struct traffic, request));

        traffic->granted = MIN(request->credit->limit, request->wish);
        traffic->awaited_from = 0;
        announce_credit(traffic);
    }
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
                                         uint64_t wish)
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
    if (need <= limit) {
        connection->traffic->due |= DUE_CREDIT;
    } else {
        budget_request(&protocol->budget, request);
        connection_admit(protocol);
    }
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
        budget_request(&connection->protocol->budget, &traffic->request);
        connection_admit(connection->protocol);
    } else {
        traffic->granted = MAX(traffic->granted, traffic->request.need);
        traffic->due |= DUE_CREDIT;
    }
}
