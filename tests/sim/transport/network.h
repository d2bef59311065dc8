/* The simulated networks between the hosts, and their faults. */
#ifndef TESTS_SIM_TRANSPORT_NETWORK_H
#define TESTS_SIM_TRANSPORT_NETWORK_H

#include "oob/link/link.h"

#define NETWORK_PORT 7000 /* every endpoint's, so that a restarted one gets its old packets */

/* In the endpoints' order of preference. */
enum net {
    NET_UD,
    NET_UDP,
    NET_SPARE, /* UDP too */
    NETS
};

struct port {
    bool is_present, is_down;
    bool is_deaf, is_mute; /* the network drops all to it, or from it, without a sign */
    uint8_t generation;    /* of its address */
    uint16_t mtu;
};

struct packet {
    struct packet *prev, *next; /* in a link's queue */
    uint64_t arrives_at, order;
    enum net net;
    size_t from;
    struct link_address source, target;
    bool is_cm_hello, is_cm_hello_answer; /* through librdmacm */
    size_t size;
    uint8_t bytes[];
};

struct faults {
    unsigned loss, duplication, reordering, corruption; /* in percent */
    uint64_t jitter;                                    /* the most that reordering delays */
    uint64_t silent_until;                              /* a burst of loss */
    size_t path_mtu;                                    /* larger packets vanish; 0 for no limit */
};

/* A slow link with a drop-tail queue, which all packets to one host pass. */
struct bottleneck {
    size_t host;
    uint64_t bytes_a_second; /* 0 if there is none */
    size_t queue_bytes;
    uint64_t idle_at; /* when all that is queued has left */
};

struct network {
    uint64_t latency;
    struct faults faults[NETS];
    struct bottleneck bottleneck;
    bool hides_sources;  /* on NET_UD, as EFA does */
    size_t queue_depth;  /* the packets that a link takes before it is full for a while */
    size_t inbox_depth;  /* the packets that a link holds unread */
    uint64_t sent[NETS]; /* packets */

    /* Sees each packet as it leaves, and returns how many copies go on. */
    unsigned (*tap)(const struct packet *packet);
};

extern struct network network;

struct host;

void network_begin(void);
void network_end(void);

struct link_address network_address(const struct host *host, enum net net);

/* The net of an address, or NETS. */
enum net network_net_of(const struct link_address *address);

/* The index of its host. */
size_t network_host_of(const struct link_address *address);

/* A packet of `size` bytes, which the caller fills in; and a copy. Both for free(). */
struct packet *packet_new(const struct host *from, enum net net, const struct link_address *target,
                          size_t size);
struct packet *packet_copy(const struct packet *packet);

/* Both take the packet over. The first exposes it to the tap and the faults. */
void network_send(struct packet *packet);
void network_inject(struct packet *packet);

/* Queues a datagram at the bottleneck. Returns how long that delays it, or NEVER if it is dropped.
 */
uint64_t network_squeeze(size_t size);

/* NEVER if nothing is under way. */
uint64_t network_next_arrival(void);
void network_deliver(void);

#endif
