#include "runtime/manager/job.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include <utlist.h>

#include "runtime/manager/attempt.h"
#include "runtime/manager/questions.h"
#include "runtime/manager/spawn.h"
#include "runtime/manager/world.h"
#include "runtime/util/memory.h"
#include "runtime/util/status.h"

/* Above every process id, so that a client's later jobs are named N, zeros, and that id. */
#define ID_STEP 10000000
#define NUMBER_MAX (INT64_MAX / ID_STEP - 1)

void environment_release(struct manager *manager, struct environment *environment)
{
    if (!environment || --environment->references > 0)
        return;

    if (environment->name && !manager->finished)
        message_send(manager->settings.daemons, CHANNEL_ALL, MESSAGE_FORGET,
                     memory_check(json_pack("{sI}", "environment", environment->name)), NULL);
    free((void *)environment->packed.data);
    free(environment->known);
    free(environment);
}

/* ---- The queue ---- */

static bool can_ever_run(struct job *job)
{
    struct resources *resources = &job->manager->resources;
    struct allocation allocation = {0};
    bool fits = resources_fit(resources, job->plan, &job->wish, AS_IF_IDLE, &allocation);

    resources_release(resources, &allocation);
    return fits;
}

static void refuse(struct job *job, int status, struct help_report *report)
{
    attempt_obey(job, ORDER_FAIL, status, report->text);
    help_report_free(report);
}

void job_review(struct job *job)
{
    if (job->ending.state != ENDING_RUNNING || can_ever_run(job))
        return;

    const struct manager *manager = job->manager;
    uint64_t needed = (uint64_t)job->plan->map.size * (uint64_t)job->wish.slots_per_rank;
    uint64_t slots = resources_capacity(&manager->resources, &job->wish.candidates);

    if (manager->lost_count > 0)
        refuse(job, STATUS_LAUNCHER,
               help_report("job-hosts-lost",
                           HELP_ARGS("needed", HELP_NUMBER(needed), "slots", HELP_NUMBER(slots),
                                     "lost", HELP_NUMBER(manager->lost_count))));
    else
        refuse(job, STATUS_USAGE,
               help_report("job-never-fits",
                           HELP_ARGS("needed", HELP_NUMBER(needed), "slots", HELP_NUMBER(slots))));
}

static bool read_job(struct job *job, const struct client *client, const struct message *message)
{
    struct job_start start;
    struct job *twin;

    job->number = message_number(message, "job");
    HASH_FIND(hh, client->jobs, &job->number, sizeof job->number, twin);
    if (twin || job->number < 0 || job->number > NUMBER_MAX || !job_start_read(&start, message) ||
        !job_wish_unpack(&job->wish, message->head, client->manager->resources.list.count))
        return false;

    job->settings = start.settings;
    job->pmix_library = memory_copy(start.parts[JOB_PMIX_LIBRARY].data);
    job->plan = plan_decode(start.parts[JOB_PLAN].data, start.parts[JOB_PLAN].size);
    return job->plan != NULL;
}

static void free_parts(struct job *job)
{
    job_wish_clear(&job->wish);
    plan_free(job->plan);
    free(job->pmix_library);
    strv_clear(&job->warned);
    free(job);
}

bool job_submit(struct client *client, const struct message *message)
{
    struct manager *manager = client->manager;
    struct job *job = memory_new(1, sizeof *job);

    if (!client->environment || !read_job(job, client, message)) {
        free_parts(job);
        return false;
    }

    job->manager = manager;
    job->client = client;
    job->id = job->number * ID_STEP + client->process;
    job->environment = client->environment;
    job->environment->references++;
    attempt_reset(job);
    HASH_ADD(hh, client->jobs, number, sizeof job->number, job);

    /* A job that takes no slots holds nobody up. */
    if (job->wish.slots_per_rank == 0)
        DL_PREPEND(manager->queue, job);
    else
        DL_APPEND(manager->queue, job);

    if (manager->cancelled || manager->finished)
        refuse(job, STATUS_LAUNCHER, help_report("instance-ending", NULL));
    job_review(job);
    manager->queue_changed = true;
    manager_wake(manager);
    return true;
}

bool job_try_start(struct job *job)
{
    struct manager *manager = job->manager;
    struct allocation allocation = {0};

    if (!resources_fit(&manager->resources, job->plan, &job->wish, AS_IT_IS, &allocation))
        return false;

    resources_take(&manager->resources, job->plan, &allocation);
    DL_DELETE(manager->queue, job);
    DL_APPEND(manager->running, job);
    job->running = true;
    world_start(job, job->plan, &allocation, NULL);
    return true;
}

