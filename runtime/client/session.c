#include "runtime/client/session.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/messages/environment.h"
#include "runtime/messages/survey.h"
#include "runtime/util/memory.h"
#include "runtime/util/status.h"
#include "runtime/util/table.h"

struct session_job {
    UT_hash_handle hh;
    struct session *session;
    json_int_t number;
    const struct session_job_events *events;
    void *context;
};

struct session_world {
    UT_hash_handle hh;
    struct session *session;
    struct channel *channel;
    struct session_job *job; /* from MESSAGE_WORLD on */
    struct plan *plan;
};

struct question {
    void (*listed)(void *context, json_t *jobs);
    session_answered *answered;
    void *context;
    json_int_t awaited;
    char *lines;
    size_t size;
};

struct session {
    struct ev_loop *loop;
    struct ipc *ipc;
    struct session_events events;
    bool is_owner;
    bool over;

    json_t *welcome;
    struct hostlist hosts;
    struct strv inherited; /* the instance's own environment */

    struct session_job *jobs;
    struct session_world *worlds;
    json_int_t next_number;
    struct question question;
};

static void tell(const struct session *session, const char *kind, json_t *head, const char *text)
{
    message_send(ipc_channel(session->ipc), CHANNEL_PEER, kind, head, text);
}

static struct session_job *find_job(const struct session *session, const struct message *message)
{
    json_int_t number = message_number(message, "job");
    struct session_job *job;

    HASH_FIND(hh, session->jobs, &number, sizeof number, job);
    return job;
}

/* ---- Worlds ---- */

static bool on_world(void *context, const struct message *message)
{
    struct session_world *world = context;
    struct session_job *job = find_job(world->session, message);

    if (!job || world->plan || !(world->plan = plan_decode(message->data, message->size)))
        return false;

    world->job = job;
    if (job->events->attached)
        job->events->attached(job->context, world->channel, world->plan,
                              (uint32_t)message_number(message, "first_rank"));
    return true;
}

static bool on_host_lost(void *context, const struct message *message)
{
    const struct session_world *world = context;
    const struct session_job *job = world->job;

    if (job && job->events->host_lost)
        job->events->host_lost(job->context, world->channel, (int)message_number(message, "host"));
    return true;
}

static void on_opened(void *context, struct channel *channel)
{
    struct session *session = context;
    struct session_world *world = memory_new(1, sizeof *world);

    world->session = session;
    world->channel = channel;
    HASH_ADD_PTR(session->worlds, channel, world);
    channel_handle(channel, MESSAGE_WORLD, on_world, world);
    channel_handle(channel, MESSAGE_HOST_LOST, on_host_lost, world);
}

static void free_world(struct session_world *world)
{
    plan_free(world->plan);
    free(world);
}

static void on_closed(void *context, struct channel *channel)
{
    struct session *session = context;
    struct session_world *world;

    HASH_FIND_PTR(session->worlds, &channel, world);
    if (!world)
        return;

    HASH_DEL(session->worlds, world);
    if (world->job && world->job->events->detached)
        world->job->events->detached(world->job->context, channel);
    free_world(world);
}

/* ---- News of jobs ---- */

static bool on_report(void *context, const struct message *message)
{
    const struct session_job *job = find_job(context, message);
    json_t *numbers = json_object_get(message->head, "ranks");
    size_t count = json_array_size(numbers);
    uint32_t *ranks = memory_new(count + 1, sizeof *ranks);

    for (size_t i = 0; i < count; i++)
        ranks[i] = (uint32_t)json_integer_value(json_array_get(numbers, i));
    if (job && job->events->report && message_text(message))
        job->events->report(job->context, message_text(message), ranks, count,
                            message_flag(message, "last"));
    free(ranks);
    return true;
}

static bool on_phase(void *context, const struct message *message)
{
    const struct session_job *job = find_job(context, message);
    json_int_t phase = message_number(message, "phase");

    if (job && job->events->phase && phase >= 0 && phase < PHASES)
        job->events->phase(job->context, (enum job_phase)phase);
    return true;
}

static bool on_ending(void *context, const struct message *message)
{
    const struct session_job *job = find_job(context, message);

    if (job && job->events->ending)
        job->events->ending(job->context,
                            json_number_value(json_object_get(message->head, "grace")),
                            message_flag(message, "cancelled"));
    return true;
}

static void end_job(struct session_job *job, const struct job_outcome *outcome)
{
    HASH_DEL(job->session->jobs, job);
    job->events->ended(job->context, outcome);
    free(job);
}

