/* One peer of an endpoint. Each group of fields names the module that writes it. */
#ifndef OOB_ENDPOINT_PEER_H
#define OOB_ENDPOINT_PEER_H

#include "oob/link/link.h"
#include "oob/oob.h"
#include "oob/proto/connection.h"

#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

/* Which of the table's lists a peer is on. */
enum peer_list {
    PEER_IDLE,
    PEER_READY,
    PEER_BLOCKED, /* until a link is writable */
    PEER_ALIAS,   /* it is only a second handle of another */
    PEER_ENDED    /* only its handle is left, for the events that are still queued */
};

/* Which kinds of send to a peer gave OOB_AGAIN. */
enum peer_want {
    WANTS_ROOM = 1,
    WANTS_URGENT_ROOM = 2
};

/* Kept small, since an endpoint may have a hundred thousand. */
struct peer {
    struct connection connection;

    /* peers.c */
    oob_peer handle;
    uint64_t incarnation; /* 0 until it is known; unlike the connection's, it outlasts the end */
    struct peer *same_bucket;
    struct peer *prev, *next;
    union {
        struct hello *hello;    /* hello.c's, until the peer is identified */
        struct peer *aliases;   /* from then on; linked by `next` */
        struct peer *principal; /* of an alias */
    };
    uint8_t list; /* enum peer_list */

    /* send.c */
    uint8_t wants_room; /* enum peer_want */

    /* idle.c; any packet resets it */
    uint8_t silent_sweeps;

    /* ending.c */
    bool is_undelivered; /* it ended with unacknowledged messages, and counts for a shutdown */

    /* job.c */
    int32_t rank; /* negative until it is known */

    /* delivery.c */
    void *context; /* the program's */

    /* deadlines.c */
    uint32_t deadline_place; /* in the heap, from 1; 0 if it has none */
    uint64_t deadline;

    /* routes.c and path_probe.c */
    uint8_t *addresses; /* packed */
    struct path_probe *probe;
    uint64_t improve_at;     /* when to look for a better route or MTU, or NEVER */
    struct link_route route; /* in use, with the MTU that it is trusted with; kind 0 if none */
    uint32_t addresses_sequence;
    uint16_t addresses_size;
    uint8_t refusal;        /* the errno with which the link refuses the route, or 0 */
    uint8_t backoff : 6;    /* the doublings of the pause between attempts to improve */
    bool follows : 1;       /* the route is the peer's choice */
    bool paths_changed : 1; /* since the probe listed them */
};

static inline struct peer *peer_of(struct connection *connection)
{
    return CONTAINER_OF(connection, struct peer, connection);
}

/* Whether it is a HOST:PORT that has not answered yet. */
static inline bool peer_awaits_hello(const struct peer *peer)
{
    return !peer->connection.remote && peer->hello;
}

#endif
