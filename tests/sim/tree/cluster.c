#include "tests/sim/tree/cluster.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/util/memory.h"
#include "tests/support/random.h"

#define PACKET_BYTES 4096
#define PACKET_OVERHEAD_BYTES 128
#define RANDOM_RANGE 0x1p64

const struct cluster_model cluster_usual_model = {
    .latency_s = 25e-6,
    .bytes_per_second = 1.25e9,
    .loss = 0.001,
    .retransmit_s = 2e-3,
    .frame_s = 10e-6,
    .spawn_s = 10e-3,
    .login_s = 0.2,
    .window = 16,
};

enum event_type {
    BOOT,
    ARRIVE,
    DELIVER,
    WRITABLE,
    HANG_UP,
    LAUNCHER_EXIT
};

struct sim_event {
    double time_s;
    uint64_t order;
    enum event_type type;
    int from;
    int to;
    struct tree_frame frame;
};

/* ---- Events ---- */

static bool is_earlier(const struct sim_event *one, const struct sim_event *other)
{
    return one->time_s != other->time_s ? one->time_s < other->time_s : one->order < other->order;
}

static void schedule(struct cluster *cluster, struct sim_event event)
{
    size_t place = cluster->event_count++;

    if (place == cluster->event_capacity) {
        cluster->event_capacity = 2 * place + 1;
        cluster->events =
            memory_check(reallocarray(cluster->events, cluster->event_capacity, sizeof event));
    }

    event.order = cluster->events_made++;
    for (; place > 0 && is_earlier(&event, &cluster->events[(place - 1) / 2]);
         place = (place - 1) / 2)
        cluster->events[place] = cluster->events[(place - 1) / 2];
    cluster->events[place] = event;
}

static struct sim_event take_earliest(struct cluster *cluster)
{
    struct sim_event *events = cluster->events;
    struct sim_event earliest = events[0];
    struct sim_event last = events[--cluster->event_count];
    size_t place = 0;

    for (size_t below = 1; below < cluster->event_count; below = 2 * place + 1) {
        below += below + 1 < cluster->event_count && is_earlier(&events[below + 1], &events[below]);
        if (!is_earlier(&events[below], &last))
            break;
        events[place] = events[below];
        place = below;
    }
    events[place] = last;
    return earliest;
}

static void schedule_soon(struct cluster *cluster, enum event_type type, int from, int to)
{
    double time_s = cluster->now_s + cluster->settings.model->latency_s;

    schedule(cluster, (struct sim_event){.time_s = time_s, .type = type, .from = from, .to = to});
}

/* ---- The network ---- */

struct sim_host *cluster_host(const struct cluster *cluster, int number)
{
    return &cluster->hosts[number - CHANNEL_ROOT];
}

struct tree *cluster_root(const struct cluster *cluster)
{
    return cluster_host(cluster, CHANNEL_ROOT)->tree;
}

tree_peer cluster_peer(int number)
{
    return (tree_peer)(number - CHANNEL_ROOT) + 1;
}

static int number_of(tree_peer peer)
{
    return (int)peer - 1 + CHANNEL_ROOT;
}

static double later(double one, double other)
{
    return one > other ? one : other;
}

/* The lower of the two in the tree has the higher number, and keeps the link. */
static struct host_link *link_between(const struct cluster *cluster, int one, int other)
{
    return &cluster_host(cluster, one > other ? one : other)
                ->links[one != CHANNEL_ROOT && other != CHANNEL_ROOT];
}

static size_t size_of(const struct tree_frame *frame)
{
    return frame->parts[0].iov_len + (frame->part_count > 1 ? frame->parts[1].iov_len : 0);
}

static struct tree_frame keep(const struct tree_frame *frame)
{
    struct tree_frame kept = *frame;

    if (frame->parcel && frame->part_count == 1) {
        parcel_share(frame->parcel);
        return kept;
    }

    kept.parcel = parcel_new();
    for (size_t part = 0; part < frame->part_count; part++)
        parcel_append(kept.parcel, frame->parts[part].iov_base, frame->parts[part].iov_len);
    kept.parts[0] = (struct iovec){kept.parcel->bytes, kept.parcel->size};
    kept.part_count = 1;
    return kept;
}

