#include "runtime/manager/world.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include <sodium.h>
#include <utlist.h>

#include "runtime/manager/attempt.h"
#include "runtime/manager/questions.h"
#include "runtime/manager/shares.h"
#include "runtime/util/memory.h"
#include "runtime/wireup/rendezvous.h"

_Static_assert(JOB_KEY_SIZE == WIREUP_KEY_SIZE, "the ranks' key is wire-up's");

static const char *name_of(const struct world *world, int host)
{
    return world->job->manager->resources.list.hosts[world->allocation.hosts[host].host].name;
}

/* ---- A spawn that fails ---- */

/* Takes the report. The parent gets an error, and the job goes on without this world. */
static void discard(struct world *world, struct help_report *report)
{
    wireup_spawn_failed(world->spawn, report);
    help_report_free(report);
    world->spawn = NULL;
    world->discarded = true;
    message_send(world->channel, CHANNEL_ALL, MESSAGE_TERMINATE,
                 memory_check(json_pack("{si sf}", "number", SIGKILL, "grace", 0.0)), NULL);
}

static struct help_report *describe_start_fault(const struct world *world,
                                                const struct fault *fault)
{
    if (fault->kind == FAULT_HOST)
        return help_report("spawn-not-started", HELP_ARGS("cause", fault->report.text));

    const struct plan *plan = world->plan;
    const struct app *app = &plan->apps[rankmap_app(&plan->map, (uint32_t)fault->rank)];

    return fault_report(fault, app->arguments.items[0], app->folder, "a spawned rank",
                        name_of(world, fault->host));
}

/* ---- What the hosts say ---- */

static bool on_fault(void *context, const struct message *message)
{
    struct world *world = context;
    struct fault fault;

    if (!fault_read(&fault, message, world->plan))
        return false;

    bool ran = fault.kind == FAULT_EXITED || fault.kind == FAULT_KILLED || fault.aborted;

    if (world->spawn && !ran)
        discard(world, describe_start_fault(world, &fault));
    else if (!world->discarded)
        attempt_add_fault(world, &fault);
    return true;
}

static void lose_ranks(struct world *world, int host, const struct loss *loss)
{
    const char *name = name_of(world, host);

    if (world->spawn)
        discard(world, loss_report(loss, name, name));
    else if (!world->discarded && world->streams_done < STREAMS)
        attempt_add_loss(world->job, loss, name,
                         rankmap_local_size(&world->plan->map, (uint32_t)host));

    if (world->relay)
        message_send(world->relay, CHANNEL_PEER, MESSAGE_HOST_LOST,
                     memory_check(json_pack("{si}", "host", host)), NULL);
    if (!world->discarded && world->streams_done < STREAMS)
        wireup_root_host_lost(world->wireup, (uint32_t)host);
    attempt_touch(world->job);
}

void world_lose_host(struct world *world, int host, const struct loss *loss)
{
    for (uint32_t i = 0; i < world->allocation.count; i++) {
        if (world->allocation.hosts[i].host == host) {
            world->lost_hosts++;
            lose_ranks(world, (int)i, loss);
        }
    }
}

static bool on_shell_lost(void *context, const struct message *message)
{
    struct world *world = context;
    struct loss loss = {.reason = message_flag(message, "daemon") ? LOSS_DIED : LOSS_SHELL,
                        .cause = message_text(message),
                        .witness = "",
                        .signalled = message_flag(message, "signalled")};

    if (!loss.cause || (uint32_t)message->source >= world->allocation.count)
        return false;

    /* A batch system's TERM reaches the shells too, which is no news once the job has had it. */
    if (!world->job->cancelled || !loss.signalled)
        lose_ranks(world, message->source, &loss);
    return true;
}

static bool on_started(void *context, const struct message *message)
{
    (void)message;
    struct world *world = context;
    struct job *job = world->job;

    if (world->spawn)
        wireup_spawn_started(world->spawn, world->wireup);
    world->spawn = NULL;

    if (world->spawned || job->settings.preloading)
        wireup_root_start_clock(world->wireup, WIREUP_STALL_S);
    if (!world->spawned)
        attempt_tell_phase(job, PHASE_SPAWN);
    if (world == job->worlds)
        ending_hear_started(&job->ending, manager_now(job->manager));
    attempt_touch(job);
    return true;
}

void world_hear_ready(struct world *world)
{
    if (world->spawned)
        return;

    attempt_tell_phase(world->job, PHASE_DAEMONS);
    if (!world->job->settings.preloading)
        wireup_root_start_clock(world->wireup, WIREUP_STALL_S);
}

