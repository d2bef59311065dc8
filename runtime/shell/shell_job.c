#include "runtime/shell/shell_job.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/copy/store.h"
#include "runtime/messages/environment.h"
#include "runtime/shell/inspect.h"
#include "runtime/util/memory.h"
#include "runtime/util/scratch.h"
#include "runtime/util/status.h"
#include "runtime/wireup/rendezvous.h"

struct shell_job {
    struct plan *plan;
    struct rank_exec exec;
    struct ranks *ranks;
    struct copy_store *store;
    char *preload_folder;
    struct rendezvous *rendezvous;
    bool leaving;
};

/* ---- While it runs ---- */

static bool on_signal(void *context, const struct message *message)
{
    const struct shell_job *job = context;
    int number;
    double grace_s;
    bool valid = message_signal(message, &number, &grace_s);

    if (valid && strcmp(message->kind, MESSAGE_SIGNAL) == 0)
        ranks_signal(job->ranks, number);
    else if (valid)
        ranks_terminate(job->ranks, number, grace_s);
    return valid;
}

static bool on_interrupt(void *context, const struct message *message)
{
    (void)message;
    ranks_interrupt(((struct shell_job *)context)->ranks);
    return true;
}

static bool on_inspect(void *context, const struct message *message)
{
    const struct shell_job *job = context;

    return inspect_ranks(job->ranks, job->exec.channel, message);
}

static void on_failed(void *context, int status, const struct help_report *report)
{
    const struct shell_job *job = context;

    if (job->ranks)
        ranks_fail(job->ranks, status, report);
}

static bool on_said(void *context, uint32_t rank, const char *lines)
{
    rank_exec_say(&((struct shell_job *)context)->exec, rank, lines, true);
    return true;
}

void shell_job_leave(struct shell_job *job, int number)
{
    if (job->leaving || ranks_are_terminating(job->ranks))
        return;

    char *cause = memory_format("it got signal %d (%s)", number, strsignal(number));

    job->leaving = true;
    message_send(job->exec.channel, CHANNEL_PEER, MESSAGE_SHELL_LEAVING, NULL, cause);
    ranks_terminate(job->ranks, number, job_grace_after(&job->exec.settings, number));
    free(cause);
}

bool shell_job_has_ended(const struct shell_job *job)
{
    return ranks_have_ended(job->ranks);
}

bool shell_job_is_terminating(const struct shell_job *job)
{
    return ranks_are_terminating(job->ranks);
}

/* ---- Starting ---- */

static void on_met(void *context, const struct strv *variables)
{
    struct shell_job *job = context;

    for (size_t i = 0; i < variables->count; i++)
        strv_add(&job->exec.meeting_point, variables->items[i]);
    if (job->ranks)
        ranks_start(job->ranks);
}

static void meet_and_start(struct shell_job *job)
{
    if (job->plan->rank_variables)
        job->rendezvous = rendezvous_new(job->exec.channel, on_met, job);
    else
        ranks_start(job->ranks);
}

static void on_stored(void *context, const struct help_report *failure)
{
    struct shell_job *job = context;

    if (failure)
        ranks_fail(job->ranks, STATUS_LAUNCHER, failure);
    else if (job->exec.settings.copying)
        ranks_omit(job->ranks);
    else
        meet_and_start(job);
}

static bool start_wireup(struct shell_job *job, struct wireup_host *host,
                         const struct job_start *start, struct help_report **error)
{
    struct wireup_settings settings = {.host = host,
                                       .channel = job->exec.channel,
                                       .plan = job->plan,
                                       .protocols = start->settings.protocols,
                                       .virtual_host = start->virtual_hosts,
                                       .restarts = (uint32_t)start->restarts,
                                       .fault_tolerant = start->settings.fault_tolerant,
                                       .pmix_library = start->parts[JOB_PMIX_LIBRARY].data,
                                       .lineage = start->parts[JOB_LINEAGE].data,
                                       .lineage_size = start->parts[JOB_LINEAGE].size,
                                       .failed = on_failed,
                                       .say = on_said,
                                       .context = job};

    memcpy(settings.rank_key, start->parts[JOB_KEY].data, sizeof settings.rank_key);
    job->exec.wireup = wireup_new(&settings, error);
    explicit_bzero(settings.rank_key, sizeof settings.rank_key);
    return job->exec.wireup != NULL;
}

