#include "tests/sim/manager/worlds.h"

#include <math.h>
#include <signal.h>
#include <string.h>

#include "runtime/messages/fault.h"
#include "runtime/util/memory.h"
#include "tests/support/random.h"

#define DELAY_US_MAX 20000

static void expect(struct rig *rig, bool condition, const char *promise)
{
    if (!condition && !rig->violation)
        rig->violation = promise;
}

/* ---- Time ---- */

static void schedule(struct rig_event event)
{
    struct rig_event **place = &event.world->rig->events;

    while (*place && (*place)->at_s <= event.at_s)
        place = &(*place)->next;
    event.next = *place;
    *place = memory_new(1, sizeof event);
    **place = event;
}

/* A link keeps its order. */
static double after_delay(struct rig *rig, double *link_s)
{
    return *link_s = fmax(*link_s,
                          rig->now_s + (double)random_between(&rig->random, 1, DELAY_US_MAX) / 1e6);
}

static void send_up(struct rig_world *world, struct part *part,
                    void (*arrive)(struct rig_world *, struct part *, int), int value)
{
    schedule((struct rig_event){NULL, after_delay(world->rig, &part->up_at_s), arrive, world, part,
                                value});
}

void rig_run(struct rig *rig, double seconds)
{
    double end_s = rig->now_s + seconds;

    for (;;) {
        struct rig_event *event = rig->events;
        double event_s = event ? event->at_s : INFINITY;
        double step_s = rig->awake ? rig->now_s : rig->deadline_s > 0 ? rig->deadline_s : INFINITY;

        if (fmin(event_s, step_s) > end_s)
            break;

        rig->now_s = fmax(rig->now_s, fmin(event_s, step_s));
        if (!event || step_s < event_s) {
            rig->awake = false;
            rig->deadline_s = manager_step(rig->manager);
            continue;
        }

        const struct rig_host *host = &rig->hosts[event->part->host];

        rig->events = event->next;
        if (!event->world->closed && !host->dead && !host->frozen)
            event->happen(event->world, event->part, event->value);
        free(event);
    }
    rig->now_s = end_s;
}

/* ---- From the hosts ---- */

void rig_deliver(struct channel *channel, struct message message)
{
    message.head = message.head ? message.head : json_object();
    if (!channel_deliver(channel, &message))
        abort();
    json_decref(message.head);
}

void world_review_gathers(struct rig_world *world)
{
    static const char *const kinds[GATHERS] = {MESSAGE_STARTED, MESSAGE_DONE, MESSAGE_CLEAN};
    unsigned all = ~0U;
    unsigned any = 0;

    for (int i = 0; i < world->channel.host_count; i++) {
        any |= world->parts[i].given;
        if (!world->rig->hosts[world->parts[i].host].dead)
            all &= world->parts[i].given;
    }

    for (enum gather gather = 0; gather < GATHERS; gather++) {
        if (!(all & any & ~world->gathered & 1U << gather))
            continue;
        world->gathered |= 1U << gather;
        for (int copy = 0; copy < (gather == GATHER_DONE ? STREAMS : 1); copy++)
            rig_deliver(&world->channel, (struct message){.kind = kinds[gather]});
    }
}

static void arrive_part(struct rig_world *world, struct part *part, int gather)
{
    part->given |= 1U << gather;
    world_review_gathers(world);
}

static void arrive_fault(struct rig_world *world, struct part *part, int code)
{
    json_t *head =
        json_pack("{si si si}", "kind", FAULT_EXITED, "code", code, "rank", (int)part->first_rank);

    rig_deliver(&world->channel, (struct message){.kind = MESSAGE_FAULT,
                                                  .head = head,
                                                  .source = (int)(part - world->parts)});
}

static void arrive_interrupted(struct rig_world *world, struct part *part, int unused)
{
    (void)part, (void)unused;
    rig_deliver(&world->channel, (struct message){.kind = MESSAGE_INTERRUPTED});
}

/* ---- On the hosts ---- */

static void end_ranks(struct rig_world *world, struct part *part, int code)
{
    if (!part->running)
        return;

    part->running = false;
    part->succeeded = code == 0;
    world->job->disturbed |= code != 0;
    if (part->interrupted)
        send_up(world, part, arrive_interrupted, 0);
    if (code != 0 && !part->terminating)
        send_up(world, part, arrive_fault, code);
    send_up(world, part, arrive_part, GATHER_DONE);

    world->job->attempt_is_whole = true;
    for (int i = 0; i < world->channel.host_count; i++)
        world->job->attempt_is_whole &= world->parts[i].succeeded;
}

static void start_ranks(struct rig_world *world, struct part *part, int unused)
{
    (void)unused;
    struct rig *rig = world->rig;
    const struct rig_job *job = world->job;
    double share = (double)random_between(&rig->random, 50, 100) / 100;

    part->running = true;
    schedule((struct rig_event){NULL, rig->now_s + share * job->run_s, end_ranks, world, part,
                                random_percent(&rig->random, job->failure_percent) ? 3 : 0});
}

