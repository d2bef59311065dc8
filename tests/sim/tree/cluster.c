#include "tests/sim/tree/cluster.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "runtime/util/memory.h"
#include "tests/sim/tree/network.h"

#define START_TIMEOUT_S 60.0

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

struct sim_host *cluster_host(const struct cluster *cluster, int number)
{
    return &cluster->hosts[number - CHANNEL_ROOT];
}

struct tree *cluster_root(const struct cluster *cluster)
{
    return cluster_host(cluster, CHANNEL_ROOT)->tree;
}

static void schedule(struct cluster *cluster, enum sim_event_type type, int from, int to,
                     double seconds)
{
    events_add(&cluster->events, (struct sim_event){.time_s = cluster->now_s + seconds,
                                                    .type = type,
                                                    .from = from,
                                                    .to = to,
                                                    .version = cluster->orphan_timer});
}

void cluster_set_alarm(struct cluster *cluster, double seconds)
{
    schedule(cluster, EVENT_ALARM, CHANNEL_ROOT, CHANNEL_ROOT, seconds);
}

/* ---- Failures ---- */

/* Tells each end that is still there. */
static void end_ssh(struct sim_host *host, enum sim_event_type at_spawner)
{
    double latency_s = host->cluster->settings.model->latency_s;

    if (!host->has_ssh)
        return;

    host->has_ssh = false;
    schedule(host->cluster, at_spawner, host->number, host->spawner, latency_s);
    schedule(host->cluster, EVENT_LIFELINE_END, host->spawner, host->number, latency_s);
}

void cluster_drop_ssh(struct cluster *cluster, int number)
{
    end_ssh(cluster_host(cluster, number), EVENT_SSH_EXIT);
}

void cluster_kill(struct cluster *cluster, int number)
{
    struct sim_host *host = cluster_host(cluster, number);

    if (host->dead)
        return;

    host->dead = true;
    host->died_s = cluster->now_s;
    if (host->tree)
        end_ssh(host, EVENT_DAEMON_EXIT);
    for (int other = 0; host->launched > 0 && other < cluster->host_count; other++)
        if (cluster_host(cluster, other)->spawner == number)
            cluster_drop_ssh(cluster, other);
    network_review(cluster);
}

void cluster_terminate(struct cluster *cluster, int number)
{
    struct sim_host *host = cluster_host(cluster, number);

    if (host->tree && !host->dead) {
        tree_stop(host->tree);
        network_disconnect_all(host);
    }
    cluster_kill(cluster, number);
}

static void block(struct cluster *cluster, double *until_s, double seconds)
{
    *until_s = MAX(*until_s, cluster->now_s + seconds);
    network_review(cluster);
    if (seconds < INFINITY)
        schedule(cluster, EVENT_RECOVERY, CHANNEL_ROOT, CHANNEL_ROOT, seconds);
}

void cluster_pause(struct cluster *cluster, int number, double seconds)
{
    block(cluster, &cluster_host(cluster, number)->paused_until_s, seconds);
}

void cluster_isolate(struct cluster *cluster, int number, double seconds)
{
    block(cluster, &cluster_host(cluster, number)->isolated_until_s, seconds);
}

void cluster_crash(struct cluster *cluster, int number)
{
    cluster_isolate(cluster, number, INFINITY);
    cluster_kill(cluster, number);
}

/* ---- What a tree asks of its processes ---- */

/* The host's first daemon, if it ran at all, has lost its spawner and is taken to have gone. */
static void prepare_relaunch(struct sim_host *host)
{
    host->dead &= !host->released;
    host->released = false;
    if (!host->tree)
        return;

    tree_stop(host->tree);
    network_disconnect_all(host);
    tree_free(host->tree);
    host->tree = NULL;
}

static void launch(void *context, int number, const struct tree_host *details)
{
    struct sim_host *host = context;
    struct cluster *cluster = host->cluster;
    const struct cluster_model *model = cluster->settings.model;
    double time_s = cluster->now_s;

    /* The fuzzer's welcomes name hosts that do not exist, or that have a daemon. */
    (void)details;
    if (number >= cluster->host_count)
        return;

    struct sim_host *child = cluster_host(cluster, number);

    if (child->launches++ > 0 && (child->joined || host->number != CHANNEL_ROOT))
        return;
    if (child->launches > 1)
        prepare_relaunch(child);

    if (!host->launch_times_s)
        host->launch_times_s = memory_new((size_t)model->window, sizeof(double));

    double *slot_s = &host->launch_times_s[host->launched % model->window];

    if (host->launched > 0)
        time_s = MAX(time_s, host->launch_times_s[(host->launched - 1) % model->window]);
    if (host->launched >= model->window)
        time_s = MAX(time_s, *slot_s + model->login_s);
    *slot_s = time_s + model->spawn_s;
    host->launched++;

    double wait_s = *slot_s - cluster->now_s;

    child->spawner = host->number;
    child->awaited = child->has_ssh = true;
    schedule(cluster, EVENT_BOOT, host->number, number, wait_s + model->login_s);
    schedule(cluster, EVENT_START_OVERDUE, number, host->number, wait_s + START_TIMEOUT_S);
}