static bool start_ranks(struct ev_loop *loop, struct shell_job *job, struct help_report **error)
{
    const struct job_settings *settings = &job->exec.settings;

    if (settings->preloading) {
        const char *scratch = scratch_folder(SCRATCH_DISK, error);
        if (!scratch)
            return false;
        job->exec.preload_folder = job->preload_folder = memory_format("%s/preload", scratch);
    } else if (!settings->copying) {
        meet_and_start(job);
        return true;
    }

    job->store =
        copy_store_new(&(struct copy_store_settings){.loop = loop,
                                                     .channel = job->exec.channel,
                                                     .folder = job->preload_folder,
                                                     .for_programs = settings->programs_preloaded,
                                                     .done = on_stored,
                                                     .context = job});
    return true;
}

static void handle_channel(struct channel *channel, struct shell_job *job)
{
    channel_handle(channel, MESSAGE_SIGNAL, job ? on_signal : NULL, job);
    channel_handle(channel, MESSAGE_TERMINATE, job ? on_signal : NULL, job);
    channel_handle(channel, MESSAGE_INTERRUPT, job ? on_interrupt : NULL, job);
    channel_handle(channel, MESSAGE_INSPECT, job ? on_inspect : NULL, job);
}

struct shell_job *shell_job_new(struct ev_loop *loop, struct wireup_host *wireup,
                                struct channel *channel, const struct message *message,
                                const struct ranks_events *events)
{
    struct job_start start;

    if (!job_start_read(&start, message) || start.parts[JOB_KEY].size != JOB_KEY_SIZE)
        return NULL;

    struct plan *plan = plan_decode(start.parts[JOB_PLAN].data, start.parts[JOB_PLAN].size);

    if (!plan || plan->names.count != (uint32_t)channel_host_count(channel)) {
        plan_free(plan);
        return NULL;
    }

    struct shell_job *job = memory_new(1, sizeof *job);
    struct rank_exec *exec = &job->exec;
    struct help_report *error = NULL;

    job->plan = plan;
    *exec = (struct rank_exec){.channel = channel,
                               .plan = plan,
                               .settings = start.settings,
                               .id = start.id,
                               .restarts = start.restarts};
    exec->share.slots = job_start_share(&start, channel_self(channel), &exec->share.slot_count,
                                        &exec->share.host_slots);
    exec->share.gpus =
        (uint64_t)json_integer_value(json_array_get(start.gpus, (size_t)channel_self(channel)));
    strv_clear(&plan->forwarded);
    environment_unpack(start.parts[JOB_ENVIRONMENT], &plan->forwarded, environ,
                       &exec->host_environment);

    job->ranks = ranks_new(loop, exec, events);
    handle_channel(channel, job);
    if (!start_wireup(job, wireup, &start, &error) || !start_ranks(loop, job, &error)) {
        ranks_fail(job->ranks, STATUS_LAUNCHER, error);
        help_report_free(error);
    }
    return job;
}

/* ---- Ending ---- */

void shell_job_kill(struct shell_job *job)
{
    if (!job)
        return;

    ranks_free(job->ranks);
    job->ranks = NULL;
}

void shell_job_free(struct shell_job *job)
{
    if (!job)
        return;

    shell_job_kill(job);
    handle_channel(job->exec.channel, NULL);
    rendezvous_free(job->rendezvous);
    wireup_free(job->exec.wireup);
    rank_exec_clear(&job->exec);
    copy_store_free(job->store);
    free(job->preload_folder);
    plan_free(job->plan);
    free(job);
}