static void interrupt_ranks(struct rig_world *world, struct part *part, int unused)
{
    (void)unused;
    part->interrupted = true;
    if (!world->job->ignores_signals)
        end_ranks(world, part, 128 + SIGINT);
}

static void terminate_ranks(struct rig_world *world, struct part *part, int grace_ms)
{
    double delay_s = world->job->ignores_signals ? grace_ms / 1e3 : 0;

    part->terminating = true;
    schedule((struct rig_event){NULL, world->rig->now_s + delay_s, end_ranks, world, part,
                                128 + SIGKILL});
}

static void give_part(struct rig_world *world, struct part *part, int gather)
{
    expect(world->rig, gather != GATHER_CLEAN || !part->running, "no release while ranks run");
    send_up(world, part, arrive_part, gather);
}

/* ---- From the manager ---- */

static void check_slots(struct rig_world *world, struct part *part, const struct job_start *start)
{
    struct rig *rig = world->rig;
    uint32_t count;
    uint32_t total;
    uint32_t *slots = job_start_share(start, (int)(part - world->parts), &count, &total);
    uint64_t own = slots ? 0 : (1U << rig->hosts[part->host].slots) - 1;

    for (uint32_t i = 0; slots && i < count; i++)
        own |= 1U << slots[i];
    free(slots);

    expect(rig, (uint32_t)__builtin_popcountll(own) == part->ranks, "a slot for each rank");
    for (const struct rig_world *other = rig->worlds; other; other = other->next) {
        for (int i = 0; !other->closed && i < other->channel.host_count; i++)
            expect(rig, other->parts[i].host != part->host || !(other->parts[i].slots & own),
                   "no slot has two jobs");
    }
    part->slots = own;
}

static void read_start(struct rig_world *world, const struct message *message)
{
    struct rig *rig = world->rig;
    struct job_start start;

    if (!job_start_read(&start, message))
        abort();

    struct plan *plan = plan_decode(start.parts[JOB_PLAN].data, start.parts[JOB_PLAN].size);
    struct rig_job *job = world->job = &rig->jobs[start.id - 1];

    expect(rig, start.restarts == job->attempts && start.restarts <= start.settings.max_restarts,
           "restarts are counted");
    expect(rig, !job->cancelled, "a cancelled job does not start");
    job->started_at_s = job->attempts++ ? job->started_at_s : rig->now_s;
    job->attempt_is_whole = false;

    for (int i = 0; i < world->channel.host_count; i++) {
        uint32_t *ranks = rankmap_ranks(&plan->map, (uint32_t)i, &world->parts[i].ranks);

        world->parts[i].first_rank = ranks[0];
        free(ranks);
        expect(rig, !rig->hosts[world->parts[i].host].dead, "no job starts on a lost host");
        check_slots(world, &world->parts[i], &start);
    }
    plan_free(plan);
}

static void send_to_hosts(struct channel *channel, int target, const struct message *message,
                          bool lend)
{
    (void)target, (void)lend;
    struct rig_world *world = (struct rig_world *)channel;
    struct rig_event event = {.world = world};

    if (strcmp(message->kind, MESSAGE_START) == 0) {
        read_start(world, message);
        event.happen = start_ranks;
    } else if (strcmp(message->kind, MESSAGE_INTERRUPT) == 0) {
        event.happen = interrupt_ranks;
    } else if (strcmp(message->kind, MESSAGE_TERMINATE) == 0) {
        event.happen = terminate_ranks;
        event.value = (int)(json_number_value(json_object_get(message->head, "grace")) * 1e3);
    } else if (strcmp(message->kind, MESSAGE_ROLL_CALL) == 0 ||
               strcmp(message->kind, MESSAGE_RELEASE) == 0) {
        event.happen = give_part;
        event.value = strcmp(message->kind, MESSAGE_RELEASE) == 0 ? GATHER_CLEAN : GATHER_STARTED;
    }

    for (int i = 0; event.happen && i < channel->host_count; i++) {
        event.part = &world->parts[i];
        event.at_s = after_delay(world->rig, &event.part->down_at_s);
        schedule(event);
    }
    json_decref(message->head);
}

static void close_world(struct channel *channel)
{
    struct rig_world *world = (struct rig_world *)channel;
    bool answering = true;
    bool running = false;

    for (int i = 0; i < channel->host_count; i++) {
        const struct rig_host *host = &world->rig->hosts[world->parts[i].host];

        answering &= !host->frozen;
        running |= world->parts[i].running && !host->dead;
    }
    expect(world->rig, !answering || !running, "slots are freed only when their ranks have ended");
    world->closed = true;
    channel_clear(channel);
}

const struct channel_backend world_backend = {.send = send_to_hosts, .close = close_world};
