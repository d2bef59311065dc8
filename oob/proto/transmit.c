/* Builds a connection's packets: urgent data first, then control frames, then lost data, then new
 * data. */
#include "oob/proto/connection.h"

#include <string.h>

/* After this many silences, headers are long again, so that a peer that has dropped the
 * connection can read them and say so. */
#define SILENCES_BEFORE_LONG_HEADERS 2

/* What a ROUTES frame takes besides its addresses, and leaves for a stream frame's first bytes. */
#define ROUTES_MARGIN (WIRE_FRAME_HEAD_SIZE + 4 + WIRE_STREAM_HEAD_SIZE + 1)

/* Less data than this is quicker copied into its packet, and encrypted there with the frames. */
#define GATHER_MIN_BYTES 1024

/* The stream bytes that should go next. */
struct stretch {
    uint64_t offset, length;
    bool again;
    struct chunk *chunk; /* that holds the first; NULL if there are none */
};

static void start_header(struct connection *connection, struct wire_header *header)
{
    const struct traffic *traffic = connection->traffic;
    bool doubtful = traffic && traffic->silences >= SILENCES_BEFORE_LONG_HEADERS;

    header->encrypted = true;
    header->initiator = false;
    if (connection->confirmed && !doubtful) {
        bool has_aes =
            traffic && connection->protocol->aes && connection->features & WIRE_FEATURE_AES;

        header->kind = has_aes ? WIRE_SHORT_AES : WIRE_SHORT;
        header->slot = connection->remote_slot;
        return;
    }
    header->kind = WIRE_LONG;
    header->slot = connection->slot;
    header->initiator = connection->initiator;
    header->sender = connection->protocol->incarnation;
    header->receiver = connection->remote;
    header->serial = connection->serial;
    header->echo = connection->remote_serial;
    header->epoch = connection->epoch;
    memcpy(header->salt, connection->salt, WIRE_SALT_SIZE);
}

static inline uint8_t *write_ack(struct connection *connection, uint8_t *place, uint64_t now)
{
    struct traffic *traffic = connection->traffic;
    struct wire_ack ack = {
        .largest = connection->window.largest,
        .received = traffic ? traffic->inbox.received : connection->received,
        .limit = connection_offer(connection),
        /* Without a gap in the stream, its length speaks for the older packets. */
        .words = traffic && traffic->inbox.fragments ? WIRE_ACK_WORDS : 1,
    };

    memcpy(ack.seen, connection->window.seen, sizeof ack.seen);
    if (traffic) {
        ack.delay_us = (uint32_t)MIN((now - traffic->largest_at) / MICROSECOND, UINT32_MAX);
        traffic->unacknowledged = 0;
        traffic->ack_at = NEVER;
        traffic->announced = ack.limit;
    }
    return wire_write_ack(place, &ack);
}

/* It goes ahead of every ROUTES frame, which alone would say that we have none. */
static uint8_t *write_features(const struct connection *connection, uint8_t *place)
{
    uint8_t features = WIRE_FEATURE_URGENT | (connection->protocol->aes ? WIRE_FEATURE_AES : 0);

    return wire_write_frame(place,
                            &(struct wire_frame){.type = WIRE_FEATURES, .features = features});
}

/* Brings `due` up to date with losses and with the need for credit. */
static void gather_due(struct connection *connection)
{
    struct traffic *traffic = connection->traffic;
    uint64_t limit = connection->send_limit;

    if (traffic->flight.lost_frames) {
        traffic->due |= traffic->flight.lost_frames & ~DUE_PING;
        if (traffic->flight.lost_frames & DUE_URGENT)
            urgent_rewind(connection);
        traffic->flight.lost_frames = 0;
    }

    if (traffic->outbox.end <= limit) {
        traffic->due &= ~DUE_WANT;
    } else if (traffic->asked <= limit && limit - traffic->next_offset < CREDIT_AHEAD) {
        const struct chunk *cut = outbox_find(&traffic->outbox, OUTBOX_LIMIT, limit);

        traffic->asked = cut->start + cut->size;
        traffic->due |= DUE_WANT;
    }
}

/* Writes the acknowledgement and all due frames, which fit the smallest packet. */
static uint8_t *write_control(struct connection *connection, uint8_t *place, const uint8_t *end,
                              uint64_t now)
{
    struct traffic *traffic = connection->traffic;
    struct wire_frame frame;

    if (traffic->unacknowledged > 0)
        place = write_ack(connection, place, now);
    if (!traffic->due)
        return place;

    if (traffic->due & DUE_PING) {
        frame.type = WIRE_PING;
        place = wire_write_frame(place, &frame);
    }
    if (traffic->due & DUE_WANT) {
        frame =
            (struct wire_frame){.type = WIRE_WANT,
                                .want = {traffic->asked, traffic->outbox.end,
                                         connection->protocol->is_finishing ? WIRE_WANT_FINAL : 0}};
        place = wire_write_frame(place, &frame);
    }
    if (traffic->due & DUE_CREDIT) {
        traffic->announced = connection_offer(connection);
        frame = (struct wire_frame){.type = WIRE_CREDIT, .limit = traffic->announced};
        place = wire_write_frame(place, &frame);
    }
    if (traffic->due & (DUE_FEATURES | DUE_ROUTES))
        place = write_features(connection, place);
    if (traffic->due & DUE_ROUTES) {
        connection->protocol->hooks->describe_routes(connection->protocol, &frame,
                                                     (size_t)(end - place) - ROUTES_MARGIN);
        place = wire_write_frame(place, &frame);
    }
    traffic->due = 0;
    return place;
}

