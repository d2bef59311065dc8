#include "runtime/manager/attempt.h"

#include <signal.h>

#include <utlist.h>

#include "runtime/util/memory.h"
#include "runtime/util/status.h"

/* Enough for the client to find a file of errors to quote. */
#define REPORTED_RANKS_MAX 64

void attempt_touch(struct job *job)
{
    if (!job->busy)
        DL_APPEND2(job->manager->busy, job, busy_prev, busy_next);
    job->busy = true;
    manager_wake(job->manager);
}

/* ---- Telling the client ---- */

void attempt_tell(const struct job *job, const char *kind, json_t *head, const char *text)
{
    if (!job->client) {
        json_decref(head);
        return;
    }

    head = head ? head : memory_check(json_object());
    if (json_object_set_new(head, "job", json_integer(job->number)))
        memory_exhausted();
    message_send(job->client->channel, CHANNEL_PEER, kind, head, text);
}

void attempt_tell_phase(const struct job *job, enum job_phase phase)
{
    if (job->settings.timed)
        attempt_tell(job, MESSAGE_PHASE, memory_check(json_pack("{si}", "phase", phase)), NULL);
}

void attempt_notify(const struct job *job, const struct help_report *notice)
{
    attempt_tell(job, MESSAGE_REPORT, NULL, notice->text);
}

struct telling {
    const struct job *job;
    bool last;
};

static void tell_report(void *context, const char *text, const uint32_t *ranks, size_t count)
{
    const struct telling *telling = context;
    json_t *numbers = memory_check(json_array());

    for (size_t i = 0; i < count && i < REPORTED_RANKS_MAX; i++) {
        if (json_array_append_new(numbers, json_integer(ranks[i])))
            memory_exhausted();
    }
    attempt_tell(telling->job, MESSAGE_REPORT,
                 memory_check(json_pack("{so sb}", "ranks", numbers, "last", telling->last)), text);
}

static bool goes_on_after_failures(const struct job *job)
{
    return job->settings.keep_going || job->settings.fault_tolerant;
}

void attempt_tell_news(struct job *job)
{
    job->news_at_s = 0;
    failure_summary_tell(job->failures, goes_on_after_failures(job), true, tell_report,
                         &(struct telling){job, false});
}

void attempt_tell_failures(struct job *job, bool last)
{
    failure_summary_tell(job->failures, goes_on_after_failures(job), false, tell_report,
                         &(struct telling){job, last});
}

/* ---- The ending's actions ---- */

/* Takes the head's reference. */
static void tell_hosts(const struct job *job, const char *kind, json_t *head)
{
    const struct world *world;

    DL_FOREACH (job->worlds, world) {
        if (!world->discarded)
            message_send(world->channel, CHANNEL_ALL, kind, json_incref(head), NULL);
    }
    json_decref(head);
}

void attempt_call_roll(struct world *world)
{
    if (!world->roll_called)
        message_send(world->channel, CHANNEL_ALL, MESSAGE_ROLL_CALL, NULL, NULL);
    world->roll_called = true;
}

static void call_roll(void *context)
{
    const struct job *job = context;

    if (job->worlds)
        attempt_call_roll(job->worlds);
}

static void terminate(void *context, int number, double grace_s)
{
    struct job *job = context;
    const struct world *world;

    failure_summary_settle(job->failures);
    tell_hosts(job, MESSAGE_TERMINATE,
               memory_check(json_pack("{si sf}", "number", number, "grace", grace_s)));
    attempt_tell(job, MESSAGE_ENDING,
                 memory_check(json_pack("{sf sb}", "grace", grace_s, "cancelled", job->cancelled)),
                 NULL);
    DL_FOREACH (job->worlds, world)
        wireup_root_job_failed(world->wireup);
}

static void reprieve(void *context)
{
    struct job *job = context;
    struct help_report *notice = help_report("interrupt-survived", NULL);

    job->reprieved = true;
    attempt_notify(job, notice);
    help_report_free(notice);
}

/* After a host has failed to start, the others are heard out, so that one report names them all. */
static bool is_busy(void *context)
{
    const struct job *job = context;
    const struct world *world;
    bool busy = job->start_failed && !job->cancelled && !job->manager->ready;

    DL_FOREACH (job->worlds, world)
        busy |= world->relay && job->manager->settings.transport->relay_is_busy(world->relay);
    return busy;
}

void attempt_reset(struct job *job)
{
    static const struct ending_actions actions = {call_roll, terminate, reprieve, is_busy};

    if (job->failures)
        failure_summary_free(job->failures);
    job->failures = failure_summary_new();
    job->ending = (struct ending){.actions = &actions,
                                  .context = job,
                                  .grace_s = job_grace_after(&job->settings, 0),
                                  .began_s = manager_now(job->manager)};
    job->family = ++job->manager->last_serial;
    job->next_rank = 0;
    job->news_at_s = 0;
    job->host_lost = job->start_failed = job->reprieved = false;
}

