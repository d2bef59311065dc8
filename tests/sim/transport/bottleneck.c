/* Senders share a slow link with one another and with TCP, and tell its losses from other kinds. */
#include <stdio.h>

#include "oob/endpoint/peers.h"
#include "tests/sim/transport/pair.h"

#define LINK_BYTES_A_SECOND 12500000 /* 100 Mbit/s */
#define KIB ((size_t)1024)
#define MESSAGE_SIZE (256 * KIB)
#define SENDERS_MAX 32
#define TCP_SEGMENT_SIZE 1472
#define TCP_WINDOW_MAX 1024

struct setting {
    size_t senders;
    size_t queue_bytes;
    uint16_t mtu;
    uint64_t stagger;   /* between the senders' starts */
    size_t tcp_packets; /* the most that a TCP flow, which starts first, has under way; or 0 */
};

struct outcome {
    double share, tcp_share; /* of the link */
    double resent;           /* of the senders' packets */
    double jain;
    size_t narrowings;
};

/* CUBIC as it acts on a short path: RFC 9438 section 4.3. It learns each packet's fate in turn. */
static struct tcp {
    double window, threshold, most;
    uint64_t sent, settled, next_round, delivered;
    struct {
        uint64_t at;
        bool is_lost;
    } fates[TCP_WINDOW_MAX];
} tcp;

static void tcp_send(void)
{
    for (; (double)(tcp.sent - tcp.settled) + 1 <= MIN(tcp.window, tcp.most); tcp.sent++) {
        bool is_lost = network_squeeze(TCP_SEGMENT_SIZE) == NEVER;

        tcp.fates[tcp.sent % TCP_WINDOW_MAX].is_lost = is_lost;
        tcp.fates[tcp.sent % TCP_WINDOW_MAX].at =
            network.bottleneck.idle_at + 2 * network.latency + world_between(0, 100 * MICROSECOND);
    }
}

static uint64_t tcp_deadline(void)
{
    return tcp.settled < tcp.sent ? tcp.fates[tcp.settled % TCP_WINDOW_MAX].at : NEVER;
}

static void tcp_turn(void)
{
    for (; tcp_deadline() <= world.now; tcp.settled++) {
        if (!tcp.fates[tcp.settled % TCP_WINDOW_MAX].is_lost) {
            tcp.delivered++;
            tcp.window += tcp.window < tcp.threshold ? 1 : 0.53 / tcp.window;
        } else if (tcp.settled >= tcp.next_round) {
            tcp.next_round = tcp.sent;
            tcp.window = tcp.threshold = MAX(0.7 * tcp.window, 2);
        }
    }
    tcp_send();
}

static struct channel *channels[SENDERS_MAX];
static size_t started;

static struct peer *peer_behind(const struct channel *channel)
{
    return peers_find(&channel->owner->host->endpoint->peers, channel->handle);
}

static uint64_t acknowledged(const struct channel *channel)
{
    return peer_behind(channel)->connection.traffic->flight.received;
}

/* Keeps the senders busy. Returns how often one was seen to use less than its port's MTU. */
static size_t run(uint64_t duration)
{
    size_t narrowings = 0;

    for (uint64_t end = world.now + duration; world.now < end;) {
        uint64_t until = MIN(world.now + 2 * MILLISECOND, end);

        for (size_t i = 0; i < started; i++) {
            struct peer *peer = peer_behind(channels[i]);

            while (connection_unsent(&peer->connection) < 2 * MESSAGE_SIZE)
                ledger_send(channels[i], MESSAGE_SIZE, 0);
            narrowings += peer->route.mtu < channels[i]->owner->host->ports[NET_UDP].mtu;
        }
        while (world.now < until) {
            world_step(MIN(until, tcp_deadline()));
            tcp_turn();
        }
    }
    return narrowings;
}

static void begin(const struct setting *setting)
{
    ledger_begin(unit_seed(), setting->senders + 1);
    network.tap = NULL;
    network.bottleneck = (struct bottleneck){.bytes_a_second = LINK_BYTES_A_SECOND,
                                             .queue_bytes = setting->queue_bytes};
    tcp = (struct tcp){
        .window = 10, .threshold = TCP_WINDOW_MAX, .most = (double)setting->tcp_packets};
    started = 0;
    network.faults[NET_UDP] =
        (struct faults){.reordering = 100, .jitter = setting->queue_bytes ? 50 * MICROSECOND : 0};

    for (size_t i = 0; i < world.host_count; i++) {
        world.hosts[i].ports[NET_UDP].mtu = setting->mtu;
        ledger_start(&world.hosts[i], OPTIONS("link", "udp"));
    }
}

