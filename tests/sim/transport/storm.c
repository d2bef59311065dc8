#include "tests/sim/transport/storm.h"

#include <stdlib.h>
#include <string.h>

#include "tests/sim/transport/fake_link.h"
#include "tests/sim/transport/heap.h"
#include "tests/sim/transport/ledger.h"

#define PICK(array) ((array)[world_between(0, sizeof(array) / sizeof *(array)-1)])

#define RECOVERY_LIMIT (3 * SECOND)
#define BEST_ROUTE_LIMIT (4 * SECOND)
#define ROUGH_TIMEOUT SECOND
#define RECORDINGS 64

static const uint16_t mtus[] = {256, 512, 1024, 1472, 2048, 4096, 8972, 16384};

static bool is_rough;
static bool has_net[NETS];

/* Whether addresses change. Peers that lose all of each other's cannot meet again, so the one on
 * NET_UDP then stays. */
static bool renumbers;
static struct packet *recordings[RECORDINGS];

static unsigned record(const struct packet *packet)
{
    struct wire_header header;

    /* The packets that can open a connection are the ones worth replaying. */
    if (world_percent(wire_read_header(packet->bytes, packet->size, &header) &&
                              !wire_is_short(header.kind)
                          ? 50
                          : 3)) {
        struct packet **place = &PICK(recordings);

        free(*place);
        *place = packet_copy(packet);
    }
    return ledger_tap(packet);
}

static void replay(void)
{
    for (size_t i = 0; i < RECORDINGS; i++)
        if (recordings[i] && world_percent(50))
            network_inject(packet_copy(recordings[i]));
}

static void start(struct host *host)
{
    static const char *const budgets[] = {"1", "20K", "200K", "16M"};
    static const char *const thresholds[] = {"1", "1000", "64K"};
    const char *send_budget = PICK(budgets);
    const char *receive_budget = PICK(budgets);
    const char *threshold = PICK(thresholds);
    const char *zero_copy = world_percent(70) ? "yes" : "no";

    for (size_t net = 0; net < NETS; net++)
        host->ports[net].is_down = false;
    while (!ledger_start(host, OPTIONS("send_budget", send_budget, "receive_budget", receive_budget,
                                       "zero_copy", zero_copy, "zero_copy_threshold", threshold,
                                       "peer_timeout", is_rough ? "1s" : "30s", "link",
                                       has_net[NET_UDP] ? "auto" : "ud")))
        continue;
    if (world_percent(50))
        host->endpoint->protocol.closed.capacity = 1;

    /* Few storms are busy enough to bring AES about by themselves. */
    if (world_percent(60))
        host->endpoint->protocol.aes = aes_keys_new();
    host->endpoint->protocol.prefers_poly1305 = world_percent(30);
}

static void build(void)
{
    static const uint64_t latencies[] = {2, 50, 500, 5000};
    static const size_t depths[] = {1, 8, 100, 1 << 20, 1 << 20};

    has_net[NET_UD] = world_percent(70);
    has_net[NET_UDP] = !has_net[NET_UD] || world_percent(70);
    has_net[NET_SPARE] = has_net[NET_UDP] && world_percent(40);
    renumbers = has_net[NET_UDP] && world_percent(50);
    network.latency = PICK(latencies) * MICROSECOND;
    network.hides_sources = world_percent(15);
    network.queue_depth = PICK(depths);
    network.inbox_depth = 4 * PICK(depths);

    /* The bound on recovery is for stalls, not for a network that is simply too thin. */
    if (network.latency > MILLISECOND)
        network.inbox_depth *= 16;
    network.tap = record;

    for (size_t i = 0; i < world.host_count; i++) {
        for (size_t net = 0; net < NETS; net++)
            world.hosts[i].ports[net] =
                (struct port){.is_present = has_net[net], .mtu = PICK(mtus)};
        start(&world.hosts[i]);
    }
}

static enum net some_net(void)
{
    enum net net;

    do
        net = (enum net)world_between(0, NETS - 1);
    while (!has_net[net]);
    return net;
}

static void change_weather(struct faults *faults)
{
    static const unsigned losses[] = {0, 0, 1, 5, 20, 50};
    static const unsigned rates[] = {0, 0, 2, 25};

    faults->loss = PICK(losses);
    faults->duplication = PICK(rates);
    faults->reordering = PICK(rates);
    faults->corruption = PICK(rates);
    faults->jitter = network.latency << world_between(0, 6);
    faults->path_mtu = world_percent(20) ? world_between(LINK_MTU_MIN, 5000) : 0;
    if (world_percent(30))
        faults->silent_until = world.now + world_between(0, 50 * MILLISECOND);
}

static void upset_port(struct host *host, enum net net)
{
    struct port *port = &host->ports[net];

    switch (world_between(0, 4)) {
    case 0:
        port->is_deaf = !port->is_deaf;
        return;
    case 1:
        port->is_mute = !port->is_mute;
        return;
    case 2:
        port->is_down = !port->is_down && !(renumbers && net == NET_UDP);
        break;
    case 3:
        port->mtu = PICK(mtus);
        break;
    default:
        if (renumbers && net != NET_UDP && port->generation < 15)
            port->generation++;
    }
    fake_link_announce(host, net);
}

static struct channel *some_channel(struct program *program)
{
    struct host *far_host = &world.hosts[world_between(0, world.host_count - 1)];
    struct channel *channel = program->channels;
    enum net net = some_net();

