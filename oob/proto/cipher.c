/* Which cipher seals a connection's packets: ChaCha20-Poly1305, until both ends have offered AES.
 */
#include "oob/proto/connection.h"

/* A connection is busy, and worth the loading of AES, once this many bytes have passed ChaCha20
 * since it last rested. Each packet counts for more than its size, as it does in time. */
#define BUSY_BYTES ((uint64_t)256 * 1024)
#define PACKET_WEIGHT_BYTES 512

/* Less data than this is quicker decrypted with its frames, and then copied. */
#define IN_PLACE_MIN_BYTES 1024

void connection_count_slow_packet(struct connection *connection, size_t size)
{
    struct protocol *protocol = connection->protocol;
    struct traffic *traffic = connection->traffic;

    traffic->slow_bytes += size + PACKET_WEIGHT_BYTES;
    if (traffic->slow_bytes < BUSY_BYTES || traffic->has_offered_aes || !connection->features)
        return;

    traffic->has_offered_aes = true;
    if (!protocol->aes) {
        protocol->aes = aes_keys_new();
        protocol->prefers_poly1305 = protocol->aes && protocol->hooks->prefers_poly1305(connection);
    }
    if (protocol->aes)
        traffic->due |= DUE_FEATURES;
}

static const struct aes_key *key_for(const struct connection *connection, bool sends,
                                     uint64_t number)
{
    struct aes_user user = {sends ? &connection->send_key : &connection->receive_key,
                            connection->serial, sends};

    return aes_key_for(connection->protocol->aes, user, number);
}

void connection_seal(struct connection *connection, const struct wire_header *header, uint8_t *head,
                     size_t head_size, struct seal_cursor *cursor, size_t length)
{
    if (header->kind == WIRE_SHORT_AES) {
        connection->protocol->counters.aes_packets++;
        aes_seal(key_for(connection, true, header->number), header, head, head_size, cursor,
                 length);
        return;
    }

    if (header->encrypted) {
        seal_cursor_copy(cursor, head + head_size, length);
        seal_packet(&connection->send_key, header, head, head_size + length);
    } else {
        seal_gathered(&connection->send_key, header, head, head_size, cursor, length);
    }
    if (connection->traffic)
        connection_count_slow_packet(connection, head_size + length);
}

bool connection_open(struct connection *connection, struct incoming *packet)
{
    const struct wire_header *header = &packet->header;
    const struct protocol *protocol = connection->protocol;
    const size_t head_size = WIRE_SHORT_SIZE + WIRE_STREAM_HEAD_SIZE;

    if (header->kind != WIRE_SHORT_AES)
        return seal_open(&connection->receive_key, header, packet->bytes, packet->size);
    if (!protocol->aes)
        return false;

    /* Most packets of a large message hold nothing but its next bytes. */
    const struct aes_key *key = key_for(connection, false, header->number);
    struct aes_target target = {0};
    if (packet->size >= head_size + IN_PLACE_MIN_BYTES && header->encrypted && connection->traffic)
        target.data = inbox_next_place(&connection->traffic->inbox, packet->size - head_size,
                                       &protocol->reader);
    if (!target.data)
        return aes_open(key, header, packet->bytes, packet->size);

    wire_write_stream_head(target.stream_head, connection->traffic->inbox.received);
    bool is_authentic = aes_open_into(key, header, packet->bytes, packet->size, &target);
    packet->stream_data = target.data;
    return is_authentic;
}
