#include "oob/proto/congestion.h"

/* In packets. */
#define WINDOW_FIRST 16.0
#define WINDOW_MIN 2.0
#define WINDOW_MIN_CONGESTED 0.05
#define WINDOW_MAX 512.0

/* A queue shows as a round trip that is QUEUE_DELAY over the least one. That is a difference and
 * no ratio, because a latecomer's least round trip already holds most of the queue. Below
 * QUEUE_RTT, the delay is more likely the two hosts' own work. */
#define QUEUE_DELAY (200 * MICROSECOND)
#define QUEUE_RTT MILLISECOND
#define LONG_QUEUE_RTT (3 * MILLISECOND)
#define CALM_SAMPLES 16

/* Without a queue, at a loss rate p, the window settles at GAIN_A_ROUND / (COST_A_LOSS * p). */
#define GAIN_A_ROUND 2.0
#define COST_A_LOSS 2.0

/* With one, the cut is CUBIC's (RFC 9438 section 4.6). A small window means many senders, who
 * would overrun the queue at once if each added a packet a round: so the gain for each acknowledged
 * packet has a limit too. A queue holds few jumbo packets, so there is also one in bytes. It widens
 * with the window, to keep up with TCP. */
#define CONGESTED_CUT 0.7
#define CONGESTED_GAIN_A_ROUND 1.0
#define CONGESTED_GAIN_A_PACKET (1.0 / 44)
#define CONGESTED_GAIN_BYTES(window) MAX(114, 60 + 25 * (window))

/* A drain stays if the round trip falls to DRAIN_KEPT, as it does when this sender has half the
 * queue. If not, the next follows some growth of the window, or an interval. TCP's own share of its
 * host's queue is about DRAIN_WINDOW_MIN packets. */
#define DRAIN_KEPT 0.84
#define DRAIN_GROWTH 1.2
#define DRAIN_WINDOW_MIN 4.0
#define DRAIN_INTERVAL (250 * MILLISECOND)
#define DRAIN_PAUSE (2 * SECOND)

/* A loss is stray if it comes at this share of the round trip that the full queue had, after this
 * many cuts that shortened it. Two within the interval mark the path as lossy for a time. */
#define STRAY_RTT_SHARE 0.7
#define STRAY_CUTS 2
#define STRAY_INTERVAL (200 * MILLISECOND)
#define LOSSY_TIME (2 * SECOND)

/* Losses may come too often for any drain to finish, so their cuts count too. But one of many
 * senders sees the round trip change for others' reasons: it has a tiny window, or losses close
 * together. */
#define SHORTENED_RTT_SHARE 0.5
#define LONE_LOSS_PACKETS 16

/* Pacing lets this much sending leave together, and two packets more. */
#define PACING_BURST MILLISECOND

void congestion_start(struct congestion *congestion)
{
    *congestion = (struct congestion){.window = WINDOW_FIRST,
                                      .threshold = WINDOW_MAX,
                                      .drain_at = NEVER,
                                      .drain_window = WINDOW_MAX};
}

bool congestion_is_possible(const struct congestion *congestion)
{
    return congestion->standing_ns > QUEUE_RTT;
}

static bool has_queue(const struct congestion *congestion, uint64_t delay)
{
    return congestion_is_possible(congestion) &&
           congestion->standing_ns > congestion->least_ns + delay;
}

static void undo_drain(struct congestion *congestion)
{
    congestion->window = MAX(congestion->window, congestion->undrained_window);
    congestion->undrained_window = 0;
}

/* `sent_at` is when the packet left whose round trip has just been seen. */
static void drain(struct congestion *congestion, uint32_t latest_ns, uint64_t sent_at)
{
    if (congestion->undrained_window > 0 && latest_ns > DRAIN_KEPT * congestion->undrained_rtt_ns) {
        undo_drain(congestion);
        congestion->drain_window = congestion->window * DRAIN_GROWTH;

        /* A host's connections try together, since they may fill a queue together. */
        congestion->drain_at = sent_at - sent_at % DRAIN_INTERVAL + DRAIN_INTERVAL;
        return;
    }

    congestion->helpful_cuts += congestion->undrained_window > 0;
    congestion->undrained_window = 0;
    congestion->drain_window = WINDOW_MAX;
    congestion->drain_at = 0;
    if (congestion->window <= DRAIN_WINDOW_MIN ||
        !has_queue(congestion, MAX(QUEUE_DELAY, congestion->least_ns / 2)))
        return;
    congestion->undrained_window = congestion->window;
    congestion->undrained_rtt_ns = congestion->standing_ns;
    congestion->window *= CONGESTED_CUT;
    congestion->threshold = congestion->window;
    congestion->is_congested = true;

    /* It is a round trip later now, and the cut takes another to reach the queue. */
    congestion->drain_at = sent_at + 2 * (uint64_t)latest_ns;
}

void congestion_sample(struct congestion *congestion, uint32_t latest_ns, uint32_t smoothed_ns,
                       uint64_t sent_at)
{
    if (congestion->least_ns == 0 || latest_ns < congestion->least_ns)
        congestion->least_ns = latest_ns;
    congestion->standing_ns = MIN(latest_ns, smoothed_ns);
    if (sent_at >= congestion->drain_at || congestion->window > congestion->drain_window)
        drain(congestion, latest_ns, sent_at);

    congestion->calm_samples =
        has_queue(congestion, QUEUE_DELAY) ? 0 : congestion->calm_samples + 1;
    if (congestion->is_congested && congestion->calm_samples >= CALM_SAMPLES) {
        congestion->is_congested = false;
        congestion->window = MAX(congestion->window, WINDOW_MIN);
    }
}

