#include "runtime/daemon/root.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <utlist.h>

#include "runtime/ipc/listener.h"
#include "runtime/manager/manager.h"
#include "runtime/util/clock.h"
#include "runtime/util/descriptors.h"
#include "runtime/util/loop.h"
#include "runtime/util/memory.h"
#include "runtime/util/status.h"

/* For the daemons to exit. */
#define STOP_TIMEOUT_S 10.0
#define HURRIED_STOP_TIMEOUT_S 2.0

/* Without a descriptor to spare, clients wait in the socket's backlog. */
#define ACCEPT_PAUSE_S 0.1

/* For hosts that are still starting when their job is ended. They have no ranks to be kind to. */
#define LAST_STARTS_TIMEOUT_S 2.0

#define OWNER_SOCKET 3
#define LISTENER_SOCKET 4

static const int ending_signals[] = {SIGHUP, SIGINT, SIGTERM};
#define ENDING_SIGNALS (sizeof ending_signals / sizeof *ending_signals)

struct connection {
    struct connection *prev, *next;
    struct root *root;
    struct ipc *ipc;
    struct client *client;
};

struct root {
    const struct root_settings *settings;
    struct ev_loop *loop;
    struct node *node;
    struct manager *manager;
    struct connection *connections;
    struct connection *owner;
    ev_io listener;
    ev_timer accept_pause;
    ev_timer step;
    ev_timer last_starts;
    ev_signal signals[ENDING_SIGNALS];
    ev_prepare last_writes; /* runs once the daemons have stopped */
};

/* ---- Clients ---- */

static void free_connection(struct connection *connection)
{
    DL_DELETE(connection->root->connections, connection);
    ipc_free(connection->ipc);
    free(connection);
}

static void on_client_gone(void *context)
{
    struct connection *connection = context;

    if (connection == connection->root->owner)
        connection->root->owner = NULL;
    manager_remove_client(connection->client);
    free_connection(connection);
}

static struct connection *add_connection(struct root *root, int socket, pid_t process,
                                         bool is_owner)
{
    struct connection *connection = memory_new(1, sizeof *connection);

    connection->root = root;
    connection->ipc = ipc_new(root->loop, socket,
                              &(struct ipc_events){.ended = on_client_gone, .context = connection});
    connection->client = manager_add_client(root->manager, ipc_channel(connection->ipc),
                                            connection->ipc, process, is_owner);
    DL_APPEND(root->connections, connection);
    return connection;
}

static void on_client(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)events;
    struct root *root = watcher->data;
    pid_t process;
    int socket = listener_accept(watcher->fd, &process);

    if (socket >= 0) {
        descriptors_keep_ahead(socket);
        add_connection(root, socket, process, false);
    } else if (errno == EMFILE || errno == ENFILE) {
        ev_io_stop(loop, watcher);
        ev_timer_again(loop, &root->accept_pause);
    }
}

static void on_pause_over(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)events;
    struct root *root = timer->data;

    ev_timer_stop(loop, timer);
    ev_io_start(loop, &root->listener);
}

static void tell_owner(const struct root *root, const char *kind, json_t *head, const char *text)
{
    if (root->owner)
        message_send(ipc_channel(root->owner->ipc), CHANNEL_PEER, kind, head, text);
    else
        json_decref(head);
}

/* ---- The manager's transport ---- */

static double now(void *context)
{
    (void)context;
    return clock_now_s();
}

static void wake(void *context)
{
    struct root *root = context;

    ev_feed_event(root->loop, &root->step, EV_TIMER);
}

static void on_step(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)events;
    struct root *root = timer->data;

    ev_timer_stop(loop, timer);

    double deadline_s = manager_step(root->manager);

    if (manager_awaits_hosts_in_vain(root->manager) && !ev_is_active(&root->last_starts))
        ev_timer_again(loop, &root->last_starts);

    /* If the step has woken the manager again, the next one sets the timer. */
    if (deadline_s > 0 && !ev_is_pending(timer)) {
        ev_now_update(loop);
        ev_timer_set(timer, deadline_s - clock_now_s(), 0);
        ev_timer_start(loop, timer);
    }
}

