/* UDP links on real loopback sockets, on a host whose interfaces and faults a test makes up. */
#ifndef TESTS_UNIT_UDP_FIXTURE_H
#define TESTS_UNIT_UDP_FIXTURE_H

#include <net/if.h>
#include <poll.h>

#include <linux/if.h>

#include "oob/link/link.h"
#include "tests/support/unit.h"

#define WORKING (IFF_UP | IFF_RUNNING | IFF_LOWER_UP)

struct made_up_address {
    const char *device;
    const char *network; /* "10.0.0.1/24" */
    int mtu;
    unsigned flags;
};

#define LOOPBACK_ADDRESS                    \
    {                                       \
        "lo", "127.0.0.1/8", 65536, WORKING \
    }

/* Gives the host these addresses from now on, and clears the faults. */
#define MAKE_UP_HOST(...) make_up_host((const struct made_up_address[]){__VA_ARGS__, {0}})
void make_up_host(const struct made_up_address *addresses);

extern struct faults {
    bool no_ipv6;
    int socket_error;
    int gso_error;   /* for a sendmsg() of more than one datagram */
    size_t path_mtu; /* 0 for no limit */
    bool limited;    /* the socket buffer takes only `room` more datagrams */
    unsigned room;
    int queued_bytes;    /* in the socket buffer */
    int drained_bytes;   /* of those, between two looks at it */
    unsigned trains;     /* counts the calls that asked for GSO */
    unsigned send_calls; /* counts, whatever their outcome */
} faults;

struct station {
    struct link_host host;
    struct link *link;
    struct pollfd watched[LINK_LOCALS_MAX + 1];
    size_t watched_count;
    unsigned changes;
    unsigned writables;
    unsigned wakes;
    struct help_report *report;
};

struct link_address parse_address(const char *text, uint32_t port);
bool host_is(const uint8_t host[16], const char *text);

/* Returns what udp_open() did. */
int station_try(struct station *station, const char *interfaces, uint16_t first_port,
                uint16_t last_port);
void station_open(struct station *station, const char *interfaces);
void station_close(struct station *station);
uint16_t station_port(struct station *station);

/* Waits for a watched descriptor, and tells the link of each that is readable. */
void station_wait(struct station *station);

#endif