static double gain_a_packet(const struct congestion *congestion, uint16_t size)
{
    double window = congestion->window;

    if (congestion->is_congested) {
        double most = MIN(CONGESTED_GAIN_A_PACKET, CONGESTED_GAIN_BYTES(window) / size);

        return MIN(CONGESTED_GAIN_A_ROUND / window, most);
    }

    /* Doubling a window that already fills a queue would only overrun it. */
    if (window < congestion->threshold &&
        !has_queue(congestion, MAX(QUEUE_RTT, congestion->least_ns / 2)))
        return 1;
    return GAIN_A_ROUND / window;
}

void congestion_acknowledged(struct congestion *congestion, uint32_t packets, uint16_t size,
                             uint32_t in_flight)
{
    if (packets == 0 || 2.0 * in_flight < congestion->window)
        return;

    double grown = congestion->window + packets * gain_a_packet(congestion, size);
    congestion->window = MIN(grown, WINDOW_MAX);
}

/* After a loss in a queue. If it is long though the latest drain failed, others fill it, and would
 * only take what we left. */
static void plan_drain(struct congestion *congestion)
{
    if (congestion->drain_at == NEVER) {
        congestion->drain_at = 0;
    } else if (congestion->drain_window < WINDOW_MAX && congestion->standing_ns > LONG_QUEUE_RTT) {
        congestion->drain_at += DRAIN_PAUSE;
        congestion->drain_window = WINDOW_MAX;
    }
}

/* A slow receiver shows as a queue too, but one that drops nothing. */
static void judge_loss(struct congestion *congestion, uint64_t number, uint64_t now)
{
    if (congestion->standing_ns >= STRAY_RTT_SHARE * congestion->full_rtt_ns) {
        /* With a small window, a long round trip is others' doing, or a host that was not running.
         */
        if (congestion->window > WINDOW_FIRST)
            congestion->full_rtt_ns = MAX(congestion->full_rtt_ns, congestion->standing_ns);
        congestion->helpful_cuts = 0;
        return;
    }
    if (congestion->helpful_cuts < STRAY_CUTS) {
        congestion->helpful_cuts +=
            congestion->standing_ns < SHORTENED_RTT_SHARE * congestion->full_rtt_ns &&
            congestion->window > DRAIN_WINDOW_MIN &&
            number >= congestion->next_round + LONE_LOSS_PACKETS;
        return;
    }

    if (now - congestion->stray_at < STRAY_INTERVAL) {
        congestion->lossy_until = now + LOSSY_TIME;
        congestion->is_congested = false;
        congestion->window = MAX(congestion->window, congestion->uncut_window);
        congestion->full_rtt_ns = 0;
        congestion->drain_at = NEVER;
        congestion->drain_window = WINDOW_MAX;
    }
    congestion->stray_at = now;
}

void congestion_lost(struct congestion *congestion, uint64_t number, uint64_t next_number,
                     uint64_t now)
{
    bool is_first = number >= congestion->next_round;

    /* Others may have lost packets too, and their cuts would pass for the drain's effect. */
    undo_drain(congestion);
    if (is_first && now >= congestion->lossy_until)
        judge_loss(congestion, number, now);
    if (now >= congestion->lossy_until && has_queue(congestion, QUEUE_DELAY)) {
        if (!congestion->is_congested)
            congestion->uncut_window = congestion->window;
        congestion->is_congested = true;
        congestion->calm_samples = 0;
        plan_drain(congestion);
    }
    if (is_first) {
        congestion->next_round = next_number;
        congestion->floor = congestion->window / 2;
    }

    double cut = is_first && congestion->is_congested ? congestion->window * CONGESTED_CUT
                                                      : congestion->window - COST_A_LOSS;
    double least = congestion->is_congested ? WINDOW_MIN_CONGESTED : WINDOW_MIN;
    congestion->window = congestion->threshold = MAX(cut, MAX(congestion->floor, least));
}

void congestion_collapse(struct congestion *congestion)
{
    congestion->threshold = MAX(congestion->threshold, congestion->window);
    congestion->window = MIN(congestion->window, WINDOW_MIN);
    congestion->floor = MIN(congestion->floor, congestion->window);
    congestion->undrained_window = 0;
}

static double packets_a_nanosecond(const struct congestion *congestion)
{
    return congestion->window / congestion->standing_ns;
}

void congestion_pace(struct congestion *congestion, uint32_t sent, uint64_t now)
{
    double rate = packets_a_nanosecond(congestion);
    double tokens = congestion->tokens + rate * (double)(now - congestion->filled_at);

    tokens = MIN(tokens, 2 + rate * PACING_BURST) - sent;
    congestion->tokens = MAX(tokens, 0);
    congestion->filled_at = now;
}

uint64_t congestion_resume_at(const struct congestion *congestion)
{
    return congestion->filled_at + MICROSECOND +
           (uint64_t)((1 - congestion->tokens) / packets_a_nanosecond(congestion));
}
