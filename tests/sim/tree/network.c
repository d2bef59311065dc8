#include "tests/sim/tree/network.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include <uthash.h>

#include "runtime/util/memory.h"
#include "tests/support/random.h"

#define PACKET_BYTES 4096
#define PACKET_OVERHEAD_BYTES 128
#define RANDOM_RANGE 0x1p64
#define GENERATION_SHIFT 32

/* A peer is probed some times in a timeout, so its silence may have begun a little earlier. */
#define SKEW_PERCENT_MAX 20

/* One host's end of its connection to another. A connection that is made again after it was closed
 * is of the next generation. */
struct sim_end {
    uint64_t key;
    int host;
    int other;
    uint32_t generation;
    bool closed;
    double last_arrival_s; /* of what this end has sent */
    double cut_until_s;

    double timeout_s; /* 0 if it is not watched */
    bool counting;    /* the other end is silent */
    uint32_t timer;
    UT_hash_handle hh;
};

static uint64_t key_of(int host, int other)
{
    return cluster_peer(host) << GENERATION_SHIFT | cluster_peer(other);
}

static struct sim_end *find_end(const struct cluster *cluster, int host, int other)
{
    uint64_t key = key_of(host, other);
    struct sim_end *end;

    HASH_FIND(hh, cluster->ends, &key, sizeof key, end);
    return end;
}

static struct sim_end *end_of(struct cluster *cluster, int host, int other)
{
    struct sim_end *end = find_end(cluster, host, other);

    if (!end) {
        end = memory_new(1, sizeof *end);
        *end = (struct sim_end){.key = key_of(host, other), .host = host, .other = other};
        HASH_ADD(hh, cluster->ends, key, sizeof end->key, end);
    }
    return end;
}

tree_peer cluster_peer(int number)
{
    return (tree_peer)(number - CHANNEL_ROOT) + 1;
}

static tree_peer peer_of(const struct sim_end *end)
{
    return (tree_peer)end->generation << GENERATION_SHIFT | cluster_peer(end->other);
}

/* NULL if the handle is dead. */
static struct sim_end *open_end(const struct sim_host *host, tree_peer peer)
{
    struct sim_end *end =
        end_of(host->cluster, host->number, (int)(uint32_t)peer - 1 + CHANNEL_ROOT);

    return !end->closed && !host->dead && peer_of(end) == peer ? end : NULL;
}

static void schedule(struct cluster *cluster, enum sim_event_type type, const struct sim_end *from,
                     double time_s, struct tree_frame frame)
{
    events_add(&cluster->events, (struct sim_event){time_s, 0, type, from->host, from->other,
                                                    from->generation, frame});
}

/* ---- Silence ---- */

double network_blocked_until(const struct cluster *cluster, int from, int to)
{
    const struct sim_end *end = find_end(cluster, from, to);
    double until_s = MAX(cluster_host(cluster, to)->paused_until_s, end ? end->cut_until_s : 0);

    if (from == to)
        return until_s;
    return MAX(until_s, MAX(cluster_host(cluster, from)->isolated_until_s,
                            cluster_host(cluster, to)->isolated_until_s));
}

static void review(struct cluster *cluster, struct sim_end *end)
{
    const struct sim_end *far = find_end(cluster, end->other, end->host);
    bool silent = cluster_host(cluster, end->other)->dead ||
                  network_blocked_until(cluster, end->host, end->other) > cluster->now_s ||
                  (far && (far->generation > end->generation ||
                           (far->generation == end->generation && far->closed)));
    bool counting = silent && !end->closed && end->timeout_s > 0 &&
                    cluster_host(cluster, end->host)->paused_until_s <= cluster->now_s;

    if (counting == end->counting)
        return;

    end->counting = counting;
    end->timer++;
    if (counting) {
        double skew = (double)random_between(&cluster->random, 0, SKEW_PERCENT_MAX) / 100;

        events_add(&cluster->events,
                   (struct sim_event){.time_s = cluster->now_s + end->timeout_s * (1 - skew),
                                      .type = EVENT_SILENCE,
                                      .from = end->other,
                                      .to = end->host,
                                      .version = end->timer});
    }
}

