#include "tests/sim/manager/rig.h"

#include <string.h>

#include <utlist.h>

#include "runtime/plan/planner.h"
#include "runtime/util/memory.h"
#include "tests/sim/manager/worlds.h"

/* ---- The clients' channels ---- */

static void send_to_client(struct channel *channel, int target, const struct message *message,
                           bool lend)
{
    (void)target, (void)lend;
    struct rig_job *job = (struct rig_job *)channel;

    if (strcmp(message->kind, MESSAGE_ENDED) == 0) {
        job->endings++;
        job->status = (int)message_number(message, "status");
    }
    json_decref(message->head);
}

static void send_nowhere(struct channel *channel, int target, const struct message *message,
                         bool lend)
{
    (void)channel, (void)target, (void)lend;
    json_decref(message->head);
}

/* What a client sends on this arrives at the manager's end of its job. */
struct uplink {
    struct channel channel;
    struct rig_job *job;
};

static void send_to_manager(struct channel *channel, int target, const struct message *message,
                            bool lend)
{
    (void)target, (void)lend;
    rig_deliver(&((struct uplink *)channel)->job->channel, *message);
}

static const struct channel_backend to_client = {.send = send_to_client};
static const struct channel_backend to_manager = {.send = send_to_manager};
static const struct channel_backend to_nowhere = {.send = send_nowhere, .close = channel_clear};

/* ---- The manager's transport ---- */

static double now(void *context)
{
    return ((struct rig *)context)->now_s;
}

static void wake(void *context)
{
    ((struct rig *)context)->awake = true;
}

static struct channel *open_channel(void *context, const int *daemons, int count)
{
    struct rig_world *world = memory_new(1, sizeof *world);

    world->channel = (struct channel){
        .backend = &world_backend, .self = CHANNEL_ROOT, .host_count = count, .name = ""};
    world->relay.backend = &to_nowhere;
    world->rig = context;
    for (int i = 0; i < count; i++)
        world->parts[i].host = daemons[i];
    LL_PREPEND(world->rig->worlds, world);
    return &world->channel;
}

static struct channel *relay(void *connection, struct channel *channel)
{
    (void)connection;
    return &((struct rig_world *)channel)->relay;
}

static bool relay_is_busy(struct channel *channel)
{
    (void)channel;
    return false;
}

static void finish(void *context, bool hurried)
{
    (void)hurried;
    ((struct rig *)context)->finished = true;
}

/* ---- What tests do ---- */

static void connect_client(struct rig *rig, struct rig_job *job, pid_t process)
{
    job->channel.backend = &to_client;
    job->rig = rig;
    job->client =
        manager_add_client(rig->manager, &job->channel, NULL, process, job == &rig->owner);
}

struct rig *rig_new(uint64_t seed, const uint32_t *slots, int host_count)
{
    static const struct manager_transport transport = {.now = now,
                                                       .wake = wake,
                                                       .open_channel = open_channel,
                                                       .relay = relay,
                                                       .relay_is_busy = relay_is_busy,
                                                       .finished = finish};
    struct rig *rig = memory_new(1, sizeof *rig);
    uint32_t started[RIG_HOSTS_MAX];

    rig->random = seed;
    rig->now_s = 1;
    rig->daemons.backend = &to_nowhere;
    for (int i = 0; i < host_count; i++) {
        char name[] = {'h', (char)('0' + i), '\0'};

        started[i] = hostlist_append(
            &rig->list, &(struct host){.name = name, .slots = slots[i], .slots_given = true});
        rig->hosts[i].slots = slots[i];
    }
    rig->manager = manager_new(&(struct manager_settings){.transport = &transport,
                                                          .context = rig,
                                                          .loop = EV_DEFAULT,
                                                          .daemons = &rig->daemons,
                                                          .hosts = &rig->list,
                                                          .started = started,
                                                          .started_count = (uint32_t)host_count,
                                                          .standing = true});
    connect_client(rig, &rig->owner, 0);
    manager_hear_ready(rig->manager);
    return rig;
}

void rig_free(struct rig *rig)
{
    manager_free(rig->manager);
    for (struct rig_event *event; (event = rig->events); free(event))
        rig->events = event->next;
    for (struct rig_world *world; (world = rig->worlds); free(world))
        rig->worlds = world->next;
    for (int i = 0; i < rig->job_count; i++)
        channel_clear(&rig->jobs[i].channel);
    channel_clear(&rig->owner.channel);
    channel_clear(&rig->daemons);
    hostlist_clear(&rig->list);
    free(rig);
}

struct rig_job *rig_submit(struct rig *rig, uint32_t ranks, const struct job_settings *settings)
{
    struct rig_job *job = &rig->jobs[rig->job_count++];
    struct uplink uplink = {{.backend = &to_manager}, job};
    struct app_request app = {
        .arguments = {(char *[]){"program", NULL}, 1}, .ranks = ranks, .folder = "/"};
    struct help_report *error = NULL;
    struct plan *plan = plan_make(
        &(struct plan_request){.instance = &rig->list, .apps = &app, .app_count = 1}, NULL, &error);
    struct job_wish wish = {.candidates = {&(struct span){0, (int)rig->list.count}, 1},
                            .freedom = FREEDOM_SLOTS,
                            .slots_per_rank = 1};
    struct job_start start = {.settings = *settings};

    if (!plan)
        abort();

    connect_client(rig, job, rig->job_count);
    start.parts[JOB_PLAN].data = plan_encode(plan, &start.parts[JOB_PLAN].size);
    message_send(&uplink.channel, CHANNEL_PEER, MESSAGE_ENVIRONMENT, NULL, "A=1");
    job_start_send(&uplink.channel, CHANNEL_PEER, MESSAGE_SUBMIT, &start, job_wish_pack(&wish));
    free((void *)start.parts[JOB_PLAN].data);
    plan_free(plan);
    return job;
}

void rig_order(struct rig_job *job, enum job_order order, int number)
{
    if (!job->client || job->endings > 0)
        return;

    job->disturbed = true;
    job->cancelled |= order != ORDER_SIGNAL && order != ORDER_INTERRUPT;
    rig_deliver(&job->channel,
                (struct message){.kind = MESSAGE_ORDER,
                                 .head = json_pack("{si si}", "order", order, "number", number)});
}

void rig_kill_client(struct rig_job *job)
{
    if (job->client)
        manager_remove_client(job->client);
    job->client = NULL;
    job->cancelled = true;
}

void rig_kill_host(struct rig *rig, int host)
{
    rig->hosts[host].dead = true;
    manager_lose_daemon(rig->manager, host,
                        &(struct loss){.reason = LOSS_DIED, .cause = "killed", .witness = "root"});

    for (struct rig_world *world = rig->worlds; world; world = world->next) {
        for (int i = 0; !world->closed && i < world->channel.host_count; i++)
            world->job->disturbed |= world->parts[i].host == host;
        if (!world->closed)
            world_review_gathers(world);
    }
}

void rig_stop(struct rig *rig)
{
    rig_deliver(&rig->owner.channel, (struct message){.kind = MESSAGE_STOP});
}
