#include "runtime/bootstrap/node.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include <sodium.h>

#include "runtime/bootstrap/carrier.h"
#include "runtime/bootstrap/links.h"
#include "runtime/bootstrap/progress.h"
#include "runtime/bootstrap/recipe.h"
#include "runtime/bootstrap/starter.h"
#include "runtime/bootstrap/suspension.h"
#include "runtime/overlay/notices.h"
#include "runtime/util/memory.h"

#define GROWTH_INTERVAL_S 0.25
#define LAST_WORDS_PATIENCE_MS 1000

struct node {
    struct ev_loop *loop;
    struct node_events events;
    struct ticket ticket; /* for the daemons that this node launches */
    struct recipe recipe;
    struct carrier carrier;
    struct tree *tree;
    struct starter *starter;
    struct suspension suspension;
    struct notices notices;
    bool is_root;
    bool stopped;

    /* While the subtree starts. */
    ev_timer growth;
    ev_tstamp began_s;
    struct progress progress;

    /* oobd's. */
    ev_io lifeline;
    bool welcomed;
    bool released;
};

static int milliseconds(double seconds)
{
    return (int)MIN(MAX(1, seconds * 1e3), INT_MAX);
}

static void end_growth(struct node *node)
{
    ev_timer_stop(node->loop, &node->growth);
    progress_end(&node->progress);
}

static void let_go(struct node *node)
{
    end_growth(node);
    suspension_cancel(&node->suspension);
    ev_io_stop(node->loop, &node->lifeline);
    tree_stop(node->tree);
    starter_release(node->starter);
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

    return carrier_send(&node->carrier, peer, frame);
}

static tree_peer connect_to(void *context, const char *address)
{
    struct node *node = context;
    oob_peer peer = OOB_PEER_NONE;

    oob_connect(node->carrier.endpoint, address, &peer, NULL);
    return peer;
}

static void watch(void *context, tree_peer peer)
{
    struct node *node = context;

    oob_watch(node->carrier.endpoint, peer, milliseconds(node->recipe.peer_timeout_s));
}

static void disconnect(void *context, tree_peer peer)
{
    struct node *node = context;

    oob_disconnect(node->carrier.endpoint, peer);
}

static void launch(void *context, int host, const struct tree_host *details)
{
    struct node *node = context;

    starter_add(node->starter, host, details);
}

static int admit(void *context, json_t *claim)
{
    struct node *node = context;
    const char *name;
    int attempt;

    if (json_unpack(claim, "{ss si}", "host", &name, "attempt", &attempt) != 0)
        return -1;
    return starter_admit(node->starter, name, attempt);
}

static bool on_welcome(void *context, const struct tree_settings *settings)
{
    struct node *node = context;

    recipe_clear(&node->recipe);
    node->welcomed = recipe_decode(&node->recipe, settings);
    return node->welcomed;
}

static void on_complete(void *context)
{
    struct node *node = context;

    end_growth(node);
    if (node->is_root && node->events.complete)
        node->events.complete(node->events.context);
}

static void on_loss(void *context, const struct loss *loss)
{
    struct node *node = context;

    progress_end(&node->progress);
    starter_abandon(node->starter, loss->hosts);
    if (node->events.lost)
        node->events.lost(node->events.context, loss);
}

static void on_orphaned(void *context, const char *cause)
{
    struct node *node = context;

    if (!node->welcomed)
        note_write(&(struct note){node->ticket.host, cause, LOSS_UNREACHABLE});
    release(node);
}

static const struct tree_transport transport = {
    .send = send_frame,
    .connect = connect_to,
    .watch = watch,
    .disconnect = disconnect,
    .launch = launch,
    .admit = admit,
    .welcomed = on_welcome,
    .complete = on_complete,
    .lost = on_loss,
    .orphaned = on_orphaned,
};

/* ---- What liboob has to say ---- */

/* The node has its place in the tree, and the recipe. */
static void grow(struct node *node)
{
    node->suspension = (struct suspension){
        .loop = node->loop,
        .tree = node->tree,
        .endpoint = node->carrier.endpoint,
        .peer_timeout_ms = milliseconds(node->recipe.peer_timeout_s),
    };
    suspension_serve(&node->suspension);
    notices_serve(&node->notices, node->tree);
    if (tree_child_count(node->tree) == 0)
        return;

    starter_go(node->starter);
    ev_timer_again(node->loop, &node->growth);
}

