#include "runtime/manager/manager.h"

#include <stdlib.h>

#include <utlist.h>

#include "runtime/manager/job.h"
#include "runtime/manager/queue.h"
#include "runtime/manager/requests.h"
#include "runtime/manager/surveys.h"
#include "runtime/manager/world.h"
#include "runtime/util/memory.h"

static void tell_owner(const struct manager *manager, const char *kind, json_t *head,
                       const char *text)
{
    if (manager->owner)
        message_send(manager->owner->channel, CHANNEL_PEER, kind, head, text);
    else
        json_decref(head);
}

static bool on_room(void *context, const struct message *message)
{
    struct manager *manager = context;
    json_int_t ranks = message_number(message, "ranks");

    if ((uint32_t)message->source >= manager->settings.started_count || ranks < 1)
        return false;

    int host = manager->hosts_by_daemon[message->source];
    const struct host *listed = &manager->resources.list.hosts[host];

    manager->resources.hosts[host].ranks_max = (uint32_t)ranks;
    if (ranks < listed->slots && !manager->told_of_room) {
        struct help_report *notice = help_report(
            "slots-beyond-descriptors", HELP_ARGS("host", listed->name, "ranks", HELP_NUMBER(ranks),
                                                  "slots", HELP_NUMBER(listed->slots), "limit",
                                                  HELP_NUMBER(message_number(message, "limit"))));

        tell_owner(manager, MESSAGE_NEWS, NULL, notice->text);
        help_report_free(notice);
        manager->told_of_room = true;
    }
    manager->queue_changed = true;
    manager_wake(manager);
    return true;
}

/* Jobs that share a host share its daemon's descriptors, which may run out before the slots do. */
static void ask_for_room(struct manager *manager)
{
    const struct hostlist *list = &manager->resources.list;
    bool in_doubt = false;

    for (uint32_t i = 0; i < list->count; i++)
        in_doubt |= list->hosts[i].slots > RANKS_ASSUMED;
    if (!in_doubt || manager->settings.single_job)
        return;

    channel_handle(manager->settings.daemons, MESSAGE_ROOM, on_room, manager);
    message_send(manager->settings.daemons, CHANNEL_ALL, MESSAGE_ASK_ROOM, NULL, NULL);
}

struct manager *manager_new(const struct manager_settings *settings)
{
    struct manager *manager = memory_new(1, sizeof *manager);

    manager->settings = *settings;
    manager->quiet_s = -1;
    manager->awaits_job = settings->single_job;
    manager->news = failure_summary_new();
    manager->wireup = wireup_instance_new(settings->loop, !settings->single_job);
    resources_init(&manager->resources, settings->hosts);
    manager->resources.shares_gpus = !settings->single_job;

    manager->hosts_by_daemon = memory_new(settings->hosts->count, sizeof(int));
    for (uint32_t daemon = 0; daemon < settings->started_count; daemon++) {
        manager->hosts_by_daemon[daemon] = (int)settings->started[daemon];
        manager->resources.hosts[settings->started[daemon]].daemon = (int)daemon;
        manager->resources.hosts[settings->started[daemon]].starting =
            !settings->standing && !settings->single_job;
    }
    ask_for_room(manager);
    return manager;
}

static void drop_early_loss(struct manager *manager)
{
    struct early_loss *early = manager->early_losses;

    LL_DELETE(manager->early_losses, early);
    free((void *)early->loss.cause);
    free((void *)early->loss.witness);
    free(early);
}

void manager_free(struct manager *manager)
{
    manager->finished = true;
    while (manager->running)
        job_free(manager->running);
    while (manager->queue)
        job_free(manager->queue);

    struct client *client;
    struct client *next;

    DL_FOREACH_SAFE (manager->clients, client, next)
        manager_remove_client(client);
    while (manager->early_losses)
        drop_early_loss(manager);
    wireup_instance_free(manager->wireup);
    failure_summary_free(manager->news);
    resources_clear(&manager->resources);
    free(manager->hosts_by_daemon);
    free(manager);
}

/* ---- Clients ---- */

struct client *manager_add_client(struct manager *manager, struct channel *channel,
                                  void *connection, pid_t process, bool is_owner)
{
    struct client *client = memory_new(1, sizeof *client);

    *client = (struct client){.manager = manager,
                              .channel = channel,
                              .connection = connection,
                              .process = process,
                              .is_owner = is_owner};
    DL_APPEND(manager->clients, client);
    if (is_owner)
        manager->owner = client;
    requests_serve(client);
    surveys_serve(client);
    return client;
}

static void forget_questions(const struct client *client)
{
    const struct job *job;
    const struct world *world;
    struct question *question;

    DL_FOREACH (client->manager->running, job) {
        DL_FOREACH (job->worlds, world) {
            LL_FOREACH (world->questions, question)
                question->client = question->client == client ? NULL : question->client;
        }
    }
}

void manager_remove_client(struct client *client)
{
    struct manager *manager = client->manager;

    while (client->jobs)
        job_abandon(client->jobs);
    forget_questions(client);
    environment_release(manager, client->environment);

    if (client->is_owner) {
        manager->owner = NULL;
        manager->hurried = true;
    }
    DL_DELETE(manager->clients, client);
    free(client);
    manager->alone_since_s = manager_now(manager);
    manager_wake(manager);
}