static bool on_ended(void *context, const struct message *message)
{
    const struct session *session = context;
    struct session_job *job = find_job(session, message);
    struct job_outcome outcome = {.status = (int)message_number(message, "status"),
                                  .host_lost = message_flag(message, "host_lost")};
    bool valid = job && host_set_unpack(&outcome.hosts, json_object_get(message->head, "hosts"),
                                        session->hosts.count);

    if (valid)
        end_job(job, &outcome);
    host_set_clear(&outcome.hosts);
    return valid;
}

/* ---- News of the instance ---- */

static bool on_news(void *context, const struct message *message)
{
    const struct session_events *events = &((struct session *)context)->events;

    if (events->news && message_text(message))
        events->news(events->context, message_text(message));
    return true;
}

static bool on_growth(void *context, const struct message *message)
{
    const struct session_events *events = &((struct session *)context)->events;

    if (events->growth)
        events->growth(events->context, (int)message_number(message, "joined"),
                       (int)message_number(message, "hosts"));
    return true;
}

static bool on_ready(void *context, const struct message *message)
{
    const struct session_events *events = &((struct session *)context)->events;

    if (events->ready)
        events->ready(events->context, (uint32_t)message_number(message, "lost"));
    return true;
}

/* A job that is submitted from an `ended` of these is not ended in turn. */
static void end_all_jobs(struct session *session)
{
    session->over = true;
    while (session->worlds)
        on_closed(session, session->worlds->channel);
    for (unsigned count = HASH_COUNT(session->jobs); count > 0 && session->jobs; count--)
        // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): each takes itself out of the table
        end_job(session->jobs, &(struct job_outcome){.status = STATUS_LAUNCHER});
}

static bool on_stopped(void *context, const struct message *message)
{
    struct session *session = context;

    end_all_jobs(session);
    if (session->events.stopped)
        session->events.stopped(session->events.context,
                                json_object_get(message->head, "counters"));
    return true;
}

static void on_root_gone(void *context)
{
    struct session *session = context;

    if (session->over)
        return;

    end_all_jobs(session);
    if (session->events.lost)
        session->events.lost(session->events.context);
}

static bool on_welcome(void *context, const struct message *message)
{
    struct session *session = context;
    struct strv none = {0};

    if (session->welcome || (message->size > 0 && !message_text(message)))
        return false;

    session->welcome = json_incref(message->head);
    environment_unpack((struct bytes){message->data, message->size}, &session->inherited, NULL,
                       &none);
    return true;
}

bool session_greet(struct session *session, struct help_report **error)
{
    tell(session, MESSAGE_HELLO, NULL, NULL);
    while (!session->welcome && !session->over)
        ev_run(session->loop, EVRUN_ONCE);

    const char *version = json_string_value(json_object_get(session->welcome, "version"));

    if (version && strcmp(version, PACKAGE_VERSION) != 0)
        *error =
            help_report("instance-version", HELP_ARGS("theirs", version, "ours", PACKAGE_VERSION));
    else if (!hostlist_unpack(&session->hosts, json_object_get(session->welcome, "hosts")))
        *error = help_report("instance-lost", NULL);
    else
        return true;
    return false;
}

void session_own(struct session *session, struct hostlist *hosts)
{
    session->is_owner = true;
    session->hosts = *hosts;
    *hosts = (struct hostlist){0};
    tell(session, MESSAGE_BEGIN, NULL, NULL);
}

bool session_is_owner(const struct session *session)
{
    return session->is_owner;
}

bool session_is_over(const struct session *session)
{
    return session->over;
}

struct hostlist *session_hosts(struct session *session)
{
    return &session->hosts;
}

json_t *session_options(const struct session *session)
{
    return json_object_get(session->welcome, "options");
}

void session_stop(struct session *session, double quiet_s)
{
    tell(session, MESSAGE_STOP, memory_check(json_pack("{sf}", "quiet", quiet_s)), NULL);
}

void session_cancel(struct session *session, int number)
{
    tell(session, MESSAGE_CANCEL, memory_check(json_pack("{si}", "number", number)), NULL);
}

/* ---- Submitting ---- */

static void send_environment(const struct session *session, const struct submission *submission)
{
    struct bytes packed = environment_pack(&submission->plan->forwarded, &session->inherited);

    channel_send(
        ipc_channel(session->ipc), CHANNEL_PEER,
        &(struct message){.kind = MESSAGE_ENVIRONMENT,
                          .head = memory_check(json_pack("{sb}", "many", submission->many)),
                          .data = packed.data,
                          .size = packed.size});
    free((void *)packed.data);
}

