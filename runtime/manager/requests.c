#include "runtime/manager/requests.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <utlist.h>

#include "runtime/manager/attempt.h"
#include "runtime/manager/job.h"
#include "runtime/manager/questions.h"
#include "runtime/messages/environment.h"
#include "runtime/plan/environment.h"
#include "runtime/util/memory.h"

/* ---- Jobs ---- */

/* A host that is lost keeps its number, but has no slots. */
static json_t *describe_hosts(const struct resources *resources)
{
    json_t *hosts = memory_check(json_array());

    for (uint32_t i = 0; i < resources->list.count; i++) {
        struct host host = resources->list.hosts[i];

        if (resources->hosts[i].lost)
            host = (struct host){.name = host.name, .slots_given = true};
        if (json_array_append_new(hosts, host_pack(&host)))
            memory_exhausted();
    }
    return hosts;
}

static bool on_hello(void *context, const struct message *message)
{
    (void)message;
    const struct client *client = context;
    const struct manager *manager = client->manager;
    struct strv own = {0};

    environment_forward(&own, environ, &(struct strv){0});

    struct bytes packed = environment_pack(&own, &(struct strv){0});
    json_t *head =
        json_pack("{ss so sO*}", "version", PACKAGE_VERSION, "hosts",
                  describe_hosts(&manager->resources), "options", manager->settings.options);

    channel_send(client->channel, CHANNEL_PEER,
                 &(struct message){.kind = MESSAGE_WELCOME,
                                   .head = memory_check(head),
                                   .data = packed.data,
                                   .size = packed.size});
    free((void *)packed.data);
    strv_clear(&own);
    return true;
}

static bool on_environment(void *context, const struct message *message)
{
    struct client *client = context;
    struct manager *manager = client->manager;

    if (client->environment || (message->size > 0 && !message_text(message)))
        return false;

    struct environment *environment = memory_new(1, sizeof *environment);
    char *copy = memory_new(message->size + 1, 1);

    if (message->size > 0)
        memcpy(copy, message->data, message->size);
    *environment = (struct environment){.references = 1, .packed = {copy, message->size}};
    if (message_flag(message, "many")) {
        environment->name = ++manager->last_serial;
        environment->known = memory_new(manager->resources.list.count, sizeof(bool));
    }
    client->environment = environment;
    return true;
}

static bool on_submit(void *context, const struct message *message)
{
    struct client *client = context;

    return (client->is_owner || client->manager->settings.standing) && job_submit(client, message);
}

/* An order for a job that has ended was on its way then. */
static bool on_order(void *context, const struct message *message)
{
    struct client *client = context;
    json_int_t number = message_number(message, "job");
    json_int_t order = message_number(message, "order");
    json_int_t value = message_number(message, "number");
    bool needs_signal = order == ORDER_SIGNAL || order == ORDER_TERMINATE;
    struct job *job;

    if (order < 0 || order >= ORDERS || value < (needs_signal || order == ORDER_FAIL) ||
        value >= (needs_signal ? NSIG : UINT8_MAX + 1))
        return false;

    HASH_FIND(hh, client->jobs, &number, sizeof number, job);
    if (job)
        attempt_obey(job, (enum job_order)order, (int)value, message_text(message));
    return true;
}

/* ---- Looking inside ---- */

static const char *state_of(const struct job *job)
{
    if (job->ending.state >= ENDING_FAILURE_WINDOW)
        return "ending";
    if (job->suspended)
        return "suspended";
    return job->running ? "running" : "queued";
}

static json_t *command_of(const struct plan *plan)
{
    char *line;
    size_t size;
    FILE *stream = memory_check(open_memstream(&line, &size));

    for (const struct app *app = plan->apps; app < plan->apps + plan->app_count; app++) {
        for (size_t i = 0; i < app->arguments.count; i++)
            fprintf(stream, "%s%s",
                    i > 0              ? " "
                    : app > plan->apps ? " : "
                                       : "",
                    app->arguments.items[i]);
    }
    memory_close(stream);

    char *text = memory_check(help_escape(line, size));
    json_t *command = json_string(text);

    free(text);
    free(line);
    return command;
}