static struct sim_host *launched_by(const struct sim_host *host, json_int_t number)
{
    if (number < 0 || number >= host->cluster->host_count)
        return NULL;

    struct sim_host *child = cluster_host(host->cluster, (int)number);

    return child->launches > 0 && child->spawner == host->number ? child : NULL;
}

static void abandon(void *context, int number)
{
    struct sim_host *child = launched_by(context, number);

    if (child) {
        child->awaited = false;
        cluster_drop_ssh(child->cluster, number);
    }
}

static int admit(void *context, tree_peer peer, json_t *claim, bool *keep)
{
    struct sim_host *child = launched_by(context, json_integer_value(claim));

    (void)peer;
    if (!child || !child->awaited)
        return -1;

    child->awaited = false;
    *keep = child->kept;
    return child->number;
}

static bool on_welcome(void *context, const struct tree_settings *settings)
{
    struct sim_host *host = context;

    (void)settings;
    host->joined = true;
    host->launches_when_joined = host->launches;
    if (host->cluster->prepare)
        host->cluster->prepare(host);
    return true;
}

static void await_orphans(void *context)
{
    struct sim_host *host = context;

    host->cluster->orphan_timer++;
    schedule(host->cluster, EVENT_ORPHANS_OVERDUE, host->number, host->number,
             TREE_BRIEF_TIMEOUT_S);
}

static void on_joined(void *context, int number)
{
    cluster_host(((struct sim_host *)context)->cluster, number)->joins_named++;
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
    struct sim_host *lost = cluster_host(host->cluster, loss->host);

    lost->losses_named++;
    lost->loss_reason = loss->reason;
}

/* It stays a moment, as a real one does until its children have heard of the end. */
static void on_released(void *context, const char *cause)
{
    struct sim_host *host = context;

    (void)cause;
    host->released = true;
    schedule(host->cluster, EVENT_DAEMON_EXIT, host->number, host->number,
             10 * host->cluster->settings.model->retransmit_s);
}

static const struct tree_transport transport = {
    .send = network_send,
    .connect = network_connect,
    .watch = network_watch,
    .disconnect = network_disconnect,
    .launch = launch,
    .abandon = abandon,
    .admit = admit,
    .welcomed = on_welcome,
    .await_orphans = await_orphans,
    .joined = on_joined,
    .complete = on_complete,
    .lost = on_loss,
    .released = on_released,
};

/* ---- Running ---- */

static void boot(struct sim_host *host)
{
    /* A login that ended early started nothing, and the host may be launched again. */
    if (!host->has_ssh)
        return;
    if (host->fails_to_start || host->dead) {
        host->dead = true;
        end_ssh(host, EVENT_DAEMON_EXIT);
        return;
    }

    const char *root_address =
        tree_fallback_address(cluster_host(host->cluster, host->spawner)->tree);
    tree_peer spawner = network_connect(host, HELP_NUMBER(host->spawner));

    host->tree = tree_new(&transport, host);
    if (root_address)
        tree_set_fallback(host->tree, root_address, host->number);
    network_watch(host, spawner, WATCH_USUAL);
    tree_announce(host->tree, spawner, HELP_NUMBER(host->number), json_integer(host->number));
}

static void hear_of_process(struct sim_host *host, const struct sim_event *event)
{
    const struct sim_host *from = cluster_host(host->cluster, event->from);

    if (event->type == EVENT_LIFELINE_END)
        tree_lose_lifeline(host->tree);
    else if (event->type == EVENT_ORPHANS_OVERDUE)
        tree_stop_waiting(host->tree);
    else if (from == host)
        cluster_terminate(host->cluster, host->number);
    else if (from->awaited)
        tree_give_up(host->tree, from->number, LOSS_START_FAILED, "it did not start");
    else if (event->type == EVENT_SSH_EXIT)
        tree_doubt(host->tree, from->number, "ssh exited");
    else if (event->type == EVENT_DAEMON_EXIT)
        tree_give_up(host->tree, from->number, LOSS_DIED, "it exited");
}