struct session_job *session_submit(struct session *session, const struct submission *submission,
                                   const struct session_job_events *events, void *context)
{
    struct session_job *job = memory_new(1, sizeof *job);
    struct plan bare = *submission->plan;
    const char *library = submission->pmix_library;
    struct job_start start = {
        .settings = *submission->settings,
        .parts[JOB_PMIX_LIBRARY] = {library, library ? strlen(library) + 1 : 0}};

    *job = (struct session_job){
        .session = session, .number = session->next_number++, .events = events, .context = context};
    HASH_ADD(hh, session->jobs, number, sizeof job->number, job);
    if (job->number == 0)
        send_environment(session, submission);

    json_t *more = job_wish_pack(submission->wish);

    if (json_object_set_new(more, "job", json_integer(job->number)))
        memory_exhausted();
    bare.forwarded = (struct strv){0};
    start.parts[JOB_PLAN].data = plan_encode(&bare, &start.parts[JOB_PLAN].size);
    job_start_send(ipc_channel(session->ipc), CHANNEL_PEER, MESSAGE_SUBMIT, &start, more);
    free((void *)start.parts[JOB_PLAN].data);
    return job;
}

void session_order(struct session_job *job, enum job_order order, int number, const char *text)
{
    tell(
        job->session, MESSAGE_ORDER,
        memory_check(json_pack("{sI si si}", "job", job->number, "order", order, "number", number)),
        text);
}

/* ---- Questions ---- */

static bool on_jobs(void *context, const struct message *message)
{
    const struct question *question = &((struct session *)context)->question;

    if (question->listed)
        question->listed(question->context, json_object_get(message->head, "jobs"));
    return true;
}

void session_list(struct session *session, void (*listed)(void *context, json_t *jobs),
                  void *context)
{
    session->question = (struct question){.listed = listed, .context = context};
    tell(session, MESSAGE_LIST, NULL, NULL);
}

static bool on_findings(void *context, const struct message *message)
{
    struct question *question = &((struct session *)context)->question;

    if (!question->answered)
        return false;

    question->lines = memory_check(realloc(question->lines, question->size + message->size + 1));
    if (message->size > 0)
        memcpy(question->lines + question->size, message->data, message->size);
    question->size += message->size;
    question->awaited += message_number(message, "more") - 1;
    if (question->awaited > 0)
        return true;

    struct question whole = *question;

    *question = (struct question){0};
    whole.answered(whole.context, whole.lines, whole.size);
    free(whole.lines);
    return true;
}

void session_ask(struct session *session, const struct session_job *own, json_int_t id,
                 const char *what, session_answered *answered, void *context)
{
    session->question = (struct question){.answered = answered, .context = context, .awaited = 1};
    tell(session, MESSAGE_ASK,
         memory_check(
             json_pack("{sI ss}", own ? "job" : "id", own ? own->number : id, "what", what)),
         NULL);
}

void session_survey(struct session *session, json_t *question, session_answered *answered,
                    void *context)
{
    session->question = (struct question){.answered = answered, .context = context, .awaited = 1};
    tell(session, MESSAGE_SURVEY, question, NULL);
}

/* ---- The whole ---- */

struct session *session_new(struct ev_loop *loop, int socket)
{
    static const struct {
        const char *kind;
        message_handler *handler;
    } handlers[] = {
        {MESSAGE_WELCOME, on_welcome},   {MESSAGE_REPORT, on_report},  {MESSAGE_PHASE, on_phase},
        {MESSAGE_ENDING, on_ending},     {MESSAGE_ENDED, on_ended},    {MESSAGE_JOBS, on_jobs},
        {MESSAGE_FINDINGS, on_findings}, {MESSAGE_NEWS, on_news},      {MESSAGE_GROWTH, on_growth},
        {MESSAGE_READY, on_ready},       {MESSAGE_STOPPED, on_stopped}};
    struct session *session = memory_new(1, sizeof *session);

    session->loop = loop;
    session->ipc =
        ipc_new(loop, socket, &(struct ipc_events){on_opened, on_closed, on_root_gone, session});
    for (size_t i = 0; i < sizeof handlers / sizeof *handlers; i++)
        channel_handle(ipc_channel(session->ipc), handlers[i].kind, handlers[i].handler, session);
    return session;
}

void session_listen(struct session *session, const struct session_events *events)
{
    session->events = *events;
}

void session_flush(struct session *session)
{
    ipc_flush(session->ipc);
}

void session_free(struct session *session)
{
    if (!session)
        return;

    ipc_free(session->ipc);
    TABLE_CLEAR(session->worlds, free_world);
    TABLE_CLEAR(session->jobs, free);
    json_decref(session->welcome);
    hostlist_clear(&session->hosts);
    strv_clear(&session->inherited);
    free(session->question.lines);
    free(session);
}