static bool on_interrupted(void *context, const struct message *message)
{
    (void)message;
    attempt_hear_interrupted(((struct world *)context)->job);
    return true;
}

static bool on_killed(void *context, const struct message *message)
{
    (void)message;
    failure_summary_note_killed(((struct world *)context)->job->failures);
    return true;
}

static bool on_warning(void *context, const struct message *message)
{
    struct job *job = ((struct world *)context)->job;
    const char *topic = json_string_value(json_object_get(message->head, "topic"));
    const char *text = message_text(message);

    if (!topic || !text)
        return false;

    for (size_t i = 0; i < job->warned.count; i++) {
        if (strcmp(job->warned.items[i], topic) == 0)
            return true;
    }
    strv_add(&job->warned, topic);
    attempt_tell(job, MESSAGE_REPORT, NULL, text);
    return true;
}

static bool on_done(void *context, const struct message *message)
{
    (void)message;
    struct world *world = context;

    world->streams_done++;
    attempt_touch(world->job);
    return true;
}

static bool on_clean(void *context, const struct message *message)
{
    (void)message;
    struct world *world = context;

    world->clean = true;
    attempt_touch(world->job);
    return true;
}

/* ---- What wire-up says ---- */

static void on_wireup_failed(void *context, int status, const struct help_report *report)
{
    const struct world *world = context;

    if (!world->discarded)
        attempt_fail(world->job, status, report->text);
}

static void on_wireup_notice(void *context, const struct help_report *notice)
{
    attempt_notify(((struct world *)context)->job, notice);
}

static void on_wired(void *context)
{
    attempt_tell_phase(((struct world *)context)->job, PHASE_WIREUP);
}

static void on_spawn(void *context, struct wireup_spawn *spawn)
{
    struct world *world = context;
    struct pending_spawn *pending = memory_new(1, sizeof *pending);

    pending->spawn = spawn;
    pending->parent_host =
        world->allocation.hosts[rankmap_host(&world->plan->map, spawn->rank)].host;
    LL_APPEND(world->job->spawns, pending);
    attempt_touch(world->job);
}

/* ---- Starting ---- */

static int provide_daemon(struct manager *manager, int host)
{
    struct resource *resource = &manager->resources.hosts[host];

    if (resource->daemon == DAEMON_NONE) {
        resource->daemon = manager->settings.transport->start_daemon(
            manager->settings.context, &manager->resources.list.hosts[host]);
        manager->hosts_by_daemon[resource->daemon] = host;
    }
    return resource->daemon;
}

static void open_channel(struct world *world)
{
    struct manager *manager = world->job->manager;
    int *daemons = memory_new(world->allocation.count, sizeof *daemons);

    for (uint32_t i = 0; i < world->allocation.count; i++)
        daemons[i] = provide_daemon(manager, world->allocation.hosts[i].host);
    world->channel = manager->settings.transport->open_channel(manager->settings.context, daemons,
                                                               (int)world->allocation.count);
    free(daemons);

    rendezvous_serve(world->channel);
    channel_handle(world->channel, MESSAGE_FAULT, on_fault, world);
    channel_handle(world->channel, MESSAGE_SHELL_LOST, on_shell_lost, world);
    channel_handle(world->channel, MESSAGE_STARTED, on_started, world);
    channel_handle(world->channel, MESSAGE_INTERRUPTED, on_interrupted, world);
    channel_handle(world->channel, MESSAGE_KILLED, on_killed, world);
    channel_handle(world->channel, MESSAGE_WARNING, on_warning, world);
    channel_handle(world->channel, MESSAGE_DONE, on_done, world);
    channel_handle(world->channel, MESSAGE_CLEAN, on_clean, world);
    questions_serve(world);
}

static bool hosts_know_environment(const struct world *world)
{
    const bool *known = world->job->environment->known;

    for (uint32_t i = 0; known && i < world->allocation.count; i++) {
        if (!known[world->allocation.hosts[i].host])
            return false;
    }
    return known != NULL;
}