static void on_growth(struct ev_loop *loop, ev_timer *timer, int events)
{
    struct node *node = timer->data;

    (void)events;
    progress_show(&node->progress, tree_report_growth(node->tree), tree_host_count(node->tree),
                  ev_now(loop) - node->began_s);
}

static void hear_message(struct node *node, const oob_event *event)
{
    bool was_welcomed = node->welcomed;

    if (tree_tag_is_output(oob_event_tag(event)))
        progress_end(&node->progress);
    tree_receive(node->tree, oob_event_peer(event), oob_event_tag(event), oob_event_data(event),
                 oob_event_size(event));
    if (node->welcomed && !was_welcomed)
        grow(node);
}

static void hear_end(struct node *node, const oob_event *event)
{
    if (oob_event_status(event) == OOB_CLOSED)
        tree_hang_up(node->tree, oob_event_peer(event), LOSS_DIED, "it closed the connection");
    else
        tree_hang_up(node->tree, oob_event_peer(event), LOSS_CUT_OFF,
                     oob_error_text(oob_event_error(event)));
}

static void on_event(void *context, const oob_event *event)
{
    struct node *node = context;
    int type = oob_event_type(event);

    if (type == OOB_EVENT_MESSAGE)
        hear_message(node, event);
    else if (type == OOB_EVENT_WRITABLE)
        tree_writable(node->tree);
    else if (type == OOB_EVENT_DISCONNECTED)
        hear_end(node, event);
    else if (type == OOB_EVENT_NOTICE)
        notices_add(&node->notices, oob_error_topic(oob_event_error(event)),
                    oob_error_text(oob_event_error(event)));

    /* Once the starter has answered, the welcome takes as long as the parent's own start does. */
    if (type == OOB_EVENT_CONNECTED && !node->is_root && !node->welcomed)
        oob_watch(node->carrier.endpoint, oob_event_peer(event), OOB_WATCH_SUSPENDED);
}

static void show_notice(void *context, const char *text)
{
    struct node *node = context;

    progress_end(&node->progress);
    if (node->events.notice)
        node->events.notice(node->events.context, text);
}

/* ---- Beginning and end ---- */

static void on_lifeline(struct ev_loop *loop, ev_io *watcher, int events)
{
    char ignored[PIPE_BUF];
    ssize_t size = read(watcher->fd, ignored, sizeof ignored);

    (void)loop;
    (void)events;
    if (size == 0 || (size < 0 && errno != EINTR && errno != EAGAIN))
        release(watcher->data);
}

static struct node *node_new(struct ev_loop *loop, const struct node_events *events)
{
    struct node *node = memory_new(1, sizeof *node);

    node->loop = loop;
    node->events = *events;
    node->carrier = (struct carrier){.heard = on_event, .context = node};
    node->notices = (struct notices){.show = show_notice, .context = node};
    node->tree = tree_new(&transport, node);
    node->starter = starter_new(loop, node->tree, &node->recipe, &node->ticket);

    ev_timer_init(&node->growth, on_growth, 0, GROWTH_INTERVAL_S);
    ev_io_init(&node->lifeline, on_lifeline, STDIN_FILENO, EV_READ);
    node->growth.data = node->lifeline.data = node;
    return node;
}

