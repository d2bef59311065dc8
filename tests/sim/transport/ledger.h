/* Programs that use the simulated endpoints, and the book of all that they send. Every event is
 * checked against the promises as it is raised. */
#ifndef TESTS_SIM_TRANSPORT_LEDGER_H
#define TESTS_SIM_TRANSPORT_LEDGER_H

#include "tests/sim/transport/world.h"

#define LEDGER_MESSAGE_MAX ((size_t)4 << 20)

/* What a program knows of one handle. */
struct channel {
    struct channel *next;
    struct program *owner;
    oob_peer handle;
    struct host *far_host;   /* NULL until that is known */
    struct program *far_end; /* likewise */
    oob_peer far_handle;     /* under which its messages arrive there */

    struct message *last_sent[2]; /* ordinary, and urgent */
    size_t received;
    size_t pings; /* that have not ended */
    bool is_connected, is_ended;
    int status;     /* of its OOB_EVENT_DISCONNECTED */
    char topic[32]; /* likewise */
    uint64_t ended_at;
};

/* One life of a host's endpoint. */
struct program {
    struct program *next;
    struct host *host;
    bool is_over;
    struct channel *channels;
    size_t channel_count;

    bool hoards; /* it frees no message */
    struct hoarded *hoard;
    size_t hoard_bytes;
    uint64_t most_aside; /* for stalled senders, at one time */
    bool awaits_writable;
};

struct ledger {
    bool allows_endings; /* else any OOB_EVENT_DISCONNECTED is a failure */
    size_t sent, delivered;
    size_t largest; /* message so far */
    bool has_urgent;
};

extern struct ledger ledger;

enum {
    SEND_LENT = 1,
    SEND_SECRET = 2,
    SEND_URGENT = 4
};

/* These do world_begin() and world_end() as well. */
void ledger_begin(uint64_t seed, size_t hosts);
void ledger_end(void);

/* A tap that checks that no byte shows of a message that may not be sent in place. ledger_begin()
 * sets it. */
unsigned ledger_tap(const struct packet *packet);

/* NULL only if memory was refused or there is no route, here and in ledger_connect(). */
struct program *ledger_start(struct host *host, const char *const *options);

/* Closes the endpoint; a crash tells nobody. */
void ledger_stop(struct program *program, bool crashes);
int ledger_shutdown(struct program *program, int timeout_ms);

/* By the far host's address, or by its HOST:PORT on `net` unless that is NETS. */
struct channel *ledger_connect(struct program *program, struct host *far_host, enum net net);
void ledger_disconnect(struct channel *channel);
void ledger_ping(struct channel *channel, int timeout_ms);

/* Returns the call's status. */
int ledger_send(struct channel *channel, size_t size, unsigned how);

/* Frees up to `count` of the messages that the program has kept. */
void ledger_release(struct program *program, size_t count);

/* Runs until all that was promised has happened, which must be within `limit`. Returns how long
 * that took. */
uint64_t ledger_settle(uint64_t limit);

/* Runs until nothing is left to happen, and checks that the endpoints are at rest. */
void ledger_rest(void);

#endif
