/* Carries the overlay's frames between this process and its neighbours, driven by libev. Each
 * neighbour is reached through a liboob endpoint or, where no route answers, through a tunnel
 * (tunnel.h). In a daemon this also reads the lifeline. */
#ifndef RUNTIME_BOOTSTRAP_TRANSPORT_H
#define RUNTIME_BOOTSTRAP_TRANSPORT_H

#include <stdbool.h>

#include <ev.h>
#include <oob.h>

#include "runtime/bootstrap/bootstrap_info.h"
#include "runtime/overlay/transport.h"

/* All are called from the loop. */
struct transport_events {
    void (*message)(void *context, tree_peer peer, uint32_t tag, const void *data, size_t size);
    void (*writable)(void *context);
    void (*ended)(void *context, tree_peer peer, enum loss_reason reason, const char *cause);
    void (*notice)(void *context, const char *topic, const char *text);

    /* After transport_join(), one of these two comes. The peer is not watched. */
    void (*reached)(void *context, tree_peer peer);
    void (*unreachable)(void *context, const char *cause);

    void (*lifeline_ended)(void *context); /* in a daemon, once */
};

struct transport {
    const struct transport_events *events;
    void *context;

    /* Private. */
    struct ev_loop *loop;
    oob_endpoint *endpoint;
    ev_io work;
    struct loan *loans;
    struct tunnel_peer *tunnels; /* by handle */
    tree_peer last_tunnel;

    /* A daemon's. */
    struct tunnel_peer *lifeline;
    struct {
        enum {
            SEARCH_OVER,
            SEARCH_DIRECT,     /* liboob alone is trying */
            SEARCH_TUNNEL,     /* and so is a ping through the tunnel */
            SEARCH_LAST_CHANCE /* that was answered, so the other node is awake */
        } stage;
        const struct bootstrap_info *info;
        oob_peer peer;
        char *failure; /* why `peer` is no more */
        ev_timer timer;
    } search;
};

/* Opens the endpoint with the key and the options of `info`. Set `events` and `context` first. */
bool transport_open(struct transport *transport, struct ev_loop *loop,
                    const struct bootstrap_info *info, oob_error **error);

/* For a daemon: opens the endpoint, looks for a way to the node at info->address, and starts to
 * read the lifeline. `info` is borrowed. On failure it has written a note. */
bool transport_join(struct transport *transport, struct ev_loop *loop,
                    const struct bootstrap_info *info);

/* Lets a new daemon reach this node through its agent's pipes, which the transport takes over. */
tree_peer transport_offer_tunnel(struct transport *transport, int input, int output);

/* Closes such a tunnel, unless a frame has come through it. */
void transport_withdraw_tunnel(struct transport *transport, tree_peer peer);

const char *transport_address(const struct transport *transport);

/* TREE_PEER_NONE on failure. */
tree_peer transport_connect(struct transport *transport, const char *address);
void transport_disconnect(struct transport *transport, tree_peer peer);

/* As oob_watch(). */
void transport_watch(struct transport *transport, tree_peer peer, int timeout_ms);

/* Whether the peer is reached through an ssh connection, which no other node can use. */
bool transport_is_tunnel(tree_peer peer);

/* False if the frame must wait for `writable`. */
bool transport_send(struct transport *transport, tree_peer peer, const struct tree_frame *frame);

/* All of the endpoint's counters, as a new object. */
json_t *transport_counters(const struct transport *transport);

/* Waits a limited time for the neighbours to receive what was sent. Only closing may follow. */
void transport_flush(struct transport *transport, int timeout_ms);

/* Accepts a transport that is not open. */
void transport_close(struct transport *transport);

#endif