/* Under a remote shell, "localhost" would be wherever its parent is; so the root starts it. */
static void found_tree(struct node *node, const struct node_settings *settings)
{
    const struct hostlist *list = settings->hosts;
    struct tree_host *hosts = memory_new(list->count, sizeof *hosts);
    struct tree_settings encoded = recipe_encode(&node->recipe);
    char name[HOST_NAME_MAX + 1] = "";

    for (uint32_t index = 0; index < list->count; index++) {
        const struct host *host = &list->hosts[index];
        bool by_root = settings->root_starts_all || settings->launcher == NODE_SLURM ||
                       (settings->launcher == NODE_SSH && host_is_local(host->name));

        hosts[index] = (struct tree_host){host->name, host->user, host->port, by_root};
    }
    gethostname(name, sizeof name);
    tree_found(node->tree, host_word_is_safe(name) ? name : "localhost", hosts, (int)list->count,
               settings->fanout, &encoded);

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
    node->ticket.options = node->ticket.source = links_choose(settings);

    /* A daemon that cannot reach us must have the time to say so itself. */
    node->ticket.patience_ms =
        milliseconds(MIN(settings->peer_timeout_s, settings->start_timeout_s / 2));
    randombytes_buf(node->ticket.key, sizeof node->ticket.key);

    if (!node->ticket.options || !recipe_make(&node->recipe, settings) ||
        !carrier_open(&node->carrier, loop, &node->ticket, &error)) {
        if (error)
            help_print(oob_error_text(error));
        oob_error_free(error);
        node_free(node);
        return NULL;
    }
    node->ticket.address = oob_address(node->carrier.endpoint);

    found_tree(node, settings);

    ev_now_update(loop);
    node->began_s = ev_now(loop);
    node->progress.wanted = settings->show_progress;
    grow(node);
    return node;
}

static bool check_in(struct node *node)
{
    struct ticket *ticket = &node->ticket;
    struct note failure = {.host = ticket->host, .reason = LOSS_NO_LINK};
    oob_error *error = NULL;
    oob_peer starter = OOB_PEER_NONE;

    if (carrier_open(&node->carrier, node->loop, ticket, &error)) {
        failure.reason = LOSS_UNREACHABLE;
        oob_connect(node->carrier.endpoint, ticket->address, &starter, &error);
    }
    if (starter == OOB_PEER_NONE) {
        failure.cause = oob_error_text(error);
        note_write(&failure);
        oob_error_free(error);
        return false;
    }

    ticket->address = oob_address(node->carrier.endpoint);
    oob_watch(node->carrier.endpoint, starter, ticket->patience_ms);
    tree_announce(
        node->tree, starter, ticket->address,
        memory_check(json_pack("{ss si}", "host", ticket->host, "attempt", ticket->attempt)));
    return true;
}

struct node *node_start_daemon(struct ev_loop *loop, const struct node_events *events)
{
    struct node *node = node_new(loop, events);

    if (!ticket_read(STDIN_FILENO, &node->ticket) || !check_in(node)) {
        node_free(node);
        return NULL;
    }

    ev_io_start(loop, &node->lifeline);
    return node;
}

struct tree *node_tree(const struct node *node)
{
    return node->tree;
}

struct channel *node_channel(const struct node *node)
{
    return tree_channel(node->tree);
}

void node_notify(struct node *node, const struct help_report *notice)
{
    notices_add(&node->notices, notice->topic, notice->text);
}

json_t *node_counters(const struct node *node)
{
    return carrier_counters(&node->carrier);
}

void node_rank_key(const struct node *node, unsigned char key[NODE_KEY_SIZE])
{
    crypto_kdf_derive_from_key(key, NODE_KEY_SIZE, 1, "oob-rank", node->ticket.key);
}

bool node_owns_process(const struct node *node, pid_t process)
{
    return starter_owns(node->starter, process);
}

void node_suspend(struct node *node, void (*ready)(void *context), void *context)
{
    progress_end(&node->progress);
    suspension_begin(&node->suspension, ready, context);
}

void node_resume(struct node *node)
{
    starter_restart(node->starter);
    suspension_end(&node->suspension);
}

void node_stop(struct node *node, double patience_s, void (*stopped)(void *context), void *context)
{
    node->stopped = true;
    let_go(node);
    starter_await(node->starter, patience_s, stopped, context);
}

void node_free(struct node *node)
{
    if (!node)
        return;

    let_go(node);

    /* A daemon that leaves of its own accord has just said why, and its parent should hear that. */
    if (node->welcomed && !node->released)
        oob_shutdown(node->carrier.endpoint, LAST_WORDS_PATIENCE_MS, NULL);

    carrier_close(&node->carrier);
    starter_free(node->starter);
    tree_free(node->tree);
    recipe_clear(&node->recipe);
    json_decref(node->ticket.source);
    notices_clear(&node->notices);
    free(node);
}