void network_review(struct cluster *cluster)
{
    for (struct sim_end *end = cluster->ends; end; end = end->hh.next)
        review(cluster, end);
}

void cluster_cut(struct cluster *cluster, int one, int other, double seconds)
{
    struct sim_end *end = end_of(cluster, one, other);

    end->cut_until_s = MAX(end->cut_until_s, cluster->now_s + seconds);
    end_of(cluster, other, one)->cut_until_s = end->cut_until_s;
    network_review(cluster);
    if (end->cut_until_s < INFINITY)
        schedule(cluster, EVENT_RECOVERY, end, end->cut_until_s, (struct tree_frame){0});
}

void network_watch(void *context, tree_peer peer, enum tree_watch watch)
{
    struct sim_host *host = context;
    struct sim_end *end = open_end(host, peer);

    if (!end)
        return;

    end->timeout_s = tree_watch_timeout_s(watch, CLUSTER_PEER_TIMEOUT_S);
    end->counting = false;
    end->timer++;
    review(host->cluster, end);
}

/* ---- Opening and closing ---- */

static void reopen(struct sim_end *end, uint32_t generation)
{
    end->generation = generation;
    end->closed = false;
    end->timeout_s = 0;
}

tree_peer network_connect(void *context, const char *address)
{
    struct sim_host *host = context;
    long number = strtol(address, NULL, 10);

    if (number < CHANNEL_ROOT || number >= host->cluster->host_count || number == host->number)
        return TREE_PEER_NONE;

    struct sim_end *end = end_of(host->cluster, host->number, (int)number);

    if (end->closed)
        reopen(end, end->generation + 1);
    return peer_of(end);
}

static void close_end(struct cluster *cluster, struct sim_end *end)
{
    end->closed = true;
    review(cluster, end);
    review(cluster, end_of(cluster, end->other, end->host));
}

static void notify(struct cluster *cluster, const struct sim_end *end)
{
    if (!random_percent(&cluster->random, cluster->settings.lost_notice_percent))
        schedule(cluster, EVENT_CLOSED, end, cluster->now_s + cluster->settings.model->latency_s,
                 (struct tree_frame){0});
}

void network_disconnect(void *context, tree_peer peer)
{
    struct sim_host *host = context;
    struct sim_end *end = open_end(host, peer);

    if (end) {
        close_end(host->cluster, end);
        notify(host->cluster, end);
    }
}

void network_disconnect_all(struct sim_host *host)
{
    for (struct sim_end *end = host->cluster->ends; end; end = end->hh.next)
        if (end->host == host->number)
            network_disconnect(host, peer_of(end));
}

/* ---- Frames ---- */

static size_t size_of(const struct tree_frame *frame)
{
    return frame->parts[0].iov_len + (frame->part_count > 1 ? frame->parts[1].iov_len : 0);
}

static struct tree_frame keep(const struct tree_frame *frame)
{
    struct tree_frame kept = *frame;

    if (frame->msgbuf && frame->part_count == 1) {
        msgbuf_share(frame->msgbuf);
        return kept;
    }

    kept.msgbuf = msgbuf_new();
    for (size_t part = 0; part < frame->part_count; part++)
        msgbuf_append(kept.msgbuf, frame->parts[part].iov_base, frame->parts[part].iov_len);
    kept.parts[0] = (struct iovec){kept.msgbuf->bytes, kept.msgbuf->size};
    kept.part_count = 1;
    return kept;
}

