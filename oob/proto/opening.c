#include "oob/proto/opening.h"

#include <sodium.h>

enum opening_verdict opening_judge(const struct protocol *protocol,
                                   const struct connection *connection,
                                   const struct wire_header *header)
{
    bool is_bound = connection && connection->remote_serial;
    bool echoes_us = connection && header->echo == connection->serial;

    if (header->serial == 0)
        return OPENING_STALE;
    if (is_bound && header->serial > connection->remote_serial)
        return OPENING_REPLACES;
    if (header->echo && !echoes_us)
        return OPENING_STALE;
    if (is_bound)
        return header->serial == connection->remote_serial ? OPENING_BELONGS : OPENING_STALE;
    if (closed_has(&protocol->closed, header->sender, header->serial))
        return OPENING_STALE;

    /* A half that our own opening brought about cannot have belonged to an earlier connection. */
    if (header->epoch < protocol->closed.forgotten && !(echoes_us && !header->initiator))
        return OPENING_UNPROVEN;
    return OPENING_BINDS;
}

void opening_bind(struct connection *connection, const struct wire_header *header,
                  const struct seal_key *key)
{
    connection->remote_serial = header->serial;
    connection->remote_slot = header->slot;
    connection->receive_key = *key;
}

/* Seals a packet under a key of its own. */
static size_t write_alone(const struct protocol *protocol, struct wire_header *header,
                          const struct wire_frame *frame, uint8_t *packet)
{
    size_t size = frame ? (size_t)(wire_write_frame(packet + WIRE_LONG_SIZE, frame) - packet)
                        : WIRE_LONG_SIZE;
    struct seal_key key;

    header->sender = protocol->incarnation;
    randombytes_buf(header->salt, WIRE_SALT_SIZE);
    seal_derive(&key, &protocol->job_key, header->sender, header->receiver, header->salt);
    seal_packet(&key, header, packet, size);
    sodium_memzero(&key, sizeof key);
    return size;
}

static struct wire_header answer_header(const struct protocol *protocol, enum wire_kind kind,
                                        const struct wire_header *asked)
{
    return (struct wire_header){.kind = kind,
                                .slot = asked->slot,
                                .receiver = asked->sender,
                                .echo = asked->serial,
                                .epoch = protocol->closed.epoch};
}

size_t opening_write_hello(const struct protocol *protocol, uint32_t slot, uint64_t challenge,
                           uint8_t packet[WIRE_LONG_SIZE])
{
    struct wire_header header = {.kind = WIRE_HELLO, .slot = slot, .serial = challenge};

    return write_alone(protocol, &header, NULL, packet);
}

size_t opening_write_hello_answer(const struct protocol *protocol, const struct wire_header *hello,
                                  const struct wire_frame *routes, uint8_t *packet)
{
    struct wire_header header = answer_header(protocol, WIRE_HELLO_ANSWER, hello);

    return write_alone(protocol, &header, routes, packet);
}

size_t opening_write_refusal(const struct protocol *protocol, enum opening_verdict verdict,
                             const struct wire_header *refused, uint64_t now,
                             uint8_t packet[WIRE_PACKET_MIN])
{
    bool challenges = verdict == OPENING_UNPROVEN;
    struct wire_header header =
        answer_header(protocol, challenges ? WIRE_CHALLENGE : WIRE_RESET, refused);
    struct wire_frame doubt = {.type = WIRE_DOUBT, .age_ns = now - protocol->closed.doubt_at};

    return write_alone(protocol, &header, challenges && protocol->closed.doubt_at ? &doubt : NULL,
                       packet);
}

enum connection_end opening_take_refusal(struct connection *connection,
                                         const struct wire_header *header, const uint8_t *packet,
                                         size_t size, uint64_t now)
{
    struct traffic *traffic = connection->traffic;
    const uint8_t *place = packet + WIRE_LONG_SIZE;
    struct wire_frame frame;

    if (header->echo != connection->serial)
        return CONNECTION_GOES_ON;
    if (header->kind == WIRE_RESET)
        return CONNECTION_FORGOTTEN;
    if (connection->confirmed || !traffic || header->epoch <= connection->epoch)
        return CONNECTION_GOES_ON;

    /* We may be the connection that the peer took data from, closed and forgot. */
    bool has_sent =
        traffic->next_offset > 0 || (connection->urgent && connection->urgent->has_sent);
    while (place < packet + size && wire_read_frame(&place, packet + size, &frame))
        if (frame.type == WIRE_DOUBT && has_sent && now - traffic->opened_at >= frame.age_ns)
            return CONNECTION_FORGOTTEN;

    connection->epoch = header->epoch;
    flight_lose_all(&traffic->flight);
    return CONNECTION_GOES_ON;
}