static bool send_frame(void *context, tree_peer peer, const struct tree_frame *frame)
{
    struct sim_host *host = context;
    struct cluster *cluster = host->cluster;
    const struct cluster_model *model = cluster->settings.model;
    int to = number_of(peer);

    if (random_percent(&cluster->random, cluster->settings.refusal_percent)) {
        schedule_soon(cluster, WRITABLE, host->number, host->number);
        return false;
    }

    size_t packets = size_of(frame) / PACKET_BYTES + 1;
    size_t lost = 0;

    for (size_t packet = 0; packet < packets + lost; packet++)
        lost += (double)random_next(&cluster->random) < model->loss * RANDOM_RANGE;

    size_t bytes = size_of(frame) + packets * PACKET_OVERHEAD_BYTES + lost * PACKET_BYTES;
    double *arrival_s = &link_between(cluster, host->number, to)->last_arrival_s[to > host->number];

    host->port_free_s =
        later(host->port_free_s, cluster->now_s) + (double)bytes / model->bytes_per_second;
    *arrival_s =
        later(*arrival_s, host->port_free_s + model->latency_s + (lost ? model->retransmit_s : 0));
    host->frames_sent++;
    host->bytes_sent += (long)size_of(frame);
    schedule(cluster, (struct sim_event){*arrival_s, 0, ARRIVE, host->number, to, keep(frame)});
    return true;
}

static tree_peer connect_to(void *context, const char *address)
{
    struct sim_host *host = context;
    long number = strtol(address, NULL, 10);

    return number >= 0 && number < host->cluster->settings.hosts ? cluster_peer((int)number)
                                                                 : TREE_PEER_NONE;
}

static void watch(void *context, tree_peer peer)
{
    (void)context;
    (void)peer;
}

static void disconnect(void *context, tree_peer peer)
{
    struct sim_host *host = context;
    struct host_link *link = link_between(host->cluster, host->number, number_of(peer));

    if (!link->closed)
        schedule_soon(host->cluster, HANG_UP, host->number, number_of(peer));
    link->closed = true;
}

/* ---- Daemons ---- */

static void launch(void *context, int number, const struct tree_host *details)
{
    struct sim_host *host = context;
    struct cluster *cluster = host->cluster;
    const struct cluster_model *model = cluster->settings.model;
    double time_s = cluster->now_s;

    /* The fuzzer's welcomes name hosts that do not exist, or that have a daemon. */
    (void)details;
    if (number >= cluster->settings.hosts || cluster_host(cluster, number)->launches++ > 0)
        return;

    if (!host->launch_times_s)
        host->launch_times_s = memory_new((size_t)model->window, sizeof(double));

    double *slot_s = &host->launch_times_s[host->launched % model->window];

    if (host->launched > 0)
        time_s = host->launch_times_s[(host->launched - 1) % model->window];
    if (host->launched >= model->window)
        time_s = later(time_s, *slot_s + model->login_s);
    *slot_s = time_s + model->spawn_s;
    host->launched++;

    cluster_host(cluster, number)->starter = host->number;
    schedule(cluster, (struct sim_event){.time_s = *slot_s + model->login_s,
                                         .type = BOOT,
                                         .from = host->number,
                                         .to = number});
}

static int admit(void *context, json_t *claim)
{
    (void)context;
    return json_is_integer(claim) ? (int)json_integer_value(claim) : -1;
}

static bool on_welcome(void *context, const struct tree_settings *settings)
{
    struct sim_host *host = context;

    (void)settings;
    host->joined = true;
    if (host->cluster->prepare)
        host->cluster->prepare(host);
    return true;
}

static void on_complete(void *context)
{
    struct sim_host *host = context;

    if (host->number == CHANNEL_ROOT)
        host->cluster->complete_s = host->cluster->now_s;
}

static void on_loss(void *context, const struct loss *loss)
{
    struct sim_host *host = context;

    for (int lost = loss->hosts.first;
         host->number == CHANNEL_ROOT && span_holds(loss->hosts, lost); lost++)
        cluster_host(host->cluster, lost)->losses_named++;
}

static void on_orphaned(void *context, const char *cause)
{
    struct sim_host *host = context;

    (void)cause;
    host->dead = true;
}

static const struct tree_transport transport = {
    send_frame, connect_to, watch,       disconnect, launch,
    admit,      on_welcome, on_complete, on_loss,    on_orphaned,
};