/* How many more packets with data congestion control allows. */
static size_t window_room(const struct flight *flight)
{
    return congestion_room(&flight->congestion, flight->with_data);
}

static inline bool may_send_data(const struct connection *connection)
{
    return connection_has_sendable(connection) && window_room(&connection->traffic->flight) > 0;
}

static inline struct stretch next_stretch(struct connection *connection)
{
    struct traffic *traffic = connection->traffic;
    const struct ranges *lost = &traffic->flight.lost;
    struct stretch next = {.offset = traffic->next_offset, .again = lost->count > 0};

    if (!may_send_data(connection))
        return next;
    if (next.again)
        next.offset = lost->items[0].start;
    next.length =
        (next.again ? lost->items[0].end : MIN(traffic->outbox.end, connection->send_limit)) -
        next.offset;
    next.chunk =
        outbox_find(&traffic->outbox, next.again ? OUTBOX_RESEND : OUTBOX_FRESH, next.offset);
    return next;
}

/* Records a packet that must be acknowledged, and moves past its data. */
static void commit(struct connection *connection, const struct sent_packet *packet, bool again)
{
    struct traffic *traffic = connection->traffic;

    flight_add(&traffic->flight, packet);
    if (packet->length > 0 && again) {
        ranges_remove_below(&traffic->flight.lost, packet->offset + packet->length);
        connection->protocol->counters.retransmits++;
    } else {
        traffic->next_offset += packet->length;
    }

    traffic->active_at = packet->sent_at;
    if (traffic->opened_at == 0)
        traffic->opened_at = packet->sent_at;

    /* Only data, which the window bounds, may put the probe off. */
    if (traffic->silences == 0 && packet->length > 0)
        traffic->probe_from = packet->sent_at;
}

/* Builds one whole packet, with as much of `next` as fits, and returns its size. */
static size_t build_packet(struct connection *connection, uint8_t *packet, size_t mtu,
                           const struct stretch *next, uint64_t now)
{
    struct sent_packet sent = {.number = connection->next_number++,
                               .sent_at = now,
                               .offset = next->offset,
                               .frames = connection->traffic->due};
    struct wire_header header;

    start_header(connection, &header);
    header.number = sent.number;
    uint8_t *place =
        write_control(connection, packet + wire_header_size(header.kind), packet + mtu, now);

    struct seal_cursor cursor;
    size_t gathered = 0;
    if (next->chunk && !next->chunk->direct) {
        place = wire_write_stream_head(place, next->offset);
        size_t length = MIN(next->length, (size_t)(packet + mtu - place));

        if (length >= GATHER_MIN_BYTES &&
            next->offset + length <= next->chunk->start + next->chunk->size) {
            cursor = chunk_seek(next->chunk, next->offset);
            gathered = length;
        } else {
            length = chunk_copy(next->chunk, next->offset, place, length);
            place += length;
        }
        sent.length = (uint16_t)length;
    }

    sent.size = (uint16_t)((size_t)(place - packet) + gathered);
    connection_seal(connection, &header, packet, (size_t)(place - packet), &cursor, gathered);
    if (sent.length > 0 || sent.frames)
        commit(connection, &sent, next->again);
    return sent.size;
}

static void describe_whole(struct burst *burst, uint8_t *packets, size_t size, size_t count)
{
    *burst = (struct burst){.count = count,
                            .pieces = &burst->whole,
                            .piece_count = 1,
                            .length = size,
                            .whole = {packets, size}};
}

static void build_copied(struct connection *connection, struct stretch next, size_t mtu,
                         size_t room, uint64_t now, struct burst *burst)
{
    uint8_t *packets = connection->protocol->scratch;
    size_t size = 0;
    size_t count = 0;

    /* Only the last packet of a burst may be short. */
    do {
        size += build_packet(connection, packets + size, mtu, &next, now);
        next = next_stretch(connection);
    } while (++count < room && size == count * mtu && next.chunk && !next.chunk->direct);
    describe_whole(burst, packets, size, count);
}

