/* Real endpoints on simulated hosts. The world stands in for the poller, the links and libsodium's
 * random bytes, so that one seed fixes all that happens.
 *
 * An endpoint gets a turn only when its descriptor would be readable. */
#ifndef TESTS_SIM_TRANSPORT_WORLD_H
#define TESTS_SIM_TRANSPORT_WORLD_H

#include "oob/endpoint/state.h"
#include "tests/sim/transport/network.h"
#include "tests/support/random.h"

/* Ends the program, saying how to replay it. */
#define CHECK(condition) ((condition) ? (void)0 : world_fail(#condition, __FILE__, __LINE__))

#define OPTIONS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define WORLD_KEY "the key of every simulated job.."

struct poller {
    struct host *host;
    bool woken;
    uint64_t armed_for;
};

struct host {
    size_t index;
    struct port ports[NETS];
    struct fake_link *links[LINKS];
    struct poller poller;

    oob_endpoint *endpoint;
    uint64_t paused_until;
    bool is_waiting; /* inside a call that blocks */
    void (*after_turn)(struct host *host);
    void *context;
};

struct world {
    uint64_t seed, random;
    uint64_t now;
    uint64_t turns;
    const char *key; /* for the next endpoint: 32 bytes */
    struct host *hosts;
    size_t host_count;
    struct host *opening;
};

extern struct world world;

/* Each host starts with a port on NET_UD and on NET_UDP, and without an endpoint. */
void world_begin(uint64_t seed, size_t hosts);

/* Closes all endpoints, and checks that they leave nothing allocated. */
void world_end(void);

/* Returns the status of oob_open(). `options` is from OPTIONS(), or NULL. */
int world_open(struct host *host, const char *const *options);
void world_close(struct host *host);

/* When the host's descriptor is next readable. */
uint64_t world_readable_at(const struct host *host);

/* Lets the next thing happen. False if there is none until `until`, which it then is. */
bool world_step(uint64_t until);
void world_run(uint64_t duration);

uint64_t world_between(uint64_t low, uint64_t high);
bool world_percent(unsigned percent);

_Noreturn void world_fail(const char *condition, const char *file, unsigned line);

#endif
