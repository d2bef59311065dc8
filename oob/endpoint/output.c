#include "oob/endpoint/output.h"

#include <errno.h>
#include <stdlib.h>

#include <utlist.h>

#include "oob/endpoint/deadlines.h"
#include "oob/endpoint/events.h"
#include "oob/endpoint/hello.h"
#include "oob/endpoint/loans.h"
#include "oob/endpoint/peers.h"
#include "oob/endpoint/routes.h"
#include "oob/endpoint/search.h"

/* A peer with more to send than this goes to the back of the line. */
#define BURSTS_A_PEER 4
#define PEERS_A_RUN 256
#define BYTES_A_RUN ((size_t)1 << 20)

#define REPLIES_MAX 64

struct reply {
    struct reply *prev, *next;
    struct link_route route;
    size_t size;
    uint8_t bytes[];
};

/* As a link's room(). */
static int room_on(const oob_endpoint *endpoint, const struct link_route *route)
{
    struct link *link = route->remote.kind ? link_of(endpoint, route) : NULL;

    return link ? link->operations->room(link, route) : -EHOSTUNREACH;
}

static int send_train(oob_endpoint *endpoint, const struct link_route *route,
                      const struct link_train *train, size_t packets)
{
    struct link *link = link_of(endpoint, route);

    endpoint->counters.packets_sent += packets;
    return link->operations->send(link, route, train);
}

static int send_one(oob_endpoint *endpoint, const struct link_route *route, const uint8_t *bytes,
                    size_t size)
{
    struct iovec piece = {(uint8_t *)bytes, size};
    struct link_train train = {.mtu = size, .pieces = &piece, .piece_count = 1, .length = size};

    return send_train(endpoint, route, &train, 1);
}

static void drop_reply(oob_endpoint *endpoint, struct reply *reply)
{
    DL_DELETE(endpoint->replies, reply);
    endpoint->reply_count--;
    free(reply);
}

int output_packet(oob_endpoint *endpoint, const struct link_route *route, const uint8_t *bytes,
                  size_t size)
{
    int room = room_on(endpoint, route);

    if (room != 0)
        return room > 0 ? send_one(endpoint, route, bytes, size) : -room;

    struct reply *reply = malloc(sizeof *reply + size);
    if (!reply)
        return ENOMEM;
    *reply = (struct reply){.route = *route, .size = size};
    memcpy(reply->bytes, bytes, size);
    DL_APPEND(endpoint->replies, reply);
    if (++endpoint->reply_count > REPLIES_MAX)
        drop_reply(endpoint, endpoint->replies);
    return 0;
}

int output_frame(struct peer *peer, const struct link_route *route, const struct wire_frame *frame,
                 size_t size)
{
    oob_endpoint *endpoint = endpoint_of(peer);
    struct burst burst;

    connection_transmit_frame(&peer->connection, frame, size, endpoint->now, &burst);
    return output_packet(endpoint, route, burst.whole.iov_base, burst.whole.iov_len);
}

static void send_replies(oob_endpoint *endpoint)
{
    struct reply *reply;
    struct reply *next;

    endpoint->replies_may_go = false;
    DL_FOREACH_SAFE (endpoint->replies, reply, next) {
        int room = room_on(endpoint, &reply->route);

        if (room > 0)
            send_one(endpoint, &reply->route, reply->bytes, reply->size);
        if (room != 0)
            drop_reply(endpoint, reply);
    }
}

static int send_burst(struct peer *peer, const struct burst *burst)
{
    oob_endpoint *endpoint = endpoint_of(peer);
    struct link_train train = {
        .heads = burst->heads,
        .head_size = burst->head_size,
        .mtu = MIN(peer->route.mtu, burst->head_size + burst->length),
        .pieces = burst->pieces,
        .piece_count = burst->piece_count,
        .offset = burst->offset,
        .length = burst->length,
        .loan = burst->chunk ? loan_for(burst->chunk, link_of(endpoint, &peer->route)) : NULL,
        .position = burst->position,
    };

    return send_train(endpoint, &peer->route, &train, burst->count);
}

/* Returns the bytes sent, and leaves the peer on the list that says what it waits for. */
static size_t transmit(struct peer *peer, size_t bursts)
{
    oob_endpoint *endpoint = endpoint_of(peer);
    struct connection *connection = &peer->connection;
    struct burst burst;
    size_t bytes = 0;

    while (connection_can_transmit(connection)) {
        if (bursts-- == 0) {
            peer_enlist(endpoint, peer, PEER_READY);
            break;
        }

        int room = room_on(endpoint, &peer->route);
        if (room == 0)
            peer_enlist(endpoint, peer, PEER_BLOCKED);
        if (room < 0) {
            /* With a frame due, the probe timer brings us back here. */
            connection->traffic->due |= DUE_PING;
            routes_note_send(peer, -room);
        }
        if (room <= 0 ||
            !connection_transmit(connection, peer->route.mtu, (size_t)room, endpoint->now, &burst))
            break;
        routes_note_send(peer, send_burst(peer, &burst));
        bytes += burst.length;
    }
    return bytes;
}

static size_t serve(oob_endpoint *endpoint, struct peer *peer)
{
    peer_enlist(endpoint, peer, PEER_IDLE);
    if (peer_is_hailed(peer))
        hello_serve(peer);
    search_steer(peer);

    /* Probes go last, or they could always crowd the connection's own packets out of a queue. */
    size_t bytes = transmit(peer, BURSTS_A_PEER);
    search_probe(peer);

    if (peer->wants_room && !connection_has_unacknowledged(&peer->connection)) {
        peer->wants_room = false;
        event_writable(endpoint);
    }
    deadline_set(
        endpoint, peer,
        earlier(connection_schedule(&peer->connection, endpoint->now), search_deadline(peer)));
    return bytes;
}

void output_run(oob_endpoint *endpoint)
{
    size_t bytes = 0;

    if (endpoint->replies_may_go)
        send_replies(endpoint);
    for (int i = 0; i < PEERS_A_RUN && bytes < BYTES_A_RUN && endpoint->ready; i++)
        bytes += serve(endpoint, endpoint->ready);
    endpoint->held = 0;
    output_flush(endpoint);
}

void output_drain(struct peer *peer)
{
    if (peer->list == PEER_READY && connection_unsent(&peer->connection) > 0)
        transmit(peer, BURSTS_A_PEER);
}

void output_flush(oob_endpoint *endpoint)
{
    for (size_t i = 0; i < LINKS; i++)
        if (endpoint->links[i])
            endpoint->links[i]->operations->flush(endpoint->links[i]);
}

void output_close(oob_endpoint *endpoint)
{
    while (endpoint->replies)
        drop_reply(endpoint, endpoint->replies);
}
