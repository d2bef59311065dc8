/* Feeds the socket on which the root takes a client, with a real manager behind it.
 *
 * An input that starts with a letter is messages, each "KIND HEAD\nDATA" and ended by a tilde,
 * which follow a job that is in order. A submission without data gets that job's plan. Any other
 * input is written to the socket as it is. */
#include <ctype.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "runtime/manager/manager.h"
#include "runtime/overlay/channel_backend.h"
#include "runtime/plan/plan.h"
#include "runtime/plan/planner.h"
#include "runtime/util/memory.h"
#include "tests/fuzz/fuzz.h"

#define TURNS 8
#define INPUT_BYTES_MAX 65536

struct root {
    struct manager *manager;
    struct client *client;
    struct ipc *ipc;
    double now_s;
};

static void drop(struct channel *channel, int target, const struct message *message, bool lend)
{
    (void)lend;
    check(target >= CHANNEL_ALL && target < channel->host_count);
    json_decref(message->head);
}

static bool has_room(const struct channel *channel, int target, enum lane lane)
{
    (void)channel, (void)target, (void)lane;
    return true;
}

static void close_channel(struct channel *channel)
{
    channel_clear(channel);
    free(channel);
}

static struct channel *open_channel(void *context, const int *daemons, int count)
{
    static const struct channel_backend backend = {
        .send = drop, .has_room = has_room, .close = close_channel};
    struct channel *channel = memory_new(1, sizeof *channel);

    (void)context;
    for (int i = 0; i < count; i++)
        check(daemons[i] == 0 || daemons[i] == 1);
    *channel = (struct channel){
        .backend = &backend, .self = CHANNEL_ROOT, .host_count = count, .name = ""};
    return channel;
}

static double now(void *context)
{
    return ((struct root *)context)->now_s;
}

static void ignore(void *context)
{
    (void)context;
}

static void finish(void *context, bool hurried)
{
    (void)context, (void)hurried;
}

static struct channel *relay(void *connection, struct channel *channel)
{
    return ipc_relay(connection, channel);
}

static void on_gone(void *context)
{
    struct root *root = context;

    manager_remove_client(root->client);
    ipc_free(root->ipc);
    root->ipc = NULL;
}

static void ignore_channel(void *context, struct channel *channel)
{
    (void)context, (void)channel;
}

static void send_messages(struct channel *channel, struct bytes plan, char *text, size_t size)
{
    struct job_wish wish = {
        .candidates = {&(struct span){0, 2}, 1}, .freedom = FREEDOM_SLOTS, .slots_per_rank = 1};

    message_send(channel, CHANNEL_PEER, MESSAGE_ENVIRONMENT, json_pack("{sb}", "many", true),
                 "A=1");
    job_start_send(channel, CHANNEL_PEER, MESSAGE_SUBMIT,
                   &(struct job_start){.parts[JOB_PLAN] = plan}, job_wish_pack(&wish));

    for (char *end; (end = memchr(text, '~', size)); text = end + 1) {
        char *data = text;

        size -= (size_t)(end + 1 - text);
        *end = '\0';

        const char *kind = strsep(&data, " ");
        const char *head = strsep(&data, "\n");
        struct message message = {.kind = kind,
                                  .head = head ? json_loads(head, 0, NULL) : NULL,
                                  .data = data ? data : plan.data,
                                  .size = data ? (size_t)(end + 1 - data) : plan.size};

        json_array_set_new(json_array_get(json_object_get(message.head, "start"), 1), JOB_PLAN,
                           json_integer((json_int_t)message.size));
        channel_send(channel, CHANNEL_PEER, &message);
    }
}

static struct bytes make_plan(struct hostlist *hosts)
{
    struct app_request app = {
        .arguments = {(char *[]){"program", NULL}, 1}, .ranks = 3, .folder = "/"};
    struct help_report *error = NULL;
    struct bytes bytes;

    hostlist_append(hosts, &(struct host){.name = "a", .slots = 2, .slots_given = true});
    hostlist_append(hosts, &(struct host){.name = "b", .slots = 4, .slots_given = true});

    struct plan *plan = plan_make(
        &(struct plan_request){.instance = hosts, .apps = &app, .app_count = 1}, NULL, &error);

    check(plan != NULL);
    bytes.data = plan_encode(plan, &bytes.size);
    plan_free(plan);
    return bytes;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct manager_transport transport = {.now = now,
                                                       .wake = ignore,
                                                       .open_channel = open_channel,
                                                       .relay = relay,
                                                       .relay_is_busy = ipc_relay_is_busy,
                                                       .finished = finish};
    static struct hostlist hosts;
    static struct bytes plan;
    struct root root = {.now_s = 1};
    int ends[2];

    if (size == 0 || size > INPUT_BYTES_MAX)
        return 0;
    if (!plan.data)
        plan = make_plan(&hosts);
    check(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);

    struct channel *daemons = open_channel(NULL, (int[]){0, 1}, 2);
    struct ipc *peer = ipc_new(EV_DEFAULT, ends[1],
                               &(struct ipc_events){ignore_channel, ignore_channel, ignore, NULL});
    char *text = memcpy(memory_new(size, 1), data, size);

    root.manager = manager_new(&(struct manager_settings){.transport = &transport,
                                                          .context = &root,
                                                          .loop = EV_DEFAULT,
                                                          .daemons = daemons,
                                                          .hosts = &hosts,
                                                          .started = (uint32_t[]){0, 1},
                                                          .started_count = 2,
                                                          .standing = true});
    root.ipc =
        ipc_new(EV_DEFAULT, ends[0], &(struct ipc_events){.ended = on_gone, .context = &root});
    root.client = manager_add_client(root.manager, ipc_channel(root.ipc), root.ipc, 1, true);
    manager_hear_ready(root.manager);

    if (isalpha(data[0]))
        send_messages(ipc_channel(peer), plan, text, size);
    else
        check(write(ends[1], data, size) == (ssize_t)size);
    for (int turn = 0; turn < TURNS; turn++) {
        ev_run(EV_DEFAULT, EVRUN_NOWAIT);
        manager_step(root.manager);
        root.now_s += turn;
    }

    manager_free(root.manager);
    ipc_free(root.ipc);
    ipc_free(peer);
    close_channel(daemons);
    free(text);
    return 0;
}
