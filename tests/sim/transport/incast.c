/* Many live peers write to one hub at the same moment. TEST_PEERS says how many.
 *
 * The hub has half a core and a short queue, so that most of what is sent to it is lost. The
 * world's own loop looks at every host for each packet, which is too slow here: this one moves in
 * ticks. */
#include <stdio.h>

#include "tests/sim/transport/heap.h"
#include "tests/sim/transport/world.h"
#include "tests/support/unit.h"

#define PEERS_DEFAULT 4000
#define TICK (250 * MICROSECOND)
#define TIME_LIMIT (1000 * SECOND)

/* What half a core takes, and what a socket with the usual limits holds. */
#define PACKET_COST (20 * MICROSECOND)
#define INBOX_PACKETS 256

static struct incast {
    size_t peers;
    uint64_t *due; /* when each host is next looked at */
    size_t received, acknowledged, ended;
    uint64_t hub_packets; /* sent and read */
} incast;

static uint64_t hub_counter(const char *name)
{
    uint64_t value = 0;

    CHECK(oob_counter(world.hosts[0].endpoint, name, &value) == OOB_OK);
    return value;
}

static unsigned note_packet(const struct packet *packet)
{
    incast.due[network_host_of(&packet->target)] = 0;
    return 1;
}

static void take_turn(struct host *host)
{
    oob_event *event;

    CHECK(oob_process(host->endpoint) == OOB_OK);
    while ((event = oob_next_event(host->endpoint))) {
        incast.received += oob_event_type(event) == OOB_EVENT_MESSAGE;
        incast.acknowledged += oob_event_type(event) == OOB_EVENT_SENT;
        incast.ended += oob_event_type(event) == OOB_EVENT_DISCONNECTED;
        oob_event_free(event);
    }
}

static void run_hub(struct host *hub)
{
    hub->paused_until = MAX(hub->paused_until, world.now);
    while (hub->paused_until < world.now + TICK && world_readable_at(hub) <= world.now) {
        uint64_t before = incast.hub_packets;

        take_turn(hub);
        incast.hub_packets = hub_counter("packets_sent") + hub_counter("packets_received");
        hub->paused_until += MICROSECOND + (incast.hub_packets - before) * PACKET_COST;
    }
}

/* Returns whether any host has more to do. The hub goes last, so that a packet has always arrived
 * when its host is looked at. */
static bool tick(void)
{
    bool is_busy = network_next_arrival() != NEVER;

    world.now += TICK;
    network_deliver();
    for (size_t i = 1; i <= incast.peers; i++) {
        if (incast.due[i] <= world.now) {
            take_turn(&world.hosts[i]);
            incast.due[i] = world_readable_at(&world.hosts[i]);
        }
        is_busy |= incast.due[i] < world.now + SECOND;
    }
    run_hub(&world.hosts[0]);
    return is_busy || world_readable_at(&world.hosts[0]) < world.now + SECOND;
}

static void begin(size_t peers, const struct iovec *message)
{
    world_begin(unit_seed(), peers + 1);
    incast = (struct incast){.peers = peers, .due = heap_own((peers + 1) * sizeof *incast.due)};
    network.inbox_depth = INBOX_PACKETS;
    network.tap = note_packet;

    for (size_t i = 0; i <= peers; i++)
        REQUIRE(world_open(&world.hosts[i], NULL) == OOB_OK);
    for (size_t i = 1; i <= peers; i++) {
        oob_endpoint *endpoint = world.hosts[i].endpoint;
        oob_peer hub;

        REQUIRE(oob_connect(endpoint, oob_address(world.hosts[0].endpoint), &hub, NULL) == OOB_OK);
        REQUIRE(oob_sendv(endpoint, hub, 0, message, 1, 0, NULL) == OOB_OK);
    }
}

/* What a peer cost the hub, on average. */
struct cost {
    uint64_t time;  /* until the last acknowledgement */
    double packets; /* sent, until all had come to rest */
};

static struct cost run(size_t peers, size_t size)
{
    static char bytes[100000];

    begin(peers, &(struct iovec){bytes, size});
    uint64_t start = world.now;
    while (incast.acknowledged < peers) {
        REQUIRE(world.now - start < TIME_LIMIT);
        tick();
    }

    uint64_t time = world.now - start;
    while (tick())
        REQUIRE(world.now - start < TIME_LIMIT);

    double sent = (double)hub_counter("packets_sent") / (double)peers;
    printf("# %zu peers, %zu bytes each: %.2f s; for a peer the hub sent %.1f packets and read "
           "%.1f, of %.1f; %zu ended\n",
           peers, size, (double)time / (double)SECOND, sent,
           (double)hub_counter("packets_received") / (double)peers,
           (double)(network.sent[NET_UD] + network.sent[NET_UDP]) / (double)peers - sent,
           incast.ended);
    CU_ASSERT(incast.received == peers && incast.ended == 0);

    network.tap = NULL;
    for (size_t i = 0; i <= peers; i++)
        world.hosts[i].ports[NET_UD].is_mute = world.hosts[i].ports[NET_UDP].is_mute = true;
    free(incast.due);
    world_end();
    return (struct cost){time / peers, sent};
}

static size_t peers_wanted(void)
{
    const char *text = getenv("TEST_PEERS");

    return text ? strtoul(text, NULL, 10) : PEERS_DEFAULT;
}

TEST(each_of_many_peers_costs_a_hub_few_packets_and_little_time)
{
    for (size_t peers = peers_wanted() / 10; peers <= peers_wanted(); peers *= 10) {
        struct cost cost = run(peers, 100);

        CU_ASSERT(cost.packets <= 10 && cost.time <= 30 * PACKET_COST);
    }
}

TEST(no_live_peer_is_given_up_among_many_large_messages)
{
    run(peers_wanted() / 2, 100000);
}
