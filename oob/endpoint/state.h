/* An endpoint and its peers, as all the files of this folder share them.
 *
 * Whatever happens to a peer (a call, a packet, a timer) only changes its state and marks it ready.
 * output.c then sends what each ready peer has, and sets its next deadline. */
#ifndef OOB_ENDPOINT_STATE_H
#define OOB_ENDPOINT_STATE_H

#include <uthash.h>

#include "oob/endpoint/address.h"
#include "oob/endpoint/config.h"
#include "oob/proto/connection.h"

#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

/* Which of the endpoint's lists a peer is on. */
enum peer_list {
    PEER_IDLE,
    PEER_READY,
    PEER_BLOCKED, /* until a link is writable */
    PEER_ALIAS    /* for good: it is only a second handle of another */
};

/* Kept small, since an endpoint may have a hundred thousand. */
struct peer {
    struct connection connection;
    oob_peer handle;
    UT_hash_handle hh; /* by incarnation, once that is known */

    struct peer *prev, *next;
    uint64_t deadline;
    uint32_t deadline_place; /* in the heap, from 1; 0 if it has none */

    uint32_t addresses_sequence;
    uint8_t *addresses;      /* packed */
    struct link_route route; /* in use, with the MTU that it is trusted with; kind 0 if none */
    uint64_t improve_at;     /* when to look for a better route or MTU, or NEVER */
    struct search *search;
    union {
        struct hello *hello;    /* until it is identified */
        struct peer *aliases;   /* from then on; linked by `next` */
        struct peer *principal; /* of an alias */
    };

    uint16_t addresses_size;
    uint8_t list;     /* enum peer_list */
    uint8_t refusal;  /* the errno with which the link refuses the route, or 0 */
    uint8_t patience; /* the doublings of the pause between attempts to improve */
    bool wants_room;  /* a send to it gave OOB_AGAIN */
};

/* A place in the table of peers: one of them, or the way to the next free place. */
union peer_slot {
    struct peer *peer;
    uintptr_t free; /* odd: the next free slot's number plus 1, doubled, plus 1 */
};

struct endpoint_counters {
    uint64_t packets_sent, packets_received;
    uint64_t malformed_packets, wrong_key_packets, misdirected_packets;
    uint64_t route_changes;
    uint64_t peers;
};

/* What one link knows of its endpoint. */
struct seat {
    struct link_host host;
    oob_endpoint *endpoint;
};

struct oob_endpoint {
    struct protocol protocol;
    struct settings settings;
    struct endpoint_counters counters;

    struct poller *poller;
    uint64_t now;       /* as of the current call */
    uint64_t polled_at; /* when the poller was last asked */
    uint64_t turned_at; /* when the links were last read */
    bool processing;    /* a call is under way that will end with progress_leave() */
    bool raised;        /* an event has come that the user may not expect */

    struct worker *worker;
    struct seat seats[LINKS];
    struct link *links[LINKS]; /* NULL if not open */
    bool receivable[LINKS];
    bool is_dense; /* the latest datagrams held many messages each */
    bool links_changed;
    uint64_t recheck_at; /* the earliest time to have the links look at the host again */

    uint32_t addresses_version;
    size_t addresses_size;
    uint8_t addresses[ADDRESSES_PACKED_MAX];
    char address_text[ADDRESS_TEXT_MAX];

    union peer_slot *slots;
    uint32_t slot_count, slot_capacity;
    uint32_t first_free; /* its number plus 1, or 0 */
    struct peer *by_incarnation;
    struct peer *ready, *blocked;
    struct peer **deadlines; /* a heap, with room for every slot */
    uint32_t deadline_count;
    uint16_t last_search;

    struct reply *replies; /* single packets that wait for a link */
    size_t reply_count;
    bool replies_may_go;

    const struct link_route *source; /* of the packet that is being read */

    /* The peer that is owed an acknowledgement on a route other than its own. */
    oob_peer detour_peer;
    struct link_route detour_route;

    struct account *account;
    oob_event *first_event, *last_event;
    oob_event *writable; /* made at OOB_AGAIN, raised later */

    size_t held;                /* bytes queued since the last output */
    bool holding;               /* a send has left since the last oob_process() */
    struct lent_send *recalled; /* ended, but still being read by a device */
    oob_region *regions;

    bool shut_down;
    int ending_status;    /* for the lent sends of the peer that is ending */
    uint64_t undelivered; /* peers that ended with unacknowledged messages */
};

static inline struct peer *peer_of(struct connection *connection)
{
    return CONTAINER_OF(connection, struct peer, connection);
}

static inline oob_endpoint *endpoint_of(const struct peer *peer)
{
    return CONTAINER_OF(peer->connection.protocol, oob_endpoint, protocol);
}

/* Whether it is a HOST:PORT that has not answered yet. */
static inline bool peer_is_hailed(const struct peer *peer)
{
    return !peer->connection.remote && peer->hello;
}

static inline enum link_index link_index_of(const struct link_address *address)
{
    return address->kind == LINK_UDP ? ON_UDP : ON_UD;
}

static inline struct link *link_of(const oob_endpoint *endpoint, const struct link_route *route)
{
    return endpoint->links[link_index_of(&route->remote)];
}

#endif
