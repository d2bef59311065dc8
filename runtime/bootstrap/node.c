#include "runtime/bootstrap/node.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include <sodium.h>

#include "runtime/bootstrap/key_exchange.h"
#include "runtime/bootstrap/launch_config.h"
#include "runtime/bootstrap/links.h"
#include "runtime/bootstrap/shutdown.h"
#include "runtime/bootstrap/spawner.h"
#include "runtime/bootstrap/transport.h"
#include "runtime/hosts/local.h"
#include "runtime/overlay/notices.h"
#include "runtime/util/memory.h"

#define GROWTH_INTERVAL_S 0.25
#define LAST_WORDS_TIMEOUT_MS 1000

/* The lifeline also ends when all is over, and the word of that may be just behind it. */
#define LIFELINE_DELAY_S 0.1

/* For the root to keep an ssh connection to each. */
#define FLAT_HOSTS_MAX 512

struct node {
    struct ev_loop *loop;
    struct node_events events;
    struct bootstrap_info info; /* for the daemons that this node launches */
    struct launch_config config;
    struct transport transport;
    struct tree *tree;
    struct spawner *spawner;
    struct notices notices;
    bool is_root;
    bool flat_if_tunnelled; /* a daemon that needs a tunnel cannot be adopted, so none has children
                             */
    ev_timer orphans;       /* the root's wait for them */
    bool stopped;
    struct shutdown shutdown;

    /* While the subtree starts. */
    ev_timer growth;

    /* oobd's. */
    ev_timer lifeline;
    bool adoptable; /* even before it is welcomed */
    bool welcomed;
    bool released;
};

static int milliseconds(double seconds)
{
    return (int)MIN(MAX(1, seconds * 1e3), INT_MAX);
}

static void set_timer(struct node *node, ev_timer *timer, double seconds)
{
    ev_timer_stop(node->loop, timer);
    ev_timer_set(timer, seconds, 0);
    ev_timer_start(node->loop, timer);
}

static void let_go(struct node *node)
{
    ev_timer_stop(node->loop, &node->orphans);
    ev_timer_stop(node->loop, &node->lifeline);
    ev_timer_stop(node->loop, &node->growth);
    tree_stop(node->tree);
    spawner_release(node->spawner);
}

static void release(struct node *node)
{
    if (node->released || node->stopped)
        return;

    node->released = true;
    let_go(node);
    if (node->events.released)
        node->events.released(node->events.context);
}

/* ---- The tree's transport ---- */

static bool send_frame(void *context, tree_peer peer, const struct tree_frame *frame)
{
    struct node *node = context;

    return transport_send(&node->transport, peer, frame);
}

static tree_peer connect_to(void *context, const char *address)
{
    struct node *node = context;

    return transport_connect(&node->transport, address);
}

static void watch(void *context, tree_peer peer, enum tree_watch how)
{
    struct node *node = context;

    transport_watch(&node->transport, peer,
                    milliseconds(tree_watch_timeout_s(how, node->config.peer_timeout_s)));
}

static void disconnect(void *context, tree_peer peer)
{
    struct node *node = context;

    transport_disconnect(&node->transport, peer);
}

static void launch(void *context, int host, const struct tree_host *details)
{
    struct node *node = context;

    spawner_add(node->spawner, host, details);
}

static void abandon(void *context, int host)
{
    struct node *node = context;

    spawner_abandon(node->spawner, (struct span){host, 1});
}

/* The root's own host may lie behind a firewall that lets nothing in from the others. */
static int admit(void *context, tree_peer peer, json_t *claim, bool *keep)
{
    struct node *node = context;
    const char *name;
    int attempt;

    if (json_unpack(claim, "{ss si}", "host", &name, "attempt", &attempt) != 0)
        return -1;

    *keep = transport_is_tunnel(peer) || (node->config.launcher == NODE_SSH && host_is_local(name));
    return spawner_admit(node->spawner, name, attempt);
}

static bool on_welcome(void *context, const struct tree_settings *settings)
{
    struct node *node = context;

    launch_config_clear(&node->config);
    node->welcomed = launch_config_decode(&node->config, settings);
    return node->welcomed;
}

static void await_orphans(void *context)
{
    struct node *node = context;

    set_timer(node, &node->orphans, TREE_BRIEF_TIMEOUT_S);
}

static void on_orphans_overdue(struct ev_loop *loop, ev_timer *timer, int events)
{
    struct node *node = timer->data;

    (void)loop, (void)events;
    tree_stop_waiting(node->tree);
}

