#include "oob/endpoint/input.h"

#include <stdlib.h>

#include "oob/endpoint/ending.h"
#include "oob/endpoint/hello.h"
#include "oob/endpoint/output.h"
#include "oob/endpoint/path_probe.h"
#include "oob/endpoint/routes.h"
#include "oob/proto/opening.h"

struct packet {
    struct incoming in;
    const struct link_route *source;
    struct seal_key key;   /* that opened a long header's packet */
    struct peer *peer;     /* that it came from, or NULL */
    struct detour *detour; /* of its batch */
};

/* The peer that is owed an acknowledgement on a route other than its own. One does for a batch. */
struct detour {
    oob_peer peer;
    struct link_route route;
};

static bool count_as(uint64_t *counter)
{
    ++*counter;
    return false;
}

static bool open_short(oob_endpoint *endpoint, struct packet *packet)
{
    struct peer *peer = peers_in_slot(&endpoint->peers, packet->in.header.slot);

    if (!peer || !peer->connection.remote_serial)
        return count_as(&endpoint->input.misdirected_packets);
    if (!connection_open(&peer->connection, &packet->in))
        return count_as(&endpoint->input.malformed_packets);
    packet->peer = peer;
    return true;
}

static bool open_long(oob_endpoint *endpoint, struct packet *packet)
{
    const struct protocol *protocol = &endpoint->protocol;
    const struct wire_header *header = &packet->in.header;

    if (header->sender == 0)
        return count_as(&endpoint->input.malformed_packets);
    if (header->receiver != (header->kind == WIRE_HELLO ? 0 : protocol->incarnation))
        return count_as(&endpoint->input.misdirected_packets);

    struct peer *peer = peers_by_incarnation(&endpoint->peers, header->sender);
    if (peer && header->kind == WIRE_LONG && header->serial &&
        header->serial == peer->connection.remote_serial)
        packet->key = peer->connection.receive_key;
    else
        seal_derive(&packet->key, &protocol->job_key, header->sender, header->receiver,
                    header->salt);
    if (!seal_open(&packet->key, header, packet->in.bytes, packet->in.size))
        return count_as(&endpoint->input.wrong_key_packets);

    if (header->sender == protocol->incarnation) {
        hello_take_own(endpoint, header);
        return count_as(&endpoint->input.misdirected_packets);
    }
    packet->peer = peer;
    return true;
}

/* Whether the packet is authentic and for us. If not, it has been counted. */
static bool open_packet(oob_endpoint *endpoint, struct packet *packet)
{
    endpoint->input.packets_received++;
    if (!wire_read_header(packet->in.bytes, packet->in.size, &packet->in.header))
        return count_as(&endpoint->input.malformed_packets);
    return wire_is_short(packet->in.header.kind) ? open_short(endpoint, packet)
                                                 : open_long(endpoint, packet);
}

/* The first frame that lists the sender's addresses, or else an empty one. */
static struct wire_frame find_addresses(const struct packet *packet)
{
    const uint8_t *end = packet->in.bytes + packet->in.size;
    struct wire_frame frame;

    for (const uint8_t *place = packet->in.bytes + WIRE_LONG_SIZE;
         place < end && wire_read_frame(&place, end, &frame);)
        if (frame.type == WIRE_ROUTES || frame.type == WIRE_PROBE)
            return frame;
    return (struct wire_frame){.type = WIRE_ROUTES};
}

static void send_detour(oob_endpoint *endpoint, struct detour *detour)
{
    struct peer *peer = peers_find(&endpoint->peers, detour->peer);

    if (peer)
        output_frame(peer, &detour->route, NULL, 0);
    detour->peer = OOB_PEER_NONE;
}

/* The peer sends on another route than we do, perhaps because ours is dead. We follow it if we have
 * nothing under way to judge ours by; else only our acknowledgement does. */
static void follow(oob_endpoint *endpoint, struct peer *peer, const struct link_route *source,
                   struct detour *detour)
{
    if (peer->connection.traffic->flight.count == 0) {
        routes_adopt_source(peer, source);
        return;
    }
    if (detour->peer != peer->handle)
        send_detour(endpoint, detour);
    detour->peer = peer->handle;
    detour->route = *source;
}

static void deliver(oob_endpoint *endpoint, const struct packet *packet)
{
    struct peer *peer = packet->peer;
    const struct link_route *source = packet->source;
    bool elicits;

    peer->silent_sweeps = 0;
    enum connection_end end =
        connection_receive(&peer->connection, &packet->in, source, endpoint->now, &elicits);

    struct link_route corrected;
    source = routes_correct_source(peer, source, &corrected);
    if (source->remote.kind && !peer->route.remote.kind)
        routes_adopt_source(peer, source);
    if (end != CONNECTION_GOES_ON) {
        ending_run(peer, end);
        return;
    }
    if (elicits && source->remote.kind && !route_equal(source, &peer->route) &&
        packet->in.header.number == peer->connection.window.largest)
        follow(endpoint, peer, source, packet->detour);

    /* A long header shows that the peer misses our answers. With no source to follow, we must
     * test our own route. */
    if (elicits && !source->remote.kind && packet->in.header.kind == WIRE_LONG)
        peer->connection.traffic->due |= DUE_PING;
    peer_touch(peer);
}