static void boot(struct sim_host *host)
{
    if (host->fails_to_start || host->dead) {
        schedule_soon(host->cluster, LAUNCHER_EXIT, host->number, host->starter);
        return;
    }

    host->tree = tree_new(&transport, host);
    tree_announce(host->tree, cluster_peer(host->starter), HELP_NUMBER(host->number),
                  json_integer(host->number));
}

void cluster_kill(struct cluster *cluster, int number)
{
    struct sim_host *host = cluster_host(cluster, number);

    if (host->tree && !host->dead) {
        tree_stop(host->tree);
        schedule_soon(cluster, LAUNCHER_EXIT, number, host->starter);
    }
    host->dead = true;
}

/* ---- Running ---- */

static void arrive(struct cluster *cluster, struct sim_event event)
{
    const struct cluster_model *model = cluster->settings.model;
    struct sim_host *host = cluster_host(cluster, event.to);

    host->processor_free_s = later(host->processor_free_s, cluster->now_s) + model->frame_s +
                             (double)size_of(&event.frame) / model->bytes_per_second;
    event.time_s = host->processor_free_s;
    event.type = DELIVER;
    parcel_share(event.frame.parcel);
    schedule(cluster, event);
}

static void happen(struct cluster *cluster, const struct sim_event *event)
{
    struct sim_host *host = cluster_host(cluster, event->to);

    if (event->type == BOOT) {
        boot(host);
    } else if (host->dead || !host->tree) {
        return;
    } else if (event->type == ARRIVE) {
        arrive(cluster, *event);
    } else if (event->type == WRITABLE) {
        tree_writable(host->tree);
    } else if (event->type == HANG_UP) {
        tree_hang_up(host->tree, cluster_peer(event->from), LOSS_DIED, "closed");
    } else if (event->type == LAUNCHER_EXIT) {
        tree_give_up(host->tree, event->from, LOSS_DIED, "exited");
    } else if (!link_between(cluster, event->from, event->to)->closed) {
        host->frames_received++;
        tree_receive(host->tree, cluster_peer(event->from), event->frame.tag,
                     event->frame.parts[0].iov_base, event->frame.parts[0].iov_len);
    }
}

bool cluster_step(struct cluster *cluster)
{
    if (cluster->event_count == 0)
        return false;

    struct sim_event event = take_earliest(cluster);

    cluster->now_s = event.time_s;
    happen(cluster, &event);
    parcel_release(event.frame.parcel);
    return true;
}

void cluster_run(struct cluster *cluster)
{
    while (cluster_step(cluster))
        continue;
}

struct cluster *cluster_new(const struct cluster_settings *settings,
                            void (*prepare)(struct sim_host *host), void *user)
{
    struct cluster *cluster = memory_new(1, sizeof *cluster);
    struct tree_host *hosts = memory_new((size_t)settings->hosts, sizeof *hosts);
    struct tree_settings nothing = {.head = json_object()};

    *cluster = (struct cluster){
        .settings = *settings,
        .prepare = prepare,
        .user = user,
        .random = settings->seed,
        .hosts = memory_new((size_t)settings->hosts + 1, sizeof *cluster->hosts),
    };
    for (int number = CHANNEL_ROOT; number < settings->hosts; number++)
        *cluster_host(cluster, number) = (struct sim_host){.cluster = cluster, .number = number};
    for (int number = 0; number < settings->hosts; number++)
        hosts[number] = (struct tree_host){.name = memory_format("n%05d", number),
                                           .by_root = settings->root_starts_all};

    struct sim_host *root = cluster_host(cluster, CHANNEL_ROOT);

    root->tree = tree_new(&transport, root);
    tree_found(root->tree, "root", hosts, settings->hosts, settings->fanout, &nothing);

    for (int number = 0; number < settings->hosts; number++)
        free((char *)hosts[number].name);
    free(hosts);
    json_decref(nothing.head);
    return cluster;
}

void cluster_free(struct cluster *cluster)
{
    for (size_t index = 0; index < cluster->event_count; index++)
        parcel_release(cluster->events[index].frame.parcel);
    for (int number = CHANNEL_ROOT; number < cluster->settings.hosts; number++) {
        struct sim_host *host = cluster_host(cluster, number);

        if (host->tree)
            tree_free(host->tree);
        free(host->launch_times_s);
    }
    free(cluster->events);
    free(cluster->hosts);
    free(cluster);
}