/* ---- Ending ---- */

static void leave_list(struct job *job)
{
    if (job->running)
        DL_DELETE(job->manager->running, job);
    else
        DL_DELETE(job->manager->queue, job);
    job->running = false;
    job->manager->queue_changed = true;
}

static void free_worlds(struct job *job)
{
    while (job->worlds)
        world_free(job->worlds);
    spawn_step(job);
}

void job_free(struct job *job)
{
    free_worlds(job);
    leave_list(job);
    if (job->busy)
        DL_DELETE2(job->manager->busy, job, busy_prev, busy_next);
    if (job->client)
        HASH_DEL(job->client->jobs, job);

    environment_release(job->manager, job->environment);
    failure_summary_free(job->failures);
    free_parts(job);
}

void job_abandon(struct job *job)
{
    struct world *world;

    DL_FOREACH (job->worlds, world) {
        channel_close(world->relay);
        world->relay = NULL;
    }
    HASH_DEL(job->client->jobs, job);
    job->client = NULL;
    attempt_obey(job, ORDER_TERMINATE, SIGKILL, NULL);
}

/* The ranks keep their numbers and, unless it is lost, their host. */
static bool restart(struct job *job)
{
    if (failure_summary_status(job->failures) == 0 || job->cancelled || !job->running ||
        job->restarts >= job->settings.max_restarts)
        return false;

    if (job->wish.freedom == FREEDOM_SLOTS)
        job->wish.freedom = FREEDOM_HOSTS;

    bool possible = can_ever_run(job);
    const char *most = HELP_NUMBER(job->settings.max_restarts);
    struct help_report *report =
        possible ? help_report("job-restarting",
                               HELP_ARGS("restart", HELP_NUMBER(job->restarts + 1), "most", most))
                 : help_report("job-not-restartable", NULL);

    attempt_tell_failures(job, !possible);
    attempt_tell(job, MESSAGE_REPORT, memory_check(json_pack("{sb}", "last", !possible)),
                 report->text);
    help_report_free(report);
    if (!possible)
        return false;

    job->restarts++;
    attempt_reset(job);
    leave_list(job);
    DL_PREPEND(job->manager->queue, job);
    return true;
}

static json_t *pack_hosts(const struct job *job)
{
    struct host_set hosts = {0};
    char name[HOST_NAME_SIZE];

    for (uint32_t i = 0; job->running && i < job->plan->names.count; i++)
        host_set_add(&hosts, (int)hostlist_find(&job->manager->resources.list,
                                                hostnames_get(&job->plan->names, i, name)));

    json_t *packed = host_set_pack(&hosts);

    host_set_clear(&hosts);
    return packed;
}

static void conclude(struct job *job)
{
    struct manager *manager = job->manager;

    attempt_tell_failures(job, true);
    attempt_tell_phase(job, PHASE_RUN);
    attempt_tell(
        job, MESSAGE_ENDED,
        memory_check(json_pack("{si sb so}", "status", failure_summary_status(job->failures),
                               "host_lost", job->host_lost, "hosts", pack_hosts(job))),
        NULL);

    if (manager->settings.single_job) {
        manager->quiet_s = 0;
        manager->cancelled = true;
        manager->hurried = job->ending.state == ENDING_GIVEN_UP;
    }
    job_free(job);
}

double job_step(struct job *job)
{
    double now_s = manager_now(job->manager);
    struct world *world;
    struct world *next;

    ending_expire(&job->ending, now_s);
    if (job->news_at_s > 0 && now_s >= job->news_at_s)
        attempt_tell_news(job);
    spawn_step(job);

    DL_FOREACH_SAFE (job->worlds, world, next) {
        if (job->ending.state == ENDING_GIVEN_UP || world_step(world))
            world_free(world);
    }

    if (!job->worlds && (job->running || job->ending.state != ENDING_RUNNING)) {
        attempt_hear_interrupted(job);
        if (!restart(job))
            conclude(job);
        return 0;
    }

    double deadline_s = manager_sooner(job->ending.deadline_s, job->news_at_s);

    DL_FOREACH (job->worlds, world)
        deadline_s = manager_sooner(deadline_s, questions_step(world, now_s));
    return deadline_s;
}