__attribute__((noinline)) static void build_urgent(struct connection *connection, size_t mtu,
                                                   uint64_t now, struct burst *burst)
{
    struct traffic *traffic = connection->traffic;
    uint8_t *packet = connection->protocol->scratch;
    struct sent_packet sent = {.number = connection->next_number++,
                               .sent_at = now,
                               .frames = traffic->due & (DUE_URGENT | DUE_URGENT_ACK)};
    struct wire_header header;

    start_header(connection, &header);
    header.number = sent.number;
    uint8_t *place = packet + wire_header_size(header.kind);
    if (traffic->unacknowledged > 0)
        place = write_ack(connection, place, now);
    if (sent.frames & DUE_URGENT_ACK)
        place = urgent_write_ack(connection, place);
    if (sent.frames & DUE_URGENT)
        place = urgent_write_data(connection, place, packet + mtu);
    traffic->due &= ~DUE_URGENT_ACK;

    sent.size = (uint16_t)(place - packet);
    connection_seal(connection, &header, packet, sent.size, NULL, 0);
    commit(connection, &sent, false);
    describe_whole(burst, packet, sent.size, 1);
}

/* Seals packets whose data stays where it lies. */
__attribute__((noinline)) static void build_direct(struct connection *connection,
                                                   const struct stretch *next, size_t mtu,
                                                   size_t room, uint64_t now, struct burst *burst)
{
    struct chunk *chunk = next->chunk;
    struct seal_cursor cursor = chunk_seek(chunk, next->offset);
    uint8_t *head = connection->protocol->scratch;
    struct wire_header header;

    start_header(connection, &header);
    header.encrypted = false;
    if (header.kind == WIRE_SHORT_AES && connection->protocol->prefers_poly1305)
        header.kind = WIRE_SHORT;
    size_t header_size = wire_header_size(header.kind);
    size_t head_size = header_size + WIRE_STREAM_HEAD_SIZE;
    size_t stride = mtu - head_size;
    size_t position = next->offset - chunk->start;
    size_t length = MIN(next->length, chunk->size - position);

    room = MIN(room, window_room(&connection->traffic->flight));
    *burst = (struct burst){
        .heads = head,
        .head_size = head_size,
        .pieces = cursor.piece,
        .piece_count = (size_t)(chunk->pieces + chunk->piece_count - cursor.piece),
        .offset = cursor.offset,
        .length = MIN(length, room * stride),
        .chunk = chunk,
        .position = position,
    };

    for (size_t done = 0; done < burst->length; done += stride, head += head_size) {
        struct sent_packet sent = {.number = connection->next_number++,
                                   .sent_at = now,
                                   .offset = next->offset + done,
                                   .length = (uint16_t)MIN(stride, burst->length - done)};

        sent.size = (uint16_t)(head_size + sent.length);
        header.number = sent.number;
        wire_write_stream_head(head + header_size, sent.offset);
        connection_seal(connection, &header, head, head_size, &cursor, sent.length);
        commit(connection, &sent, next->again);
        burst->count++;
    }
}

bool connection_can_transmit(struct connection *connection)
{
    struct traffic *traffic = connection->traffic;

    if (!traffic || !connection->remote)
        return false;
    gather_due(connection);
    return traffic->due || traffic->ack_at == 0 || may_send_data(connection);
}

bool connection_transmit(struct connection *connection, size_t mtu, size_t room, uint64_t now,
                         struct burst *burst)
{
    struct traffic *traffic = connection->traffic;
    struct stretch next = next_stretch(connection);

    if (next.length < WIRE_PACKET_MIN)
        room = MIN(room, 2);
    else
        room = MIN(MIN(room, next.length / mtu + 2),
                   MIN(PROTOCOL_BURST_PACKETS, PROTOCOL_BURST_BYTES / mtu));
    room = flight_reserve(&traffic->flight, room);
    if (room == 0) {
        if (traffic->ack_at != 0)
            return false;
        connection_transmit_frame(connection, NULL, 0, now, burst);
    } else if (traffic->due & (DUE_URGENT | DUE_URGENT_ACK)) {
        build_urgent(connection, mtu, now, burst);
    } else if (next.chunk && next.chunk->direct && !traffic->due && !traffic->unacknowledged) {
        build_direct(connection, &next, mtu, room, now, burst);
    } else {
        build_copied(connection, next, mtu, room, now, burst);
    }
    return true;
}

void connection_transmit_frame(struct connection *connection, const struct wire_frame *frame,
                               size_t size, uint64_t now, struct burst *burst)
{
    uint8_t *packet = connection->protocol->scratch;
    struct wire_header header;

    start_header(connection, &header);
    header.number = connection->next_number++;

    uint8_t *place = packet + wire_header_size(header.kind);
    if (!frame || frame->type == WIRE_CLOSE)
        place = write_ack(connection, place, now);
    if (frame && frame->type == WIRE_CLOSE && connection->urgent)
        place = urgent_write_ack(connection, place);
    if (frame && frame->type == WIRE_ROUTES)
        place = write_features(connection, place);
    if (frame)
        place = wire_write_frame(place, frame);
    if (size > 0) {
        size_t used = (size_t)(place - packet) + WIRE_FRAME_HEAD_SIZE;

        place = wire_write_frame(place,
                                 &(struct wire_frame){.type = WIRE_PADDING, .size = size - used});
    }

    connection_seal(connection, &header, packet, (size_t)(place - packet), NULL, 0);
    describe_whole(burst, packet, (size_t)(place - packet), 1);
}