/* ---- Failures ---- */

static void count_dead(struct job *job, uint32_t ranks)
{
    if (job->settings.fault_tolerant)
        failure_summary_tolerate(job->failures, ranks, job->next_rank);
}

void attempt_add_fault(struct world *world, const struct fault *fault)
{
    struct job *job = world->job;
    double now_s = manager_now(job->manager);
    bool like_the_first =
        failure_summary_add_fault(job->failures, fault, world->plan, world->first_rank, now_s);

    count_dead(job, 1);
    if ((fault->kind == FAULT_HOST && !job->settings.copying) || !goes_on_after_failures(job))
        ending_add_failure(&job->ending, like_the_first, now_s);
    attempt_touch(job);
}

void attempt_add_loss(struct job *job, const struct loss *loss, const char *host, uint32_t ranks)
{
    double now_s = manager_now(job->manager);
    bool like_the_first = failure_summary_add_loss(job->failures, loss, host, now_s);

    count_dead(job, ranks);
    job->host_lost = true;
    job->start_failed |= loss->reason < LOSS_DIED;
    job->news_at_s = now_s + FAILURE_QUIET_S;
    if (loss->reason < LOSS_DIED)
        ending_await_hosts(&job->ending, now_s);
    if (!goes_on_after_failures(job))
        ending_add_failure(&job->ending, like_the_first, now_s);
    attempt_touch(job);
}

void attempt_fail(struct job *job, int status, const char *text)
{
    double now_s = manager_now(job->manager);

    failure_summary_add_own(job->failures, status, text, now_s);
    if (job->ending.state < ENDING_TERMINATING)
        ending_terminate(&job->ending, SIGTERM, job->ending.grace_s, now_s);
    attempt_touch(job);
}

/* ---- The client's orders ---- */

void attempt_hear_interrupted(struct job *job)
{
    double now_s = manager_now(job->manager);

    if (job->ending.state != ENDING_PROBATION)
        return;

    job->cancelled = true;
    failure_summary_add_signal(job->failures, SIGINT, now_s);
    ending_fail_probation(&job->ending, now_s);
    attempt_touch(job);
}

/* The answer arrives ahead of the ranks' statuses. */
static void name_missing_ranks(const struct job *job)
{
    const struct world *world;

    DL_FOREACH (job->worlds, world)
        wireup_root_name_missing(world->wireup);
}

static void end_by_signal(struct job *job, int cause, int number)
{
    double now_s = manager_now(job->manager);

    if (!job->cancelled) {
        failure_summary_add_signal(job->failures, cause, now_s);
        name_missing_ranks(job);
    }
    job->cancelled = true;
    ending_terminate(&job->ending, number, job_grace_after(&job->settings, number), now_s);
}

/* A second Ctrl-C kills at once, but ranks that have been reprieved have their grace again. */
static void interrupt(struct job *job)
{
    bool all_started = job->running && job->manager->ready;

    if (job->ending.state == ENDING_PROBATION || job->cancelled) {
        end_by_signal(job, SIGINT, SIGKILL);
    } else if (job->reprieved) {
        end_by_signal(job, SIGINT, SIGTERM);
        ending_terminate(&job->ending, 0, job->ending.grace_s, manager_now(job->manager));
    } else if (job->ending.state != ENDING_RUNNING || !all_started) {
        end_by_signal(job, SIGINT, SIGINT);
    } else {
        tell_hosts(job, MESSAGE_INTERRUPT, NULL);
        ending_begin_probation(&job->ending, job->ending.grace_s, manager_now(job->manager));
    }
}

static void pass_signal(struct job *job, int number)
{
    if (number == SIGSTOP || number == SIGCONT) {
        job->suspended = number == SIGSTOP;
        job->manager->queue_changed = true;
    }
    tell_hosts(job, MESSAGE_SIGNAL, memory_check(json_pack("{si}", "number", number)));
}

void attempt_obey(struct job *job, enum job_order order, int number, const char *text)
{
    switch (order) {
    case ORDER_SIGNAL:
        pass_signal(job, number);
        break;
    case ORDER_INTERRUPT:
        interrupt(job);
        break;
    case ORDER_TERMINATE:
        end_by_signal(job,
                      number == SIGKILL && job->ending.state == ENDING_PROBATION ? SIGINT : number,
                      number);
        break;
    case ORDER_TIME_OUT:
        name_missing_ranks(job);
        job->cancelled = true;
        attempt_fail(job, STATUS_TIMED_OUT, text);
        break;
    case ORDER_FAIL:
        job->cancelled = true;
        attempt_fail(job, number, text);
        break;
    default:
        end_by_signal(job, SIGKILL, SIGKILL);
        ending_give_up(&job->ending);
    }
    attempt_touch(job);
}