static void on_joined(void *context, int host)
{
    struct node *node = context;

    if (node->events.joined)
        node->events.joined(node->events.context, host);
}

static void on_complete(void *context)
{
    struct node *node = context;

    ev_timer_stop(node->loop, &node->growth);
    if (node->is_root && node->events.complete)
        node->events.complete(node->events.context);
}

static void on_loss(void *context, const struct loss *loss)
{
    struct node *node = context;

    if (node->events.lost)
        node->events.lost(node->events.context, loss);
}

static void on_released(void *context, const char *cause)
{
    struct node *node = context;

    if (!node->welcomed)
        note_write(&(struct note){node->info.host, cause, LOSS_UNREACHABLE});
    release(node);
}

static const struct tree_transport tree_calls = {
    .send = send_frame,
    .connect = connect_to,
    .watch = watch,
    .disconnect = disconnect,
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

/* ---- What the transport has to say ---- */

/* The node has its place in the tree, and the launch configuration. */
static void grow(struct node *node)
{
    notices_serve(&node->notices, node->tree);
    if (tree_child_count(node->tree) == 0)
        return;

    spawner_go(node->spawner);
    ev_timer_again(node->loop, &node->growth);
}

static void on_growth(struct ev_loop *loop, ev_timer *timer, int events)
{
    struct node *node = timer->data;
    int joined = tree_report_growth(node->tree);

    (void)loop, (void)events;
    if (node->events.growth)
        node->events.growth(node->events.context, joined, tree_host_count(node->tree));
}

static void on_message(void *context, tree_peer peer, uint32_t tag, const void *data, size_t size)
{
    struct node *node = context;
    bool was_welcomed = node->welcomed;

    if (node->flat_if_tunnelled && transport_is_tunnel(peer) && !node->info.tunnel_likely &&
        !node->stopped) {
        node->info.tunnel_likely = true;
        tree_launch_rest(node->tree);
    }
    tree_receive(node->tree, peer, tag, data, size);
    if (node->welcomed && !was_welcomed)
        grow(node);
}

static void on_writable(void *context)
{
    struct node *node = context;

    tree_writable(node->tree);
}

static void on_ended(void *context, tree_peer peer, enum loss_reason reason, const char *cause)
{
    struct node *node = context;

    tree_hang_up(node->tree, peer, reason, cause);
    shutdown_review(&node->shutdown);
}

static void on_notice(void *context, const char *topic, const char *text)
{
    struct node *node = context;

    notices_add(&node->notices, topic, text);
}

static void on_reached(void *context, tree_peer peer)
{
    struct node *node = context;
    json_t *claim = json_pack("{ss si}", "host", node->info.host, "attempt", node->info.attempt);

    node->adoptable = node->info.root != NULL;
    if (node->adoptable)
        tree_set_fallback(node->tree, node->info.root, node->info.number);
    tree_announce(node->tree, peer, transport_address(&node->transport), memory_check(claim));
}

static void on_lifeline_ended(void *context)
{
    struct node *node = context;

    if (node->welcomed || node->adoptable)
        set_timer(node, &node->lifeline, LIFELINE_DELAY_S);
    else
        release(node);
}

static void on_lifeline_missed(struct ev_loop *loop, ev_timer *timer, int events)
{
    struct node *node = timer->data;

    (void)loop, (void)events;
    tree_lose_lifeline(node->tree);
}

static const struct transport_events transport_events = {
    .message = on_message,
    .writable = on_writable,
    .ended = on_ended,
    .notice = on_notice,
    .reached = on_reached,
    .unreachable = on_released,
    .lifeline_ended = on_lifeline_ended,
};

static void show_notice(void *context, const char *text)
{
    struct node *node = context;

    if (node->events.notice)
        node->events.notice(node->events.context, text);
}

/* ---- Beginning and end ---- */

static struct node *node_new(struct ev_loop *loop, const struct node_events *events)
{
    struct node *node = memory_new(1, sizeof *node);

    node->loop = loop;
    node->events = *events;
    node->transport = (struct transport){.events = &transport_events, .context = node};
    node->notices = (struct notices){.show = show_notice, .context = node};
    node->tree = tree_new(&tree_calls, node);
    node->spawner = spawner_new(loop, node->tree, &node->config, &node->info, &node->transport);
    node->shutdown = (struct shutdown){.loop = loop, .tree = node->tree, .spawner = node->spawner};

    ev_timer_init(&node->growth, on_growth, 0, GROWTH_INTERVAL_S);
    ev_init(&node->orphans, on_orphans_overdue);
    ev_init(&node->lifeline, on_lifeline_missed);
    node->growth.data = node->orphans.data = node->lifeline.data = node;
    return node;
}

/* Under a remote shell, "localhost" would be wherever its parent is; so the root starts it. */
static struct tree_host describe(const struct node *node, const struct host *host, bool by_root)
{
    enum node_launcher launcher = node->config.launcher;

    by_root |= launcher == NODE_SLURM || (launcher == NODE_SSH && host_is_local(host->name));
    return (struct tree_host){host->name, host->user, host->port, by_root};
}

static void found_tree(struct node *node, const struct node_settings *settings)
{
    const struct hostlist *list = settings->hosts;
    struct tree_host *hosts = memory_new(list->count, sizeof *hosts);
    struct tree_settings encoded = launch_config_encode(&node->config);
    char name[HOST_NAME_MAX + 1] = "";

    for (uint32_t index = 0; index < list->count; index++)
        hosts[index] = describe(node, &list->hosts[index], settings->root_starts_all);
    gethostname(name, sizeof name);
    tree_found(node->tree,
               &(struct tree_layout){.name = host_word_is_safe(name) ? name : "localhost",
                                     .address = transport_address(&node->transport),
                                     .hosts = hosts,
                                     .host_count = (int)list->count,
                                     .fanout = settings->fanout,
                                     .tolerant = settings->tolerant},
               &encoded);

    json_decref(encoded.head);
    free((void *)encoded.data);
    free(hosts);
}

struct node *node_start_root(struct ev_loop *loop, const struct node_settings *settings,
                             const struct node_events *events)
{
    struct node *node = node_new(loop, events);
    oob_error *error = NULL;

    node->is_root = true;
    node->flat_if_tunnelled = settings->tolerant && settings->hosts->count <= FLAT_HOSTS_MAX;
    node->info.options = node->info.source = links_choose(settings);

    /* A daemon that cannot reach us must have the time to say so itself. */
    node->info.timeout_ms =
        milliseconds(MIN(settings->peer_timeout_s, settings->start_timeout_s / 2));
    randombytes_buf(node->info.key, sizeof node->info.key);

    if (!node->info.options || !launch_config_make(&node->config, settings) ||
        !transport_open(&node->transport, loop, &node->info, &error)) {
        if (error)
            help_print(oob_error_text(error));
        oob_error_free(error);
        node_free(node);
        return NULL;
    }

    found_tree(node, settings);

    grow(node);
    return node;
}

struct node *node_start_daemon(struct ev_loop *loop, const struct node_events *events)
{
    struct node *node = node_new(loop, events);

    if (!bootstrap_info_read(STDIN_FILENO, &node->info) || !key_exchange_fetch(&node->info) ||
        !transport_join(&node->transport, loop, &node->info)) {
        node_free(node);
        return NULL;
    }
    return node;
}

int node_add_host(struct node *node, const struct host *host)
{
    struct tree_host details = describe(node, host, true);

    return tree_add_host(node->tree, &details);
}

void node_stop_starting(struct node *node)
{
    tree_stop_growing(node->tree, "It was still starting when the job was ended.");
}

struct tree *node_tree(const struct node *node)
{
    return node->tree;
}

struct channel *node_channel(const struct node *node)
{
    return tree_channel(node->tree);
}

json_t *node_counters(const struct node *node)
{
    return transport_counters(&node->transport);
}

bool node_owns_process(const struct node *node, pid_t process)
{
    return spawner_owns(node->spawner, process);
}

void node_stop(struct node *node, double timeout_s, void (*stopped)(void *context), void *context)
{
    node->stopped = true;
    let_go(node);
    shutdown_await(&node->shutdown, timeout_s, stopped, context);
}

void node_free(struct node *node)
{
    if (!node)
        return;

    let_go(node);
    shutdown_cancel(&node->shutdown);

    /* A daemon that leaves of its own accord has just said why, and its parent should hear that. */
    if (node->welcomed && !node->released)
        transport_flush(&node->transport, LAST_WORDS_TIMEOUT_MS);

    transport_close(&node->transport);
    spawner_free(node->spawner);
    tree_free(node->tree);
    launch_config_clear(&node->config);
    bootstrap_info_clear(&node->info);
    notices_clear(&node->notices);
    free(node);
}