static void on_last_starts(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)events;
    ev_timer_stop(loop, timer);
    node_stop_starting(((struct root *)timer->data)->node);
}

static struct channel *open_channel(void *context, const int *daemons, int count)
{
    return tree_open_channel(node_tree(((struct root *)context)->node), daemons, count);
}

static int start_daemon(void *context, const struct host *host)
{
    return node_add_host(((struct root *)context)->node, host);
}

static struct channel *relay(void *connection, struct channel *channel)
{
    return ipc_relay(connection, channel);
}

/* An owner that is stopped gets the rest when it goes on. */
static void on_last_writes(struct ev_loop *loop, ev_prepare *watcher, int events)
{
    (void)events;
    const struct root *root = watcher->data;

    if (!root->owner || ipc_flush(root->owner->ipc))
        ev_break(loop, EVBREAK_ALL);
}

static void on_stopped(void *context)
{
    struct root *root = context;

    tell_owner(root, MESSAGE_STOPPED,
               memory_check(json_pack("{so}", "counters", node_counters(root->node))), NULL);
    ev_prepare_start(root->loop, &root->last_writes);
}

static void on_finished(void *context, bool hurried)
{
    struct root *root = context;

    node_stop(root->node, hurried ? HURRIED_STOP_TIMEOUT_S : STOP_TIMEOUT_S, on_stopped, root);
    ev_io_stop(root->loop, &root->listener);
    ev_timer_stop(root->loop, &root->accept_pause);
    listener_remove(root->settings->path);
}

static const struct manager_transport transport = {.now = now,
                                                   .wake = wake,
                                                   .open_channel = open_channel,
                                                   .start_daemon = start_daemon,
                                                   .relay = relay,
                                                   .relay_is_busy = ipc_relay_is_busy,
                                                   .finished = on_finished};

/* ---- News from the overlay ---- */

static void on_joined(void *context, int host)
{
    manager_hear_joined(((struct root *)context)->manager, host);
}

static void on_complete(void *context)
{
    manager_hear_ready(((struct root *)context)->manager);
}

static void on_lost(void *context, const struct loss *loss)
{
    manager_lose_daemon(((struct root *)context)->manager, loss->host, loss);
}

static void on_notice(void *context, const char *text)
{
    tell_owner(context, MESSAGE_NEWS, NULL, text);
}

static void on_growth(void *context, int joined, int hosts)
{
    tell_owner(context, MESSAGE_GROWTH,
               memory_check(json_pack("{si si}", "joined", joined, "hosts", hosts)), NULL);
}

static void on_ending_signal(struct ev_loop *loop, ev_signal *watcher, int events)
{
    (void)loop, (void)events;
    manager_cancel(((struct root *)watcher->data)->manager, watcher->signum);
}

/* ---- The process ---- */

static bool start_node(struct root *root)
{
    const struct root_settings *settings = root->settings;
    struct node_settings node = settings->node;
    struct hostlist started = {0};

    for (uint32_t i = 0; i < settings->started_count; i++)
        hostlist_append(&started, &settings->hosts->hosts[settings->started[i]]);

    node.hosts = &started;
    root->node = node_start_root(root->loop, &node,
                                 &(struct node_events){.context = root,
                                                       .joined = on_joined,
                                                       .complete = on_complete,
                                                       .growth = on_growth,
                                                       .lost = on_lost,
                                                       .notice = on_notice});
    hostlist_clear(&started);
    return root->node != NULL;
}