static struct outcome compete(struct setting setting, uint64_t duration)
{
    struct outcome outcome = {0};
    uint64_t before[SENDERS_MAX] = {0};
    double sum = 0;
    double squares = 0;
    double packets = 0;

    begin(&setting);
    while (started < setting.senders) {
        outcome.narrowings += run(setting.stagger);
        channels[started] = ledger_connect(world.hosts[started + 1].context, world.hosts, NETS);
        started++;
    }
    outcome.narrowings += run(SECOND);

    for (size_t i = 0; i < started; i++)
        before[i] = acknowledged(channels[i]);
    tcp.delivered = 0;
    outcome.narrowings += run(duration);

    double capacity = (double)LINK_BYTES_A_SECOND * (double)duration / SECOND;
    for (size_t i = 0; i < started; i++) {
        double bytes = (double)(acknowledged(channels[i]) - before[i]);

        sum += bytes;
        squares += bytes * bytes;
        outcome.resent += (double)counter(channels[i]->owner, "retransmits");
        packets += (double)counter(channels[i]->owner, "packets_sent");
    }
    outcome.share = sum / capacity;
    outcome.tcp_share = (double)tcp.delivered * TCP_SEGMENT_SIZE / capacity;
    outcome.resent /= packets;
    outcome.jain = sum * sum / ((double)started * squares);

    printf("# %zu senders, queue %zu KiB, MTU %u: share %.2f, TCP %.2f, resent %.3f, Jain %.2f\n",
           started, setting.queue_bytes / KIB, setting.mtu, outcome.share, outcome.tcp_share,
           outcome.resent, outcome.jain);
    ledger_end();
    return outcome;
}

TEST(a_sender_and_tcp_each_get_a_fair_share)
{
    static const struct setting settings[] = {
        {1, 192 * KIB, 1472, 0, TCP_WINDOW_MAX},
        {1, 192 * KIB, 1472, SECOND, TCP_WINDOW_MAX},
        {1, 48 * KIB, 1472, SECOND, TCP_WINDOW_MAX},

        /* Where the queue is on its own host, TCP puts only so much into it. */
        {1, 192 * KIB, 1472, SECOND, 4},
        {1, 192 * KIB, 1472, SECOND, 30},
    };

    for (size_t i = 0; i < sizeof settings / sizeof *settings; i++) {
        struct outcome outcome = compete(settings[i], 5 * SECOND);

        CU_ASSERT(outcome.share >= 0.3 && outcome.tcp_share >= 0.3);
        CU_ASSERT_EQUAL(outcome.narrowings, 0);
    }
}

TEST(many_senders_fill_a_link_evenly_with_few_losses_and_keep_their_mtu)
{
    static const struct setting settings[] = {
        {32, 192 * KIB, 1472, 0, 0},
        {32, 192 * KIB, 1472, 30 * MILLISECOND, 0},
        {32, 48 * KIB, 1472, 0, 0},
        {32, 192 * KIB, 4096, 0, 0},
    };

    for (size_t i = 0; i < sizeof settings / sizeof *settings; i++) {
        struct outcome outcome = compete(settings[i], 5 * SECOND);

        CU_ASSERT(outcome.share >= 0.85 && outcome.resent < 0.08 && outcome.jain > 0.9);
        CU_ASSERT_EQUAL(outcome.narrowings, 0);
    }
}

/* The queue holds fewer packets than there are senders, and their start weighs more. */
TEST(many_senders_of_jumbo_packets_also_lose_few)
{
    struct outcome outcome = compete((struct setting){32, 192 * KIB, 8972, 0, 0}, 20 * SECOND);

    CU_ASSERT(outcome.share >= 0.85 && outcome.resent < 0.08 && outcome.jain > 0.9);
    CU_ASSERT_EQUAL(outcome.narrowings, 0);
}

