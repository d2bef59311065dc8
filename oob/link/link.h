/* The datagram interface between an endpoint and a network: UD, UDP, or a simulated one.
 *
 * A link moves bytes that it does not understand, and may lose, repeat or reorder them. One link
 * serves all of a host's ports of its kind. Every call is made on the endpoint's thread, and none
 * blocks. */
#ifndef OOB_LINK_LINK_H
#define OOB_LINK_LINK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/uio.h>

#include "help/help.h"

#define LINK_MTU_MIN 256   /* InfiniBand's smallest; no link offers less */
#define LINK_MTU_MAX 16384 /* no link offers more */
#define LINK_LOCALS_MAX 64 /* addresses with a queue pair or a socket of their own */
#define LINK_CANDIDATES_MAX ((size_t)2 * LINK_LOCALS_MAX) /* ways to one remote address */
#define LINK_TRAIN_MAX 64                                 /* datagrams in a train */
#define LINK_TRAIN_BYTES_MAX 65000
#define LINK_HELLO_MAX 136 /* bytes in a hello or its answer: what librdmacm carries both ways */

/* So many addresses of each link are sure to be read by every release, and to be told to peers. */
#define LINK_LOCALS_FIRST 16

/* These numbers appear in addresses and on the wire. */
enum link_kind {
    LINK_INFINIBAND = 1, /* also EFA: addressed by LID, GID or both */
    LINK_ROCE_V1 = 2,
    LINK_ROCE_V2 = 3,
    LINK_UDP = 4
};

/* Where datagrams can be sent. It has no padding, and unused fields are zero. */
struct link_address {
    uint8_t host[16];   /* a GID or an IPv6 address; IPv4 as ::ffff:a.b.c.d */
    uint32_t port;      /* the queue pair's number, or the UDP port */
    uint16_t lid;       /* InfiniBand only */
    uint16_t partition; /* the P_Key's value; UD only */
    uint16_t mtu;       /* the largest datagram that this port takes; 0 if not known */
    uint16_t kind;      /* enum link_kind */
};

/* One of this host's own addresses. */
struct link_local {
    struct link_address address;
    uint16_t id;         /* stays with the address, also while that is gone for a time */
    uint8_t port_number; /* of the RDMA device; 0 for UDP */
    char device[64];     /* "mlx5_0", "eth0" */
};

/* A way to a peer: from which of our addresses, to which of its own. */
struct link_route {
    struct link_address remote;
    uint16_t local; /* a link_local's id */
    uint16_t mtu;   /* the largest datagram that both ends allow */
};

/* A route worth trying. Lower ranks are tried first; only an answer shows that one works. */
struct link_candidate {
    struct link_route route;
    uint32_t rank;

    /* Ports that are cabled alike form a rail. Where `rail_count` of our ports look equally close
     * to the remote one, this is number `rail` of them. */
    uint8_t rail, rail_count;
    bool is_across; /* another of our ports is on the remote one's network, and this is not */

    bool is_far; /* the device hangs on another NUMA node than the one that this process runs on */
};

/* A link's hold on the pieces of one message, which stay valid and unchanged while it lasts. */
struct link_loan;

/* A buffer that the user registered. */
struct link_region;

/* Datagrams for one route. Each is the next `head_size` bytes of `heads`, then the next
 * `mtu - head_size` bytes of the range; the last takes what is left. The range is never empty. */
struct link_train {
    const uint8_t *heads;
    size_t head_size; /* may be 0; at most 128 */
    size_t mtu;

    const struct iovec *pieces; /* the range starts `offset` bytes into the first */
    size_t piece_count;
    size_t offset;
    size_t length;

    /* With a loan, `pieces` points into the array that was lent, and the range starts `position`
     * bytes into the message. Without one the link is done with the bytes when send() returns, as
     * it always is with `heads`. */
    struct link_loan *loan;
    size_t position;
};

static inline size_t link_train_count(const struct link_train *train)
{
    size_t stride = train->mtu - train->head_size;

    return (train->length + stride - 1) / stride;
}

struct link_datagram {
    uint8_t *bytes; /* the endpoint may write to them */
    size_t size;

    /* The way back, as far as the network told: `remote.kind` is 0 if it did not (EFA, or the
     * answer to a hello). `remote.mtu` is 0, and `mtu` is the local port's. */
    struct link_route source;
};

struct link_counters {
    uint64_t registrations;         /* of users' bytes, lazily or as regions; not of pools */
    uint64_t registration_failures; /* each fell back to copying */
    uint64_t zero_copy_bytes;       /* that the device read straight from users' memory */
    uint64_t pinned_bytes;          /* now, pools included */
    uint64_t receive_buffers;       /* now */
    uint64_t address_handles;       /* now */
    uint64_t device_recoveries;     /* queue pairs reset and devices reopened */
};

/* What the user's options ask of the links. The strings outlive the link. */
struct link_options {
    const char *devices;    /* "mlx5_0,mlx5_1:2", in order of preference; "" for all */
    const char *interfaces; /* names or networks, "eth0,10.1.0.0/16", likewise */
    uint16_t first_port;    /* the range to bind in; both 0 for any */
    uint16_t last_port;
    uint16_t partition;       /* a P_Key's value; 0 for all that a port has */
    uint16_t rendezvous_port; /* where peers that have lost us can send news; see send_news() */
    uint8_t service_level;
    uint8_t traffic_class;
    size_t zero_copy_threshold; /* smaller pieces are copied unless they lie in a region */
    size_t pin_budget;          /* for lazy registrations; RLIMIT_MEMLOCK may allow less */
    bool busy_poll;             /* receive() is called without pause: arm no notifications */
};