static void watch(struct root *root)
{
    ev_io_init(&root->listener, on_client, LISTENER_SOCKET, EV_READ);
    ev_timer_init(&root->accept_pause, on_pause_over, 0, ACCEPT_PAUSE_S);
    ev_init(&root->step, on_step);
    ev_timer_init(&root->last_starts, on_last_starts, 0, LAST_STARTS_TIMEOUT_S);
    root->last_starts.data = root;
    ev_prepare_init(&root->last_writes, on_last_writes);
    root->listener.data = root->accept_pause.data = root->step.data = root->last_writes.data = root;

    /* After all that has arrived in this turn. */
    ev_set_priority(&root->step, -1);
    if (root->settings->listener >= 0)
        ev_io_start(root->loop, &root->listener);

    for (size_t i = 0; i < ENDING_SIGNALS; i++) {
        ev_signal_init(&root->signals[i], on_ending_signal, ending_signals[i]);
        root->signals[i].data = root;
        ev_signal_start(root->loop, &root->signals[i]);
    }
    loop_unblock_signals();
}

static void ignore(void *context)
{
    (void)context;
}

/* The cause has been printed, and the owner must not add that we died. */
static void give_up(struct ev_loop *loop)
{
    struct ipc *ipc = ipc_new(loop, OWNER_SOCKET, &(struct ipc_events){.ended = ignore});

    message_send(ipc_channel(ipc), CHANNEL_PEER, MESSAGE_STOPPED, NULL, NULL);
    ipc_free(ipc);
}

static void serve(const struct root_settings *settings, pid_t owner)
{
    struct root root = {.settings = settings, .loop = loop_open()};
    char first;

    if (recv(OWNER_SOCKET, &first, sizeof first, MSG_PEEK) <= 0)
        return;

    (void)descriptors_given_limit();
    watch(&root);
    if (!start_node(&root)) {
        give_up(root.loop);
        return;
    }

    root.manager = manager_new(
        &(struct manager_settings){.transport = &transport,
                                   .context = &root,
                                   .loop = root.loop,
                                   .daemons = node_channel(root.node),
                                   .hosts = settings->hosts,
                                   .started = settings->started,
                                   .started_count = settings->started_count,
                                   .standing = settings->standing,
                                   .single_job = settings->single_job,
                                   .virtual_hosts = settings->node.launcher == NODE_FORK,
                                   .options = settings->options});
    root.owner = add_connection(&root, OWNER_SOCKET, owner, true);
    ev_run(root.loop, 0);

    manager_free(root.manager);
    while (root.connections)
        // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): each takes itself off the list
        free_connection(root.connections);
    node_free(root.node);
}

/* Of the caller's descriptors it keeps standard error alone, for reports from before the loop runs.
 */
static void keep_only(int socket, int listener)
{
    int moved[] = {fcntl(socket, F_DUPFD, LISTENER_SOCKET + 1),
                   listener < 0 ? -1 : fcntl(listener, F_DUPFD, LISTENER_SOCKET + 1)};
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);

    (void)dup2(null, STDIN_FILENO);
    (void)dup2(null, STDOUT_FILENO);
    (void)dup3(moved[0], OWNER_SOCKET, O_CLOEXEC);
    (void)dup3(moved[1], LISTENER_SOCKET, O_CLOEXEC);
    closefrom(listener < 0 ? LISTENER_SOCKET : LISTENER_SOCKET + 1);
}

int root_fork(const struct root_settings *settings, pid_t *process)
{
    pid_t owner = getpid();
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return -1;

    *process = fork();
    if (*process == 0) {
        (void)setsid();
        (void)prctl(PR_SET_NAME, "oob-root");
        ev_loop_destroy(EV_DEFAULT);
        keep_only(ends[1], settings->listener);
        serve(settings, owner);
        listener_remove(settings->path);
        loop_exit(EXIT_SUCCESS);
    }

    int error = errno;

    close(ends[1]);
    if (*process < 0)
        close(ends[0]);
    errno = error;
    return *process < 0 ? -1 : ends[0];
}