/* The packets that get through in a round trip. TCP's cut would leave about 13. */
TEST(random_loss_on_an_idle_path_is_not_taken_for_congestion)
{
    static const uint64_t latencies[] = {50 * MICROSECOND, 5 * MILLISECOND};

    for (size_t i = 0; i < sizeof latencies / sizeof *latencies; i++) {
        const uint64_t round_trips = 200;

        begin(&(struct setting){.senders = 1, .mtu = 1472});
        network.bottleneck.bytes_a_second = 0;
        network.latency = latencies[i];
        network.faults[NET_UDP].loss = 1;
        channels[0] = ledger_connect(world.hosts[1].context, world.hosts, NETS);
        for (size_t message = 0; message < 12; message++)
            ledger_send(channels[0], LEDGER_MESSAGE_MAX / 4, 0);
        CU_ASSERT(ledger_settle(10 * SECOND) < round_trips * 2 * network.latency);
        ledger_end();
    }
}

/* As at a slow receiver, which needs many packets at a time. Cuts as for congestion would leave 6.
 */
TEST(random_loss_behind_a_queue_that_never_overflows_is_not_taken_for_congestion)
{
    const size_t looks = 100;
    double windows = 0;

    begin(&(struct setting){.senders = 1, .queue_bytes = 8192 * KIB, .mtu = 4096});
    network.faults[NET_UDP].loss = 1;
    channels[started++] = ledger_connect(world.hosts[1].context, world.hosts, NETS);
    for (size_t i = 0; i < looks; i++) {
        run(40 * MILLISECOND);
        windows += peer_behind(channels[0])->connection.traffic->flight.congestion.window;
    }
    printf("# a mean window of %.0f packets\n", windows / (double)looks);
    CU_ASSERT(windows / (double)looks > 60);
    ledger_end();
}

static struct congestion after_loss_at_10_ms(double window, uint32_t least_ns, uint64_t now)
{
    struct congestion congestion;

    congestion_start(&congestion);
    congestion.window = window;
    congestion_sample(&congestion, least_ns, least_ns, now);
    congestion_sample(&congestion, 10 * MILLISECOND, 10 * MILLISECOND, now);
    congestion_lost(&congestion, 0, 1, now);
    return congestion;
}

/* As when many senders start together on a busy host. */
TEST(one_long_round_trip_does_not_make_a_crowded_queue_look_lossy)
{
    uint64_t now = SECOND;
    struct congestion congestion = after_loss_at_10_ms(19, 400 * MICROSECOND, now);

    /* The gaps between losses grow as the window shrinks. */
    for (uint64_t number = 1; number < 1000;) {
        now += 50 * MILLISECOND;
        congestion_sample(&congestion, 4 * MILLISECOND, 4 * MILLISECOND, now);
        congestion_lost(&congestion, number, number + 1, now);
        CU_ASSERT(congestion.is_congested);
        number += congestion.window > 4 ? 5 : 20;
    }
}

TEST(cuts_are_taken_back_when_losses_outlast_the_queue)
{
    uint64_t now = SECOND;
    struct congestion congestion = after_loss_at_10_ms(200, 100 * MICROSECOND, now);

    /* Each cut shortens the round trip. */
    for (uint32_t rtt_ns = 10 * MILLISECOND; rtt_ns > 2 * MILLISECOND; rtt_ns /= 2) {
        now += 50 * MILLISECOND;
        congestion_sample(&congestion, rtt_ns, rtt_ns, now);
    }
    congestion_lost(&congestion, 1, 2, now);
    CU_ASSERT(congestion.window < 100);

    congestion_lost(&congestion, 2, 3, now + 50 * MILLISECOND);
    CU_ASSERT(congestion.window > 190);
}

TEST(a_path_that_narrows_behind_a_full_queue_is_still_found)
{
    begin(&(struct setting){
        .senders = 1, .queue_bytes = 192 * KIB, .mtu = 1472, .tcp_packets = TCP_WINDOW_MAX});
    channels[started++] = ledger_connect(world.hosts[1].context, world.hosts, NETS);
    run(SECOND);

    network.faults[NET_UDP].path_mtu = 1000;
    run(100 * MILLISECOND);
    uint64_t before = acknowledged(channels[0]);
    CU_ASSERT(run(2 * SECOND) > 0 && acknowledged(channels[0]) > before + MESSAGE_SIZE);
    ledger_end();
}