bool network_send(void *context, tree_peer peer, const struct tree_frame *frame)
{
    struct sim_host *host = context;
    struct cluster *cluster = host->cluster;
    const struct cluster_model *model = cluster->settings.model;
    struct sim_end *end = open_end(host, peer);

    if (!end)
        return true;
    if (random_percent(&cluster->random, cluster->settings.refusal_percent)) {
        events_add(&cluster->events, (struct sim_event){.time_s = cluster->now_s + model->latency_s,
                                                        .type = EVENT_WRITABLE,
                                                        .from = host->number,
                                                        .to = host->number});
        return false;
    }

    size_t packets = size_of(frame) / PACKET_BYTES + 1;
    size_t lost = 0;

    for (size_t packet = 0; packet < packets + lost; packet++)
        lost += (double)random_next(&cluster->random) < model->loss * RANDOM_RANGE;

    size_t bytes = size_of(frame) + packets * PACKET_OVERHEAD_BYTES + lost * PACKET_BYTES;

    host->port_free_s =
        MAX(host->port_free_s, cluster->now_s) + (double)bytes / model->bytes_per_second;
    end->last_arrival_s = MAX(end->last_arrival_s, host->port_free_s + model->latency_s +
                                                       (lost ? model->retransmit_s : 0));
    host->frames_sent++;
    host->bytes_sent += (long)size_of(frame);
    schedule(cluster, EVENT_ARRIVE, end, end->last_arrival_s, keep(frame));
    return true;
}

static void arrive(struct cluster *cluster, struct sim_event event)
{
    const struct cluster_model *model = cluster->settings.model;
    struct sim_host *host = cluster_host(cluster, event.to);

    host->processor_free_s = MAX(host->processor_free_s, cluster->now_s) + model->frame_s +
                             (double)size_of(&event.frame) / model->bytes_per_second;
    event.time_s = host->processor_free_s;
    event.type = EVENT_DELIVER;
    msgbuf_share(event.frame.msgbuf);
    events_add(&cluster->events, event);
}

static void hang_up(struct cluster *cluster, struct sim_end *end, enum loss_reason reason)
{
    close_end(cluster, end);
    tree_hang_up(cluster_host(cluster, end->host)->tree, peer_of(end), reason,
                 reason == LOSS_DIED ? "closed" : "silent");
}

static void deliver(struct cluster *cluster, struct sim_end *end, const struct sim_event *event)
{
    struct sim_host *host = cluster_host(cluster, event->to);

    if (event->version > end->generation) {
        if (!end->closed)
            hang_up(cluster, end, LOSS_DIED);
        if (event->version > end->generation)
            reopen(end, event->version);
    }

    if (event->version < end->generation || host->dead)
        return;
    if (end->closed) {
        notify(cluster, end);
        return;
    }

    host->frames_received++;
    tree_receive(host->tree, peer_of(end), event->frame.tag, event->frame.parts[0].iov_base,
                 event->frame.parts[0].iov_len);
}

bool network_is_stale(const struct cluster *cluster, const struct sim_event *event)
{
    return event->type == EVENT_SILENCE &&
           event->version != find_end(cluster, event->to, event->from)->timer;
}

void network_happen(struct cluster *cluster, const struct sim_event *event)
{
    struct sim_end *end = end_of(cluster, event->to, event->from);

    if (event->type == EVENT_ARRIVE)
        arrive(cluster, *event);
    else if (event->type == EVENT_DELIVER)
        deliver(cluster, end, event);
    else if (event->type == EVENT_WRITABLE)
        tree_writable(cluster_host(cluster, event->to)->tree);
    else if (event->type == EVENT_SILENCE)
        hang_up(cluster, end, LOSS_CUT_OFF);
    else if (event->version == end->generation && !end->closed)
        hang_up(cluster, end, LOSS_DIED);
}

void network_clear(struct cluster *cluster)
{
    struct sim_end *end = cluster->ends;

    HASH_CLEAR(hh, cluster->ends);
    while (end) {
        struct sim_end *next = end->hh.next;

        free(end);
        end = next;
    }
}