static void describe_jobs(json_t *array, const struct job *jobs)
{
    const struct job *job;

    DL_FOREACH (jobs, job) {
        json_t *entry =
            json_pack("{sI ss sI so sI si}", "id", job->id, "state", state_of(job), "size",
                      (json_int_t)job->plan->map.size, "command", command_of(job->plan), "hosts",
                      (json_int_t)job->plan->names.count, "restarts", job->restarts);

        if (json_array_append_new(array, entry))
            memory_exhausted();
    }
}

static bool on_list(void *context, const struct message *message)
{
    (void)message;
    const struct client *client = context;
    json_t *jobs = memory_check(json_array());

    describe_jobs(jobs, client->manager->running);
    describe_jobs(jobs, client->manager->queue);
    message_send(client->channel, CHANNEL_PEER, MESSAGE_JOBS,
                 memory_check(json_pack("{so}", "jobs", jobs)), NULL);
    return true;
}

/* The first answer says how many more will come: one for each world. */
static bool on_ask(void *context, const struct message *message)
{
    struct client *client = context;
    const char *what = json_string_value(json_object_get(message->head, "what"));
    json_int_t number = message_number(message, "job");
    json_int_t wanted = message_number(message, "id");
    struct job *job;

    if (!what || (strcmp(what, MESSAGE_PROCESSES) != 0 && strcmp(what, MESSAGE_STACKS) != 0))
        return false;

    if (json_object_get(message->head, "job"))
        HASH_FIND(hh, client->jobs, &number, sizeof number, job);
    else
        DL_SEARCH_SCALAR(client->manager->running, job, id, wanted);

    struct world *worlds = job ? job->worlds : NULL;
    struct world *world;
    int count;

    DL_COUNT(worlds, world, count);
    message_send(client->channel, CHANNEL_PEER, MESSAGE_FINDINGS,
                 memory_check(json_pack("{si}", "more", count)), NULL);
    DL_FOREACH (worlds, world)
        questions_ask(world, client, what);
    return true;
}

/* ---- The owner's ---- */

static bool on_stop(void *context, const struct message *message)
{
    const struct client *client = context;
    struct manager *manager = client->manager;

    manager->quiet_s = json_number_value(json_object_get(message->head, "quiet"));
    manager->alone_since_s = manager_now(manager);
    manager_wake(manager);
    return manager->quiet_s >= 0;
}

void requests_cancel_all(struct manager *manager, int number)
{
    struct job *lists[] = {manager->queue, manager->running};
    struct job *job;

    manager->cancelled = true;
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++) {
        DL_FOREACH (lists[i], job) {
            if (!job->cancelled || number == SIGKILL)
                attempt_obey(job, ORDER_TERMINATE, number, NULL);
        }
    }
    manager_wake(manager);
}

static bool on_cancel(void *context, const struct message *message)
{
    const struct client *client = context;
    int number;
    double grace_s;
    bool valid = message_signal(message, &number, &grace_s) && number > 0;

    if (valid)
        requests_cancel_all(client->manager, number);
    return valid;
}

void requests_serve(struct client *client)
{
    channel_handle(client->channel, MESSAGE_HELLO, on_hello, client);
    channel_handle(client->channel, MESSAGE_ENVIRONMENT, on_environment, client);
    channel_handle(client->channel, MESSAGE_SUBMIT, on_submit, client);
    channel_handle(client->channel, MESSAGE_ORDER, on_order, client);
    channel_handle(client->channel, MESSAGE_LIST, on_list, client);
    channel_handle(client->channel, MESSAGE_ASK, on_ask, client);
    if (client->is_owner) {
        channel_handle(client->channel, MESSAGE_STOP, on_stop, client);
        channel_handle(client->channel, MESSAGE_CANCEL, on_cancel, client);
    }
}