/* An endpoint's rendezvous port follows from its name, and lies among the dynamic ports. */
static inline uint16_t link_rendezvous_port(uint64_t incarnation)
{
    return (uint16_t)(incarnation | 0xc000);
}

struct link;
struct worker;

/* What the endpoint offers a link. These only take note: none calls back into the link. */
struct link_host {
    struct worker *worker; /* for calls that block */

    /* Has ready() called, then receive(), whenever `fd` is readable. Returns 0 or an errno. */
    int (*watch)(struct link_host *host, struct link *link, int fd);
    void (*unwatch)(struct link_host *host, int fd);

    /* Has receive() called soon, although no descriptor may be readable. */
    void (*wake)(struct link_host *host, struct link *link);

    /* A route for which room() said 0 may now give another answer. */
    void (*writable)(struct link_host *host);

    /* locals() has a new answer. */
    void (*changed)(struct link_host *host);

    /* A loan for which recall() returned false has ended. */
    void (*returned)(struct link_host *host, void *owner);

    /* Passes a report to the user and takes it over. A link raises each kind once, not per packet.
     */
    void (*notice)(struct link_host *host, struct help_report *report);

    /* A hello came in for `local` by some way other than receive(). Writes the answer and returns
     * its size, or returns 0 if the hello is to be refused. */
    size_t (*answer_hello)(struct link_host *host, const struct link_address *local, uint8_t *bytes,
                           size_t size, uint8_t answer[LINK_HELLO_MAX]);
};

struct link_operations {
    const char *name; /* "ud", "udp" */

    /* Ends all loans and regions without telling the host. Datagrams already given to send() get
     * their chance to leave. */
    void (*close)(struct link *link);

    /* The addresses that work now, best first; valid until the next call into the link. A socket
     * that serves the whole host may have any number. */
    const struct link_local *(*locals)(struct link *link, size_t *count);

    /* Fills in the ways to `remote`, and returns how many; none if it is of another link's kind. */
    size_t (*candidates)(struct link *link, const struct link_address *remote,
                         struct link_candidate *candidates, size_t capacity);

    /* This route has gone quiet: look again at whatever can change under it without an event. The
     * link bounds what that costs, however many routes it is called for. */
    void (*recheck)(struct link *link, const struct link_route *route);

    /* How many datagrams send() would take on this route now. 0: wait for writable(), as while an
     * address handle is made. Negative: an errno that says why the route is down for the moment. */
    int (*room)(struct link *link, const struct link_route *route);

    /* Takes a train that room() has just allowed. Returns 0, or an errno if it is known to be lost:
     * EMSGSIZE when the route carries less than the train's MTU. */
    int (*send)(struct link *link, const struct link_route *route, const struct link_train *train);

    /* Sends what send() held back to post in one go. It follows every run of send() calls. */
    void (*flush)(struct link *link);

    /* Sends one datagram to whoever listens at an IP address and port (of kind LINK_UDP). The
     * endpoint repeats it until an answer comes through receive(). Returns 0, or an errno
     * if it is known at once that nothing left this host, or how the same hello failed before:
     * ECONNREFUSED if nothing listens, and EKEYREJECTED if the listener turned it down. */
    int (*send_hello)(struct link *link, const struct link_address *listener, const uint8_t *bytes,
                      size_t size);

    void (*ready)(struct link *link, int fd);

    /* Hands out datagrams, valid until the next receive() even across other calls. A full batch
     * means "call again"; after a shorter one, a descriptor or wake() announces the next. */
    size_t (*receive)(struct link *link, struct link_datagram *datagrams, size_t capacity);

    /* Carries a datagram of at most LINK_HELLO_MAX bytes to the peer's rendezvous port, if the
     * route has been silent since our end of it got a new address: the peer's end may be new as
     * well. NULL in a link whose addresses outlast its faults. */
    void (*send_news)(struct link *link, const struct link_route *route, uint16_t rendezvous_port,
                      uint64_t silent_ms, const uint8_t *bytes, size_t size);

    /* The rest is NULL in a link that always copies. */

    /* Starts a loan, which registers nothing yet. NULL: not worth it, or no memory; send without.
     */
    struct link_loan *(*lend)(struct link *link, const struct iovec *pieces, size_t count,
                              void *owner);

    /* The message's first `position` bytes will not be sent again. */
    void (*acknowledged)(struct link *link, struct link_loan *loan, size_t position);

    /* Ends a loan. False: the device is still reading, and returned() will follow. The array of
     * pieces stays valid until then. */
    bool (*recall)(struct link *link, struct link_loan *loan);

    /* Returns 0, or an errno with a report. */
    int (*add_region)(struct link *link, const void *data, size_t size, struct link_region **region,
                      struct help_report **report);

    /* The registration goes once no loan uses it. */
    void (*drop_region)(struct link *link, struct link_region *region);
};

/* The first member of each link's own state. */
struct link {
    const struct link_operations *operations;
    struct link_counters counters;
};

/* Takes one row of a survey: names and values as from HELP_ARGS, the cells of oob_list_links(). */
typedef void link_survey_row(void *context, const char *const *cells);

#endif