static void send_start(struct world *world, struct bytes plan, const unsigned char *key)
{
    const struct job *job = world->job;
    const struct manager *manager = job->manager;
    struct job_start start = {.settings = job->settings,
                              .parts = {[JOB_PLAN] = plan, [JOB_KEY] = {key, JOB_KEY_SIZE}},
                              .id = job->id,
                              .family = job->family,
                              .environment = job->environment->name,
                              .restarts = job->restarts,
                              .virtual_hosts = manager->settings.virtual_hosts};

    if (!hosts_know_environment(world))
        start.parts[JOB_ENVIRONMENT] = job->environment->packed;
    if (job->pmix_library)
        start.parts[JOB_PMIX_LIBRARY] =
            (struct bytes){job->pmix_library, strlen(job->pmix_library) + 1};
    if (!manager->settings.single_job || world->spawned)
        start.shares = shares_of_slots(&manager->resources, &world->allocation);

    start.gpus = shares_of_gpus(&world->allocation);

    if (world->spawn) {
        start.parts[JOB_LINEAGE] =
            (struct bytes){world->spawn->lineage, world->spawn->lineage_size};
        start.settings.preloading = start.settings.programs_preloaded = false;
        start.settings.exit_codes = start.settings.stdio.pty = false;
        start.settings.stdio.input_rank = INPUT_TO_NONE;
        start.settings.held = false;
    }
    job_start_send(world->channel, CHANNEL_ALL, MESSAGE_START, &start, NULL);
    json_decref(start.shares);
    json_decref(start.gpus);
}

static void attach_client(struct world *world, struct bytes plan)
{
    const struct job *job = world->job;
    json_t *head =
        json_pack("{sI sI}", "job", job->number, "first_rank", (json_int_t)world->first_rank);

    world->relay = job->manager->settings.transport->relay(job->client->connection, world->channel);
    channel_send(world->relay, CHANNEL_PEER,
                 &(struct message){.kind = MESSAGE_WORLD,
                                   .head = memory_check(head),
                                   .data = plan.data,
                                   .size = plan.size});
}

void world_start(struct job *job, struct plan *plan, const struct allocation *allocation,
                 struct wireup_spawn *spawn)
{
    struct world *world = memory_new(1, sizeof *world);

    *world = (struct world){.job = job,
                            .plan = plan,
                            .allocation = *allocation,
                            .first_rank = job->next_rank,
                            .spawn = spawn,
                            .spawned = spawn != NULL};
    job->next_rank += plan->map.size;
    DL_APPEND(job->worlds, world);
    open_channel(world);

    struct wireup_root_settings wiring = {.instance = job->manager->wireup,
                                          .channel = world->channel,
                                          .plan = plan,
                                          .fault_tolerant = job->settings.fault_tolerant,
                                          .spawned_by = spawn,
                                          .failed = on_wireup_failed,
                                          .notice = on_wireup_notice,
                                          .wired = on_wired,
                                          .spawn = on_spawn,
                                          .context = world};
    struct bytes encoded;

    randombytes_buf(wiring.rank_key, sizeof wiring.rank_key);
    world->wireup = wireup_root_new(&wiring);
    encoded.data = plan_encode(plan, &encoded.size);
    send_start(world, encoded, wiring.rank_key);
    sodium_memzero(wiring.rank_key, sizeof wiring.rank_key);
    attach_client(world, encoded);
    free((void *)encoded.data);

    if (spawn || job->settings.timed || job->settings.preloading)
        attempt_call_roll(world);
    if (job->manager->ready)
        world_hear_ready(world);
}

/* ---- Ending ---- */

/* Daemons that are about to be stopped clean up anyway, which spares a launch one round trip. */
static bool is_the_last(const struct world *world)
{
    const struct job *job = world->job;

    return job->manager->settings.single_job && job->worlds == world && !world->next &&
           !job->spawns && (job->restarts == job->settings.max_restarts || job->cancelled);
}

bool world_step(struct world *world)
{
    if (world->lost_hosts == world->allocation.count)
        return true;
    if (world->streams_done < STREAMS)
        return false;
    if (world->clean || is_the_last(world))
        return true;

    if (!world->released)
        message_send(world->channel, CHANNEL_ALL, MESSAGE_RELEASE, NULL, NULL);
    world->released = true;
    return false;
}

void world_free(struct world *world)
{
    struct job *job = world->job;
    bool *known = job->environment->known;

    for (uint32_t i = 0; known && world->clean && i < world->allocation.count; i++)
        known[world->allocation.hosts[i].host] = true;
    questions_end(world);
    if (world->spawn)
        wireup_spawn_failed(world->spawn, NULL);

    DL_DELETE(job->worlds, world);
    wireup_root_free(world->wireup);
    if (world->relay)
        channel_close(world->relay);
    channel_close(world->channel);

    resources_release(&job->manager->resources, &world->allocation);
    job->manager->queue_changed = true;
    if (world->spawned)
        plan_free(world->plan);
    free(world);
}
