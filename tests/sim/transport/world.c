#include "tests/sim/transport/world.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include <sodium.h>

#include "oob/endpoint/poller.h"
#include "tests/sim/transport/fake_link.h"
#include "tests/sim/transport/heap.h"
#include "tests/sim/transport/nonces.h"

#define TURN_COST MICROSECOND
#define TURNS_MAX 5000000 /* more means that an endpoint spins */

struct world world;

uint64_t world_between(uint64_t low, uint64_t high)
{
    return random_between(&world.random, low, high);
}

bool world_percent(unsigned percent)
{
    return percent > 0 && random_percent(&world.random, percent);
}

void world_fail(const char *condition, const char *file, unsigned line)
{
    fprintf(stderr, "# %s:%u: %s, at %.6f s\n# replay: TEST_SEED=%" PRIu64 " TEST_SEEDS=1 %s\n",
            file, line, condition, (double)world.now / (double)SECOND, world.seed,
            program_invocation_name);
    abort();
}

static const char *random_name(void)
{
    return "seeded";
}

static uint32_t random_word(void)
{
    return (uint32_t)random_next(&world.random);
}

static void random_fill(void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        ((uint8_t *)bytes)[i] = (uint8_t)random_word();
}

void world_begin(uint64_t seed, size_t hosts)
{
    static randombytes_implementation seeded = {
        .implementation_name = random_name, .random = random_word, .buf = random_fill};

    /* libsodium draws bytes when it starts, which must not count towards the first seed. */
    randombytes_set_implementation(&seeded);
    CHECK(sodium_init() >= 0);
    world = (struct world){.seed = seed,
                           .random = seed,
                           .now = SECOND,
                           .key = WORLD_KEY,
                           .hosts = heap_own(hosts * sizeof *world.hosts),
                           .host_count = hosts};
    heap.calls = heap.failing = 0;
    network_begin();
    for (size_t i = 0; i < hosts; i++) {
        world.hosts[i].index = i;
        world.hosts[i].ports[NET_UD] = (struct port){.is_present = true, .mtu = 4096};
        world.hosts[i].ports[NET_UDP] = (struct port){.is_present = true, .mtu = 1472};
    }
}

void world_end(void)
{
    for (size_t i = 0; i < world.host_count; i++)
        world_close(&world.hosts[i]);
    network_end();
    nonces_forget();
    free(world.hosts);
    CHECK(heap.bytes == 0);
}

int world_open(struct host *host, const char *const *options)
{
    oob_config *config = oob_config_new();
    int status = config ? oob_config_set_key(config, world.key, OOB_KEY_MIN, NULL) : OOB_NO_MEMORY;

    if (status == OOB_OK)
        status = oob_config_set(config, "progress", "manual", NULL);
    for (; options && options[0] && status == OOB_OK; options += 2)
        status = oob_config_set(config, options[0], options[1], NULL);
    world.opening = host;
    if (status == OOB_OK)
        status = oob_open(config, &host->endpoint, NULL);
    if (status == OOB_OK)
        oob_fd(host->endpoint);
    oob_config_free(config);
    return status;
}

void world_close(struct host *host)
{
    oob_close(host->endpoint);
    host->endpoint = NULL;
}

uint64_t world_readable_at(const struct host *host)
{
    uint64_t time = host->poller.woken ? 0 : host->poller.armed_for;

    for (size_t i = 0; i < LINKS; i++)
        if (host->links[i])
            time = MIN(time, fake_link_readable_at(host->links[i]));
    return time;
}

static uint64_t turn_at(const struct host *host)
{
    return host->endpoint ? MAX(world_readable_at(host), host->paused_until) : NEVER;
}

bool world_step(uint64_t until)
{
    uint64_t next = network_next_arrival();

    for (size_t i = 0; i < world.host_count; i++)
        next = MIN(next, turn_at(&world.hosts[i]));
    if (next == NEVER && until == NEVER)
        return false;
    if (MAX(next, world.now) > until) {
        world.now = MAX(world.now, until);
        return false;
    }

    world.now = MAX(world.now, next);
    network_deliver();
    for (size_t i = 0; i < world.host_count; i++) {
        struct host *host = &world.hosts[i];

        if (host->is_waiting || turn_at(host) > world.now)
            continue;
        CHECK(++world.turns < TURNS_MAX);
        CHECK(oob_process(host->endpoint) == OOB_OK);
        if (host->after_turn)
            host->after_turn(host);
    }
    world.now += TURN_COST;
    return true;
}

void world_run(uint64_t duration)
{
    uint64_t until = world.now + duration;

    while (world_step(until))
        continue;
}

int poller_open(struct poller **poller)
{
    *poller = &world.opening->poller;
    **poller = (struct poller){.host = world.opening, .armed_for = NEVER};
    return 0;
}

void poller_close(struct poller *poller)
{
    *poller = (struct poller){.armed_for = NEVER};
}

uint64_t poller_now(void)
{
    return world.now;
}

int poller_watch(struct poller *poller, int fd, int owner)
{
    CHECK(poller->host && fd == owner);
    return 0;
}

void poller_unwatch(struct poller *poller, int fd)
{
    CHECK(poller->host && fd < LINKS);
}

int poller_fd(const struct poller *poller)
{
    (void)poller;
    return -1;
}

int poller_wake_fd(const struct poller *poller)
{
    (void)poller;
    return -1;
}

void poller_wake(struct poller *poller)
{
    poller->woken = true;
}

void poller_arm(struct poller *poller, uint64_t deadline)
{
    poller->armed_for = MIN(poller->armed_for, deadline);
}

/* While one host sleeps in here, the others go on. */
static void sleep_until_readable(struct host *host, int timeout_ms)
{
    uint64_t until = timeout_ms < 0 ? NEVER : world.now + (uint64_t)timeout_ms * MILLISECOND;

    host->is_waiting = true;
    while (world_readable_at(host) > world.now && world_step(until))
        continue;
    host->is_waiting = false;
    CHECK(until != NEVER || world_readable_at(host) <= world.now);
}

int poller_wait(struct poller *poller, int timeout_ms,
                struct poller_event events[POLLER_EVENTS_MAX])
{
    struct host *host = poller->host;
    int count = 0;

    if (timeout_ms != 0)
        sleep_until_readable(host, timeout_ms);
    poller->woken = false;
    if (poller->armed_for <= world.now)
        poller->armed_for = NEVER;
    for (int i = 0; i < LINKS; i++)
        if (host->links[i] && fake_link_readable_at(host->links[i]) <= world.now)
            events[count++] = (struct poller_event){i, i};
    return count;
}
