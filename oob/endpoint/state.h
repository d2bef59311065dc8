/* An endpoint, as a set of parts that each have one owner.
 *
 * The modules included here see only their own part. Those that include this file put the parts to
 * work, and each calls only those before it in this list: output, loans, delivery, routes,
 * paths, path_probe, hello, describe, scheduler, ending, idle, input, link_host, progress,
 * progress_thread, the public calls.
 *
 * Whatever happens to a peer (a call, a packet, a timer) only changes its state and marks it ready.
 * scheduler.c then sends what each ready peer has, and sets its next deadline. */
#ifndef OOB_ENDPOINT_STATE_H
#define OOB_ENDPOINT_STATE_H

#include <pthread.h>

#include "oob/endpoint/config.h"
#include "oob/endpoint/events.h"
#include "oob/endpoint/links.h"
#include "oob/endpoint/lock.h"
#include "oob/endpoint/peers.h"
#include "oob/endpoint/replies.h"
#include "oob/endpoint/wakeup.h"

struct oob_endpoint {
    struct lock *lock; /* guards all the rest */
    struct settings settings;
    struct protocol protocol;
    uint64_t now; /* as of the current call */

    struct wakeup wakeup;
    struct peer_table peers;
    struct event_queue events;
    struct link_set links;
    struct reply_queue replies;

    /* input.c: datagrams read, and those of them that were dropped */
    struct {
        uint64_t packets_received;
        uint64_t malformed_packets, wrong_key_packets, misdirected_packets;
    } input;

    /* routes.c and path_probe.c */
    struct {
        uint64_t route_changes;
        uint16_t last_episode;
    } paths;

    /* loans.c */
    struct {
        struct lent_send *recalled; /* ended, but still being read by a device */
        oob_region *regions;
    } loans;

    /* send.c: small messages that wait to share packets */
    struct {
        bool is_on;   /* a send has left since the last turn, so that the next ones wait */
        size_t bytes; /* queued since the scheduler last ran */
    } cork;

    /* progress.c */
    struct {
        uint64_t polled_at; /* when the poller was last asked */
        uint64_t read_at;   /* when the links were last read */
        bool is_dense;      /* the latest datagrams held many messages each */
        unsigned waiters;   /* the program's threads that are inside a call that waits */
    } turn;

    /* progress_thread.c */
    struct {
        pthread_t id;
        bool runs, must_stop;
    } thread;

    /* endpoint.c: all that oob_address() has given out, the latest first */
    struct address_text *address_texts;

    /* idle.c */
    struct {
        uint64_t due_at;      /* of the next step, or 0 if no sweep is planned */
        uint64_t last_serial; /* of the newest connection that has had sweeps planned */
        uint32_t next_slot;
        unsigned sweeps_left;
    } idle;

    /* job.c: all 0 unless oob_open_job() made the endpoint, and fixed from then on */
    struct {
        unsigned number; /* tells it from this process's other such endpoints */
        int rank, size;
        void (*leave)(void);
    } job;

    /* shutdown.c, ending.c and delivery.c */
    struct {
        bool has_begun, has_ended;
        uint64_t undelivered; /* peers that lost messages, of which the program has not heard */
    } shutdown;
};

static inline oob_endpoint *endpoint_of(const struct peer *peer)
{
    return CONTAINER_OF(peer->connection.protocol, oob_endpoint, protocol);
}

/* Marks a peer ready. */
static inline void peer_touch(struct peer *peer)
{
    if (peer->list != PEER_READY)
        peers_make_ready(&endpoint_of(peer)->peers, peer);
}

static inline struct link *link_of(const oob_endpoint *endpoint, const struct link_route *route)
{
    return links_for(&endpoint->links, route);
}

#endif
