/* What a connection does with the frames of an authentic packet. */
#include "oob/proto/connection.h"

/* One packet's effect, gathered frame by frame. */
struct arrival {
    size_t size;
    const void *source;
    uint64_t now;
    bool elicits;  /* it must be acknowledged */
    bool at_once;  /* and without delay */
    bool declined; /* treat it as lost */
};

static enum connection_end take_ack(struct connection *connection, const struct wire_ack *ack,
                                    uint64_t now)
{
    struct traffic *traffic = connection->traffic;

    if (ack->largest >= connection->next_number || ack->received > traffic->next_offset)
        return CONNECTION_BROKEN;

    /* Only an answer shows that the route works both ways. */
    if (ack->largest > traffic->largest_acknowledged) {
        traffic->largest_acknowledged = ack->largest;
        connection->answered_at = 0;
        traffic->probe_from = 0;
        traffic->silences = 0;
        traffic->given_up = false;
    }
    connection->send_limit = MAX(connection->send_limit, ack->limit);

    flight_acknowledge(&traffic->flight, ack, &connection->rtt, now);
    flight_detect_losses(&traffic->flight, &connection->rtt, connection->next_number, now);
    connection_retire(connection);
    return CONNECTION_GOES_ON;
}

enum connection_end connection_take_data(struct connection *connection, struct inbox *inbox,
                                         const struct wire_frame *frame, uint64_t announced,
                                         uint64_t limit, bool *declined)
{
    if (frame->offset > announced || frame->size > announced - frame->offset)
        return CONNECTION_BROKEN;

    switch (inbox_add(inbox, frame, limit, &connection->protocol->reader, connection)) {
    case INBOX_TOO_LARGE:
        return CONNECTION_TOO_LARGE;
    case INBOX_NO_MEMORY:
        return CONNECTION_NO_MEMORY;
    case INBOX_DECLINED:
        *declined = true;
        break;
    case INBOX_TAKEN:
        break;
    }
    return CONNECTION_GOES_ON;
}

static enum connection_end take_stream(struct connection *connection,
                                       const struct wire_frame *stream, struct arrival *arrival)
{
    struct traffic *traffic = connection->traffic;
    struct inbox *inbox = &traffic->inbox;
    struct budget *budget = &connection->protocol->budget;

    /* Only what may be a request, whole and in order, is likely to get a reply to ride on. */
    arrival->elicits = true;
    arrival->at_once |= stream->offset != inbox->received || !inbox_is_empty(inbox);
    traffic->awaited_from = 0;

    enum connection_end end = connection_take_data(connection, inbox, stream, traffic->announced,
                                                   connection->credit.limit, &arrival->declined);
    if (budget_tracks(budget, &traffic->request)) {
        budget_settle(budget, &traffic->request, inbox->message_start);
        connection_admit(connection->protocol);
    }
    return end;
}

/* A peer that has any features names them ahead of its addresses. */
static void settle_features(struct connection *connection)
{
    connection->knows_features = true;
    if (connection->urgent && !urgent_is_possible(connection))
        urgent_demote(connection);
}

static enum connection_end take_close(uint8_t reason)
{
    switch (reason) {
    case WIRE_CLOSE_TIMED_OUT:
        return CONNECTION_TIMED_OUT_THERE;
    case WIRE_CLOSE_PROTOCOL:
        return CONNECTION_BROKEN_THERE;
    case WIRE_CLOSE_TOO_LARGE:
        return CONNECTION_TOO_LARGE_THERE;
    case WIRE_CLOSE_NO_MEMORY:
        return CONNECTION_NO_MEMORY_THERE;
    default:
        return CONNECTION_CLOSED_THERE;
    }
}

static enum connection_end take_frame(struct connection *connection, const struct wire_frame *frame,
                                      struct arrival *arrival)
{
    switch (frame->type) {
    case WIRE_STREAM:
        return take_stream(connection, frame, arrival);
    case WIRE_ACK:
        return take_ack(connection, &frame->ack, arrival->now);
    case WIRE_PING:
        arrival->elicits = arrival->at_once = true;
        break;
    case WIRE_WANT:
        arrival->elicits = true;
        return connection_take_want(connection, frame->want.need, frame->want.wish,
                                    frame->want.flags & WIRE_WANT_FINAL);
    case WIRE_CREDIT:
        arrival->elicits = true;
        connection->send_limit = MAX(connection->send_limit, frame->limit);
        break;
    case WIRE_FEATURES:
        arrival->elicits = true;
        connection->features |= frame->features;
        break;
    case WIRE_URGENT:
        arrival->elicits = true;
        return urgent_take_data(connection, frame, &arrival->declined);
    case WIRE_URGENT_ACK:
        arrival->elicits = true;
        return urgent_take_ack(connection, frame, &arrival->declined);
    case WIRE_ROUTES:
        arrival->elicits = true;
        settle_features(connection);
        __attribute__((fallthrough));
    case WIRE_PROBE:
    case WIRE_PROBE_ANSWER:
        arrival->declined |= !connection->protocol->hooks->routing(connection, frame, arrival->size,
                                                                   arrival->source);
        break;
    case WIRE_CLOSE:
        return take_close(frame->reason);
    default:
        break;
    }
    return CONNECTION_GOES_ON;
}

static void note_arrival(struct connection *connection, uint64_t number,
                         const struct arrival *arrival)
{
    struct traffic *traffic = connection->traffic;

    if (number > connection->window.largest)
        traffic->largest_at = arrival->now;
    window_add(&connection->window, number);
    if (!arrival->elicits)
        return;

    if (++traffic->unacknowledged >= 2 || arrival->at_once)
        traffic->ack_at = 0;
    else
        traffic->ack_at = earlier(traffic->ack_at, arrival->now + rtt_ack_delay(&connection->rtt));
}

enum connection_end connection_receive(struct connection *connection, const struct incoming *packet,
                                       const void *source, uint64_t now, bool *elicits)
{
    const struct wire_header *header = &packet->header;
    struct arrival arrival = {.size = packet->size, .source = source, .now = now};
    const uint8_t *end = packet->bytes + packet->size;

    *elicits = false;
    if (!window_is_fresh(&connection->window, header->number)) {
        connection->protocol->counters.duplicate_packets++;
        return CONNECTION_GOES_ON;
    }
    if (!connection->traffic && !connection_wake(connection))
        return CONNECTION_GOES_ON;
    connection->traffic->active_at = now;
    connection->confirmed |= wire_is_short(header->kind) || header->echo == connection->serial;
    if (connection->traffic->is_stalled)
        connection_resume(connection);
    if (header->kind != WIRE_SHORT_AES)
        connection_count_slow_packet(connection, packet->size);

    for (const uint8_t *place = packet->bytes + wire_header_size(header->kind); place < end;) {
        struct wire_frame frame;

        if (!wire_read_frame(&place, end, &frame))
            return CONNECTION_BROKEN;
        if (packet->stream_data)
            frame.bytes = packet->stream_data;
        enum connection_end result = take_frame(connection, &frame, &arrival);
        if (result != CONNECTION_GOES_ON)
            return result;
    }

    if (!arrival.declined) {
        note_arrival(connection, header->number, &arrival);
        *elicits = arrival.elicits;
    }
    return CONNECTION_GOES_ON;
}