void manager_cancel(struct manager *manager, int number)
{
    manager->quiet_s = 0;
    requests_cancel_all(manager, number);
}

/* ---- Hosts ---- */

static void tell_report(void *context, const char *text, const uint32_t *ranks, size_t count)
{
    (void)ranks, (void)count;
    tell_owner(context, MESSAGE_NEWS, NULL, text);
}

static void tell_news(struct manager *manager)
{
    manager->news_at_s = 0;
    failure_summary_tell(manager->news, true, false, tell_report, manager);
}

void manager_hear_joined(struct manager *manager, int daemon)
{
    struct resource *resource = &manager->resources.hosts[manager->hosts_by_daemon[daemon]];

    if (!resource->starting)
        return;

    resource->starting = false;
    manager->queue_changed = true;
    manager_wake(manager);
}

bool manager_awaits_hosts_in_vain(const struct manager *manager)
{
    return manager->settings.single_job && !manager->ready && manager->running &&
           manager->running->cancelled;
}

void manager_hear_ready(struct manager *manager)
{
    struct job *job;
    struct world *world;

    if (manager->ready)
        return;

    manager->ready = true;
    DL_FOREACH (manager->running, job) {
        DL_FOREACH (job->worlds, world)
            world_hear_ready(world);
    }
    tell_news(manager);
    tell_owner(manager, MESSAGE_READY,
               memory_check(json_pack("{sI}", "lost", (json_int_t)manager->lost_count)), NULL);
}

/* A survey comes before the job, and ends only when it hears of the hosts that cannot answer. */
static bool holds_losses(const struct manager *manager)
{
    return manager->awaits_job && !surveys_are_open(manager);
}

static void keep_early_loss(struct manager *manager, int daemon, const struct loss *loss)
{
    struct early_loss *early = memory_new(1, sizeof *early);

    *early = (struct early_loss){.daemon = daemon, .loss = *loss};
    early->loss.cause = memory_copy(loss->cause);
    early->loss.witness = memory_copy(loss->witness);
    LL_APPEND(manager->early_losses, early);
}

/* An owner with jobs of its own hears of a host once: from them, if they had ranks there. */
void manager_lose_daemon(struct manager *manager, int daemon, const struct loss *loss)
{
    int host = manager->hosts_by_daemon[daemon];
    struct resource *resource = &manager->resources.hosts[host];
    const struct host *listed = &manager->resources.list.hosts[host];
    struct job *job;
    struct world *world;

    if (holds_losses(manager))
        keep_early_loss(manager, daemon, loss);
    if (holds_losses(manager) || resource->lost)
        return;

    if (!manager->settings.single_job || resource->free == listed->slots) {
        failure_summary_add_loss(manager->news, loss, listed->name, manager_now(manager));
        manager->news_at_s = manager->ready ? manager_now(manager) + FAILURE_QUIET_S : 0;
    }
    resources_lose(&manager->resources, host);
    manager->lost_count++;
    surveys_review(manager);

    DL_FOREACH (manager->running, job) {
        DL_FOREACH (job->worlds, world)
            world_lose_host(world, host, loss);
    }
    DL_FOREACH (manager->queue, job)
        job_review(job);
    manager->queue_changed = true;
    manager_wake(manager);
}

/* ---- Stepping ---- */

/* A job stays among the busy ones for as long as it has a deadline. One that another's step touches
 * has woken the manager again. */
static double step_jobs(struct manager *manager)
{
    struct job *job;
    int count;
    double deadline_s = 0;

    DL_COUNT2(manager->busy, job, count, busy_next);
    while (count-- > 0 && (job = manager->busy)) {
        DL_DELETE2(manager->busy, job, busy_prev, busy_next);
        job->busy = false;

        double next_s = job_step(job);

        if (next_s > 0 && !job->busy) {
            DL_APPEND2(manager->busy, job, busy_prev, busy_next);
            job->busy = true;
        }
        deadline_s = manager_sooner(deadline_s, next_s);
    }
    return deadline_s;
}

/* Clients that have no job just now are waited for too, as `oob each` is while it awaits input. */
static double finish_time(const struct manager *manager, double now_s)
{
    if (!manager->owner)
        return now_s;
    if (manager->quiet_s < 0 || manager->running || manager->queue)
        return 0;
    if (manager->cancelled)
        return now_s;
    return manager->clients->next ? 0 : manager->alone_since_s + manager->quiet_s;
}

double manager_step(struct manager *manager)
{
    double deadline_s = step_jobs(manager);
    double now_s = manager_now(manager);

    if (manager->finished)
        return 0;
    if (manager->queue_changed)
        queue_step(manager);
    manager->awaits_job &= !manager->running;
    for (; manager->early_losses && !holds_losses(manager); drop_early_loss(manager))
        manager_lose_daemon(manager, manager->early_losses->daemon, &manager->early_losses->loss);
    if (manager->news_at_s > 0 && now_s >= manager->news_at_s)
        tell_news(manager);

    double finish_s = finish_time(manager, now_s);

    if (finish_s > 0 && finish_s <= now_s) {
        tell_news(manager);
        manager->finished = true;
        while (manager->running)
            job_free(manager->running);
        manager->settings.transport->finished(manager->settings.context, manager->hurried);
        return 0;
    }
    return manager_sooner(manager_sooner(deadline_s, manager->news_at_s), finish_s);
}
