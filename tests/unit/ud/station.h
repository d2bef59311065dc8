/* A UD link on the fake verbs, with the least that can stand in for an endpoint above it.
 *
 * A link is called only when one of its descriptors is readable or it asked to be woken, so a lost
 * wake-up shows as a test that times out. */
#ifndef TESTS_UNIT_UD_STATION_H
#define TESTS_UNIT_UD_STATION_H

#include "tests/support/fake-verbs/fake.h"

#include <errno.h>
#include <string.h>

#include "oob/link/ud/common.h"
#include "oob/link/ud/ud.h"
#include "tests/support/unit.h"

#define KIB ((size_t)1024)
#define MIB (KIB * KIB)
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

#define THRESHOLD (16 * KIB)
#define WORKING_PROFILES \
    "mlx5", "mlx5-roce", "efa", "efa-old", "irdma", "bnxt_re", "roce", "narrow", "boastful"

struct station {
    struct link_host host;
    struct link_options options;
    struct link *link;
    const struct link_operations *call;
    struct fake_device *device;

    int epoll_fd;
    int worker_fd;
    int watched_count;
    bool is_woken;

    unsigned writables;
    unsigned changes;
    unsigned returns;
    unsigned notice_count;
    struct help_report *notice; /* the last */
    struct help_report *report; /* of a failed open */

    unsigned hellos;
    size_t answer_size;
    struct link_address asked_at;

    unsigned arrivals;
    struct link_route source; /* of the last datagram */
    uint8_t last[LINK_MTU_MAX];
    size_t last_size;

    /* Where the datagrams of send_message() are put together. */
    uint8_t *message;
    size_t message_size;
    size_t message_bytes;
};

/* Closes all stations, has the fake check that nothing is left, and resets it. Tests start and end
 * with this. */
void stations_clear(void);

/* A station that is not open yet, restricted to a device unless that is NULL. */
struct station *station_on(struct fake_device *device);

/* The same on a new device. */
struct station *station_with(const char *profile);

int station_try_open(struct station *station);
struct station *station_open(struct station *station);
void station_close(struct station *station);

/* Serves every station once, waiting a moment if none has work. Returns whether any had. */
bool stations_step(void);

/* Serves them until none has work, not counting timers and workers. */
void stations_settle(void);

#define STEP_UNTIL(condition)                                              \
    for (uint64_t deadline = deadline_ms(); !(condition); stations_step()) \
    REQUIRE(ud_now_ms() < deadline)
uint64_t deadline_ms(void);

size_t local_count(struct station *station);

/* The best address, or zeroes if there is none. */
struct link_local best_local(struct station *station);

/* The route of the lowest rank to the other's best address. */
struct link_route route_between(struct station *from, struct station *to);

/* Asks room() again only after writable(). Returns its first answer other than 0. */
int await_room(struct station *station, const struct link_route *route);

/* Queues one datagram without flushing, and returns 0 or an errno. */
int queue_bytes(struct station *station, const struct link_route *route, const void *bytes,
                size_t size);

/* Sends one datagram and waits for it. */
void deliver_on(struct station *from, const struct link_route *route, struct station *to);
void deliver(struct station *from, struct station *to);

/* Tells the link that the route to itself has gone quiet. */
void recheck(struct station *station);

/* Repeats a datagram, with recheck() as an endpoint would call it, until one arrives. */
void deliver_eventually(struct station *from, struct station *to);

struct message {
    const struct iovec *pieces;
    size_t count;
    size_t size;
    struct link_loan *loan;
};

struct message lend_message(struct station *station, const struct iovec *pieces, size_t count);

/* Sends one train from `position`, each head giving its place. Returns the position after it. */
size_t send_train(struct station *station, const struct link_route *route,
                  const struct message *message, size_t position);

/* Has a station put the next message together, in `message`. */
void expect_message(struct station *station, size_t size);
void check_message(struct station *station, const struct message *message);

/* Sends a whole message, acknowledging train by train, checks it and ends the loan. */
void send_message(struct station *from, struct station *to, const struct iovec *pieces,
                  size_t count);

/* Bytes that differ from place to place, freed by stations_clear(). */
uint8_t *patterned(size_t size);

bool is_about(const struct help_report *report, const char *topic, const char *words);

/* The allocation with this number fails, counting from 1 and from when it is set. */
extern unsigned failing_allocation;

#endif