    for (uint64_t skip = world_between(0, program->channel_count); channel && skip > 0; skip--)
        channel = channel->next;
    if (channel && !channel->is_ended)
        return channel;
    if (far_host == program->host)
        return NULL;

    bool is_steady = !renumbers || net == NET_UDP;
    return ledger_connect(program, far_host, is_steady && world_percent(30) ? net : NETS);
}

static void send_some(struct channel *channel)
{
    static const size_t sizes[] = {0, 8, 64, 64, 300, 300, 2000, 2000, 9000, 40000, 150000};
    size_t most = PICK(sizes);

    for (uint64_t count = world_between(1, most > 2000 ? 2 : 12); count > 0; count--) {
        size_t size = world_between(0, most);
        unsigned how = world_percent(50) ? SEND_LENT : 0;

        if (size <= OOB_URGENT_MAX && world_percent(20))
            how |= SEND_URGENT;
        ledger_send(channel, size, how | (world_percent(20) ? SEND_SECRET : 0));
    }
}

static void end_something(struct program *program, struct channel *channel)
{
    struct host *host = program->host;

    if (channel && world_percent(50)) {
        ledger_disconnect(channel);
        return;
    }
    host->paused_until = 0;
    if (world_percent(40))
        ledger_shutdown(program, (int)world_between(0, 300));
    else
        ledger_stop(program, world_percent(60));
    start(host);
}

static void act(void)
{
    struct host *host = &world.hosts[world_between(0, world.host_count - 1)];
    struct program *program = host->context;
    struct channel *channel = some_channel(program);
    uint64_t choice = world_between(0, 99);

    if (choice < 8) {
        change_weather(&network.faults[some_net()]);
    } else if (choice < 18) {
        upset_port(host, some_net());
    } else if (choice < 21) {
        host->paused_until = world.now + world_between(0, 400 * MILLISECOND);
    } else if (choice < 25) {
        replay();
    } else if (choice < 29) {
        program->hoards = !program->hoards;
        ledger_release(program, world_between(0, 20));
    } else if (choice < 37 && is_rough) {
        end_something(program, channel);
    } else if (choice < 39 && channel) {
        ledger_ping(channel, (int)world_between(1, 200));
    } else if (choice < 41 && channel && is_rough) {
        CHECK(oob_watch(host->endpoint, channel->handle,
                        (int)world_between(0, 4) * 200 - 1 + (int)world_between(0, 1)) == OOB_OK);
    } else if (channel) {
        send_some(channel);
    }
}

static void calm(void)
{
    memset(network.faults, 0, sizeof network.faults);
    for (size_t i = 0; i < world.host_count; i++) {
        struct host *host = &world.hosts[i];
        struct program *program = host->context;

        for (enum net net = 0; net < NETS; net++) {
            struct port *port = &host->ports[net];

            if (port->is_down)
                fake_link_announce(host, net);
            port->is_down = port->is_deaf = port->is_mute = false;
        }
        host->paused_until = 0;
        program->hoards = false;
        ledger_release(program, SIZE_MAX);
        for (struct channel *channel = program->channels; is_rough && channel;
             channel = channel->next)
            oob_watch(host->endpoint, channel->handle, OOB_WATCH_OFF);
    }
}

static bool is_on_best_route(const struct channel *channel)
{
    oob_table *routes;
    enum net best = has_net[NET_UD] ? NET_UD : NET_UDP;

    CHECK(oob_list_routes(channel->owner->host->endpoint, channel->handle, &routes) == OOB_OK);
    bool is_best =
        strcmp(oob_table_get(routes, 0, "active"), "yes") == 0 &&
        strcmp(oob_table_get(routes, 0, "device"), best == NET_UD ? "net0" : "net1") == 0;
    oob_table_free(routes);
    return is_best;
}

/* Traffic must find its way back to the best route. */
static void return_to_best_route(void)
{
    struct channel *channel = ledger_connect(world.hosts[0].context, &world.hosts[1], NETS);
    uint64_t until = world.now + BEST_ROUTE_LIMIT;

    CHECK(channel);
    do {
        CHECK(world.now < until);
        ledger_send(channel, 100, 0);
        world_run(100 * MILLISECOND);
    } while (!is_on_best_route(channel));
}

void storm_run(struct storm *storm)
{
    static const uint64_t pauses[] = {0, 10, 1000, 1000, 20000, 20000, 300000};
    uint64_t shape = storm->seed;

    ledger_begin(storm->seed, random_between(&shape, 2, 4));
    heap.failing = storm->failing_allocation;
    is_rough = world_percent(50) || heap.failing;
    ledger.allows_endings = storm->had_endings = is_rough;
    build();

    for (enum net net = 0; net < NETS; net++)
        if (world_percent(60))
            change_weather(&network.faults[net]);
    for (uint64_t actions = world_between(5, 80); actions > 0; actions--) {
        act();
        world_run(world_between(0, PICK(pauses) * MICROSECOND));
    }

    calm();
    storm->recovery = ledger_settle(RECOVERY_LIMIT + (is_rough ? ROUGH_TIMEOUT : 0));
    if (!is_rough) {
        return_to_best_route();
        ledger_settle(RECOVERY_LIMIT);
        CHECK(ledger.delivered == ledger.sent);
    }
    replay();
    ledger_rest();

    storm->messages = ledger.delivered;
    storm->packets = network.sent[NET_UD] + network.sent[NET_UDP] + network.sent[NET_SPARE];
    storm->allocations = heap.calls;
    ledger_end();
    for (size_t i = 0; i < RECORDINGS; i++) {
        free(recordings[i]);
        recordings[i] = NULL;
    }
}