/* False without memory. */
static bool bind_peer(oob_endpoint *endpoint, struct packet *packet)
{
    oob_event *connected = event_new(OOB_EVENT_CONNECTED, OOB_PEER_NONE);

    if (connected && !packet->peer)
        packet->peer = peers_new_identified(&endpoint->peers, packet->in.header.sender, false);
    if (!connected || !packet->peer) {
        free(connected);
        return false;
    }
    opening_bind(&packet->peer->connection, &packet->in.header, &packet->key);
    connected->peer = packet->peer->handle;
    events_raise(&endpoint->events, connected);
    return true;
}

static void refuse(oob_endpoint *endpoint, const struct packet *packet,
                   enum opening_verdict verdict)
{
    struct wire_frame addresses = find_addresses(packet);
    struct link_route back = routes_way_back(endpoint, packet->source, &addresses);
    uint8_t bytes[WIRE_PACKET_MIN];
    size_t size = opening_write_refusal(&endpoint->protocol, verdict, &packet->in.header,
                                        endpoint->now, bytes);

    endpoint->protocol.counters.duplicate_packets += verdict == OPENING_STALE;
    output_packet(endpoint, &back, bytes, size);
}

static void take_long(oob_endpoint *endpoint, struct packet *packet)
{
    enum opening_verdict verdict = opening_judge(
        &endpoint->protocol, packet->peer ? &packet->peer->connection : NULL, &packet->in.header);

    if (verdict == OPENING_REPLACES) {
        ending_run(packet->peer, CONNECTION_FORGOTTEN);
        packet->peer = NULL;
        verdict = opening_judge(&endpoint->protocol, NULL, &packet->in.header);
    }
    if (!packet->peer && endpoint->shutdown.has_begun)
        verdict = OPENING_STALE;

    if (verdict == OPENING_STALE || verdict == OPENING_UNPROVEN)
        refuse(endpoint, packet, verdict);
    else if ((verdict == OPENING_BELONGS && packet->peer) || bind_peer(endpoint, packet))
        deliver(endpoint, packet);
}

static void take_refusal(oob_endpoint *endpoint, const struct packet *packet)
{
    if (!packet->peer)
        return;

    enum connection_end end =
        opening_take_refusal(&packet->peer->connection, &packet->in.header, packet->in.bytes,
                             packet->in.size, endpoint->now);
    if (end == CONNECTION_GOES_ON)
        peer_touch(packet->peer);
    else
        ending_run(packet->peer, end);
}

/* Returns the size of an answer with as many of the packed addresses as fit. */
static size_t answer_hello(const oob_endpoint *endpoint, const struct wire_header *hello,
                           const uint8_t *addresses, size_t size, uint8_t *answer, size_t capacity)
{
    size_t room = capacity - WIRE_LONG_SIZE - WIRE_FRAME_HEAD_SIZE - sizeof(uint32_t);
    struct wire_frame routes = {
        .type = WIRE_ROUTES, .bytes = addresses, .size = address_fit(addresses, size, room)};

    return opening_write_hello_answer(&endpoint->protocol, hello, &routes, answer);
}

static void take_hello(oob_endpoint *endpoint, const struct packet *packet)
{
    uint8_t answer[WIRE_PACKET_MIN];
    size_t size = answer_hello(endpoint, &packet->in.header, endpoint->links.addresses,
                               endpoint->links.addresses_size, answer, sizeof answer);

    output_packet(endpoint, packet->source, answer, size);
}

static void take(oob_endpoint *endpoint, struct packet *packet)
{
    struct wire_frame addresses;

    switch (packet->in.header.kind) {
    case WIRE_SHORT:
    case WIRE_SHORT_AES:
        deliver(endpoint, packet);
        break;
    case WIRE_LONG:
        take_long(endpoint, packet);
        break;
    case WIRE_HELLO:
        take_hello(endpoint, packet);
        break;
    case WIRE_HELLO_ANSWER:
        addresses = find_addresses(packet);
        hello_take_answer(endpoint, &packet->in.header, &addresses, packet->source);
        break;
    case WIRE_RESET:
    case WIRE_CHALLENGE:
        take_refusal(endpoint, packet);
        break;
    }
}

void input_batch(oob_endpoint *endpoint, const struct link_datagram *datagrams, size_t count)
{
    struct detour detour;
    struct packet packet;

    detour.peer = OOB_PEER_NONE;
    packet.detour = &detour;
    for (size_t i = 0; i < count; i++) {
        packet.in.bytes = datagrams[i].bytes;
        packet.in.size = datagrams[i].size;
        packet.in.stream_data = NULL;
        packet.source = &datagrams[i].source;
        if (open_packet(endpoint, &packet))
            take(endpoint, &packet);
    }
    if (detour.peer)
        send_detour(endpoint, &detour);
}

bool input_routing(struct connection *connection, const struct wire_frame *frame,
                   size_t packet_size, const void *source)
{
    struct peer *peer = peer_of(connection);

    if (frame->type == WIRE_ROUTES)
        return routes_take(peer, frame);
    if (frame->type == WIRE_PROBE)
        path_probe_answer(peer, frame, packet_size, source);
    else
        path_probe_take_answer(peer, frame);
    return true;
}

size_t input_answer_hello(oob_endpoint *endpoint, const struct link_address *local, uint8_t *bytes,
                          size_t size, uint8_t answer[LINK_HELLO_MAX])
{
    struct packet packet = {.in.size = size};
    uint8_t packed[ADDRESS_PACKED_MAX];

    packet.in.bytes = bytes;
    if (!open_packet(endpoint, &packet) || packet.in.header.kind != WIRE_HELLO)
        return 0;
    return answer_hello(endpoint, &packet.in.header, packed, address_pack(local, 1, packed), answer,
                        LINK_HELLO_MAX);
}
