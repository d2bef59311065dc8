#include "oob/endpoint/scheduler.h"

#include "oob/endpoint/hello.h"
#include "oob/endpoint/loans.h"
#include "oob/endpoint/path_probe.h"
#include "oob/endpoint/routes.h"

/* A peer with more to send than this goes to the back of the line. */
#define BURSTS_A_PEER 4
#define PEERS_A_RUN 256
#define BYTES_A_RUN ((size_t)1 << 20)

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

    return links_send(&endpoint->links, &peer->route, &train, burst->count);
}

/* Takes a peer that can transmit. Returns the bytes sent, and leaves the peer on the list that says
 * what it waits for. */
static size_t transmit(struct peer *peer, size_t bursts)
{
    oob_endpoint *endpoint = endpoint_of(peer);
    struct connection *connection = &peer->connection;
    struct burst burst;
    size_t bytes = 0;

    do {
        if (bursts-- == 0) {
            peers_enlist(&endpoint->peers, peer, PEER_READY);
            break;
        }

        int room = links_room(&endpoint->links, &peer->route);
        if (room == 0)
            peers_enlist(&endpoint->peers, peer, PEER_BLOCKED);
        if (room < 0) {
            /* With a frame due, the probe timer brings us back here. */
            connection->traffic->due |= DUE_PING;
            routes_note_send(peer, -room);
        }
        if (room <= 0 ||
            !connection_transmit(connection, peer->route.mtu, (size_t)room, endpoint->now, &burst))
            break;

        int failure = send_burst(peer, &burst);
        if (failure || peer->refusal)
            routes_note_send(peer, failure);
        bytes += burst.length;
    } while (connection_can_transmit(connection));
    return bytes;
}

static void announce_room(oob_endpoint *endpoint, struct peer *peer)
{
    uint8_t room = 0;

    if (connection_is_within_share(&peer->connection, endpoint->settings.send_budget / 4 * 3))
        room |= WANTS_ROOM;
    if (urgent_has_room(&peer->connection, URGENT_BUDGET / 4 * 3))
        room |= WANTS_URGENT_ROOM;
    if (peer->wants_room & room)
        events_writable(&endpoint->events);
    peer->wants_room &= ~room;
}

/* Takes a peer that is on no list. */
static size_t serve(oob_endpoint *endpoint, struct peer *peer)
{
    if (peer_awaits_hello(peer))
        hello_serve(peer);
    if (!path_probe_is_at_rest(peer))
        path_probe_steer(peer);

    /* Probes go last, or they could always crowd the connection's own packets out of a queue. */
    size_t bytes = connection_can_transmit(&peer->connection) ? transmit(peer, BURSTS_A_PEER) : 0;
    uint64_t probe_deadline = NEVER;
    if (!path_probe_is_at_rest(peer)) {
        path_probe_run(peer);
        probe_deadline = path_probe_deadline(peer);
    }

    if (peer->wants_room)
        announce_room(endpoint, peer);
    deadlines_set(&endpoint->peers.deadlines, peer,
                  earlier(connection_schedule(&peer->connection, endpoint->now), probe_deadline));
    return bytes;
}

void scheduler_run(oob_endpoint *endpoint)
{
    size_t bytes = 0;

    if (endpoint->replies.may_go)
        replies_retry(&endpoint->replies, &endpoint->links);
    for (int i = 0; i < PEERS_A_RUN && bytes < BYTES_A_RUN && endpoint->peers.ready; i++)
        bytes += serve(endpoint, peers_take_ready(&endpoint->peers));
    endpoint->cork.bytes = 0;
    links_flush(&endpoint->links);
}

void scheduler_run_with(oob_endpoint *endpoint, struct peer *peer)
{
    if (endpoint->peers.ready || peer->list != PEER_IDLE) {
        peer_touch(peer);
        scheduler_run(endpoint);
        return;
    }
    serve(endpoint, peer);
    endpoint->cork.bytes = 0;
    links_flush(&endpoint->links);
}

void scheduler_drain(struct peer *peer)
{
    if (peer->list == PEER_READY && connection_unsent(&peer->connection) > 0 &&
        connection_can_transmit(&peer->connection))
        transmit(peer, BURSTS_A_PEER);
}