/* What cannot get through yet is tried again, in the same order. */
static bool must_wait(struct cluster *cluster, struct sim_event event)
{
    bool is_timer = event.type == EVENT_SILENCE || event.type == EVENT_START_OVERDUE;

    event.time_s = network_blocked_until(cluster, is_timer ? event.to : event.from, event.to);
    if (event.type == EVENT_ARRIVE || event.time_s <= cluster->now_s)
        return false;

    if (event.time_s < INFINITY) {
        if (event.frame.msgbuf)
            msgbuf_share(event.frame.msgbuf);
        events_add(&cluster->events, event);
    }
    return true;
}

static void happen(struct cluster *cluster, const struct sim_event *event)
{
    struct sim_host *host = cluster_host(cluster, event->to);

    if (event->type == EVENT_ALARM)
        cluster->alarm(cluster);
    else if (event->type == EVENT_RECOVERY)
        network_review(cluster);
    else if (must_wait(cluster, *event))
        return;
    else if (event->type == EVENT_BOOT)
        boot(host);
    else if (host->tree && !host->dead && event->type < EVENT_BOOT)
        network_happen(cluster, event);
    else if (host->tree && !host->dead)
        hear_of_process(host, event);
}

/* A timer that was stopped must not move the clock. */
static bool is_stale(const struct cluster *cluster, const struct sim_event *event)
{
    if (event->type == EVENT_BOOT || event->type == EVENT_LIFELINE_END)
        return cluster_host(cluster, event->to)->spawner != event->from;
    if (event->type == EVENT_DAEMON_EXIT && event->from == event->to)
        return !cluster_host(cluster, event->to)->released;
    if (event->type == EVENT_START_OVERDUE)
        return !cluster_host(cluster, event->from)->awaited ||
               cluster_host(cluster, event->from)->spawner != event->to;
    if (event->type == EVENT_ORPHANS_OVERDUE)
        return event->version != cluster->orphan_timer;
    return network_is_stale(cluster, event);
}

bool cluster_step(struct cluster *cluster)
{
    while (cluster->events.count > 0) {
        struct sim_event event = events_take(&cluster->events);

        if (!is_stale(cluster, &event)) {
            cluster->now_s = event.time_s;
            happen(cluster, &event);
            msgbuf_release(event.frame.msgbuf);
            return true;
        }
    }
    return false;
}

void cluster_run(struct cluster *cluster)
{
    while (cluster_step(cluster))
        continue;
}

/* ---- Beginning and end ---- */

struct cluster *cluster_new(const struct cluster_settings *settings,
                            void (*prepare)(struct sim_host *host), void *user)
{
    struct cluster *cluster = memory_new(1, sizeof *cluster);
    struct tree_host *hosts = memory_new((size_t)settings->hosts, sizeof *hosts);
    struct tree_settings nothing = {.head = json_object()};
    int most = settings->hosts + settings->spare_hosts;

    *cluster = (struct cluster){
        .settings = *settings,
        .host_count = settings->hosts,
        .prepare = prepare,
        .user = user,
        .random = settings->seed,
        .hosts = memory_new((size_t)most + 1, sizeof *cluster->hosts),
    };
    for (int number = CHANNEL_ROOT; number < most; number++)
        *cluster_host(cluster, number) = (struct sim_host){.cluster = cluster, .number = number};
    for (int number = 0; number < settings->hosts; number++)
        hosts[number] = (struct tree_host){.name = memory_format("n%05d", number),
                                           .by_root = settings->root_starts_all};

    struct sim_host *root = cluster_host(cluster, CHANNEL_ROOT);
    struct tree_layout layout = {
        "root", "-1", hosts, settings->hosts, settings->fanout, settings->tolerant};

    root->tree = tree_new(&transport, root);
    tree_found(root->tree, &layout, &nothing);

    for (int number = 0; number < settings->hosts; number++)
        free((char *)hosts[number].name);
    free(hosts);
    json_decref(nothing.head);
    return cluster;
}

int cluster_add_host(struct cluster *cluster)
{
    cluster->host_count++;
    return tree_add_host(cluster_root(cluster), &(struct tree_host){.name = "spare"});
}

void cluster_free(struct cluster *cluster)
{
    for (int number = CHANNEL_ROOT; number < cluster->host_count; number++) {
        struct sim_host *host = cluster_host(cluster, number);

        if (host->tree)
            tree_free(host->tree);
        free(host->launch_times_s);
    }
    events_clear(&cluster->events);
    network_clear(cluster);
    free(cluster->hosts);
    free(cluster);
}
